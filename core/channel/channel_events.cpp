// Hands rail events and alarms to the part of the channel that they concern.

#include "core/channel/channel.hpp"

namespace twinrail::core {

// Rail events

void Channel::on_frame(RailIndex rail, const Inbound& inbound) {
  Link* link = links_.find(rail);
  if (failed() || link == nullptr) [[unlikely]]
    return;
  if (needs_service_) mark_ready();
  // A frame with a bad header could be any, so it counts as silently lost.
  if (!receiver_.verify_header(inbound.header)) [[unlikely]]
    return;
  if (!is_predicted(*link, inbound)) [[unlikely]]
    return on_other_frame(*link, inbound);
  on_predicted_frame(*link, inbound);
}

/// Header prediction, as in TCP. Most frames are eager and next in turn, on a link with no trouble, and for
/// those most of the steps of `on_other_frame` would do nothing.
bool Channel::is_predicted(const Link& link, const Inbound& inbound) const {
  if (inbound.header.size < sizeof(Prefix)) return false;
  const Prefix prefix = prefix_of(inbound.header);
  return prefix.type == FrameType::eager && WideEagerBody::is_well_formed(body_of(inbound.header)) &&
         prefix.epoch == link.epoch && prefix.position == link.in.freed(prefix.path()) &&
         (!prefix.has(flag::numbered) || receiver_.is_next(prefix.number)) && inbound.marked_bytes == 0 &&
         link.in.pacer() == nullptr && !link.health.is_down();
}

void Channel::on_predicted_frame(Link& link, const Inbound& inbound) {
  const bool is_intact =
      receiver_.verify_data(inbound.payload, prefix_of(inbound.header).data_crc, inbound.damaged);
  const Prefix prefix = prefix_of(inbound.header);
  const Path path = prefix.has(flag::in_ring) ? Path::ring : Path::queue;
  on_heard(link, prefix);
  if (recovery_.span() > 0) recovery_.on_ack(link, prefix_of(inbound.header), {}, prefix.has(flag::gapless));
  if (!is_intact) [[unlikely]]
    return on_damaged_data(link, path, prefix.position);
  receiver_.receive_next(link, prefix.flags, body_of(inbound.header), inbound.payload);
  link.in.on_next_arrival(path);
  if (!entry_.is_ready() && link.in.may_owe_ack_frame(path)) mark_ready();
}

void Channel::on_other_frame(Link& link, const Inbound& inbound) {
  Frame frame;
  if (!decode(inbound, frame)) {
    ++env_.counters.invalid_frames;
    return;
  }
  const Prefix& prefix = frame.prefix;
  if (prefix.type == FrameType::ack) return on_ack_frame(link, frame);
  const bool is_intact = receiver_.verify_data(frame.payload, prefix.data_crc, frame.damaged);
  if (!links_.admits(link, prefix.epoch, true)) return;
  on_heard(link, prefix);
  if (recovery_.span() > 0) recovery_.on_ack(link, prefix, {}, prefix.has(flag::gapless));

  if (inbound.marked_bytes > 0 || link.in.pacer() != nullptr) note_congestion(link, inbound, frame);
  is_intact ? receiver_.receive(link, frame) : on_damaged_data(link, prefix.path(), prefix.position);
  if (link.health.is_down()) {
    env_.reach(State::received_on_down_link);
    link.in.spread_next_ack();
  }
  if (prefix.type != FrameType::eager || link.in.ack_frame_due() != 0) mark_ready();
}

/// The totals in an immediate ack show the sender which frame it was.
void Channel::on_damaged_data(Link& link, Path path, Sequence position) {
  link.in.on_arrival(path, position);
  if (env_.parameters.reliability) link.in.owe_ack_frame(flag::ack);
  if (link.in.ack_frame_due() != 0) mark_ready();
}

void Channel::note_congestion(Link& link, const Inbound& inbound, const Frame& frame) {
  const Prefix& prefix = frame.prefix;
  const std::uint64_t size =
      inbound.header.size +
      (prefix.type == FrameType::fragment ? frame.body<FragmentBody>().length : frame.payload.size);
  if (inbound.marked_bytes > 0) link.in.on_marked(std::min<std::uint64_t>(inbound.marked_bytes, size));
  if (CreditPacer* pacer = link.in.pacer())
    pacer->on_frame(prefix.path(), prefix.position, size, prefix.has(flag::more));
  mark_ready();
}

void Channel::on_discarded(RailIndex rail, const Discarded& frame) {
  Link* link = links_.find(rail);
  if (failed() || link == nullptr || frame.epoch != link->epoch) return;
  link->in.on_arrival(frame.path, frame.position);
  if (CreditPacer* pacer = link->in.pacer()) {
    pacer->on_frame(frame.path, frame.position, frame.size, true);
  } else if (link->route.reorders && env_.parameters.reliability) {
    // A trimmed frame is there to be reported at once.
    link->in.owe_ack_frame(flag::ack);
  }
  mark_ready();
}

void Channel::on_sent(RailIndex rail, TransferId id) {
  OutgoingFrame& frame = *env_.pool.find(id);
  assert(frame.state.place == OutgoingFrame::Place::with_rail && frame.state.rail == rail);
  Link& link = *links_.find(rail);
  link.out.on_sent(frame);
  if (frame.state.movement != Movement::get) frames_.leave_pipeline(frame);
  if (!frame.state.unacked) {
    link.out.remove(frame);
    frames_.retire(frame);
  }
  mark_ready();
}

void Channel::on_got(RailIndex rail, TransferId id) {
  Link& link = *links_.find(rail);
  link.out.watchdog.reset();
  receiver_.on_got(link, id);
  mark_ready();
}

void Channel::on_room(RailIndex rail) {
  if (Link* link = links_.find(rail)) link->out.on_room();
  mark_ready();
}

void Channel::on_failure(RailIndex rail) {
  if (Link* link = links_.find(rail)) links_.on_rail_error(*link);
}

void Channel::on_peer_gone(RailIndex rail) {
  if (Link* link = links_.find(rail)) links_.on_peer_gone(*link);
}

// Timers

void Channel::set_timers(Link& link) {
  LinkSender& out = link.out;
  const bool awaits_peer = out.awaits_ack() || out.asks_for_credit() || link.health.is_down();
  const bool awaits_rail = out.awaits_rail() || link.in.is_getting();
  if (!awaits_peer) {
    out.ack_timer.reset();
  } else if (!out.ack_timer.running()) {
    out.start_ack_timer(PeerLiveness::check_interval(env_.parameters));
  }
  if (!awaits_rail) {
    out.watchdog.reset();
  } else if (!out.watchdog.running()) {
    out.start_watchdog(PeerLiveness::check_interval(env_.parameters));
  }

  if (link.in.ack_deadline() != never) env_.agenda.note_delayed_ack(entry_);
  if (!awaits_peer && !awaits_rail) {
    link.health.on_worked(env_.now);
  } else if (!liveness_.is_watching() && needs_peer()) {
    watch_peer();
  }
  env_.agenda.wake_by(entry_, link.next_deadline());
}

void Channel::on_alarm() {
  if (failed()) return;
  recovery_.on_alarm();
  for (Link& link : links_) {
    if (link.in.ack_deadline() <= env_.now) link.in.on_ack_deadline();
    if (link.out.congestion_alarm() <= env_.now) link.out.on_congestion_alarm();
    const bool ack_expired = link.out.ack_timer.expire(env_.now);
    const bool watchdog_expired = link.out.watchdog.expire(env_.now);
    if (link.health.is_down()) {
      if (ack_expired) links_.ask(link);
      continue;
    }
    if (watchdog_expired) ++env_.counters.watchdog_timeouts;
    if (ack_expired) recovery_.on_ack_timeout(link);
    if (ack_expired || watchdog_expired) links_.on_timeout(link);
  }
  if (liveness_.check_at() <= env_.now) check_peer();
  env_.agenda.wake_by(entry_, std::min(recovery_.held_until(), liveness_.check_at()));
  mark_ready();
}

// The peer's liveness

bool Channel::needs_peer() const {
  return waiting_requests_ > 0 || recovery_.span() > 0 || has_backlog_ ||
         std::any_of(links_.begin(), links_.end(), [](const Link& link) { return link.out.awaits_rail(); });
}

void Channel::watch_peer() {
  liveness_.watch_until(env_.now + PeerLiveness::check_interval(env_.parameters));
  env_.agenda.wake_by(entry_, liveness_.check_at());
}

void Channel::check_peer() {
  const auto is_busy = [this] {
    return std::any_of(links_.begin(), links_.end(),
                       [this](const Link& link) { return link.device().peer_is_busy(peer()); });
  };
  switch (liveness_.check(needs_peer(), is_busy)) {
  case PeerLiveness::Verdict::alive: break;
  case PeerLiveness::Verdict::busy: env_.reach(State::silence_excused); break;
  case PeerLiveness::Verdict::silent: links_.ask_everywhere(); break;
  case PeerLiveness::Verdict::dead: return fail(env_.now - env_.parameters.peer_timeout);
  }
  if (needs_peer()) watch_peer();
}

void Channel::fail(Time trouble_began) {
  liveness_.declare_dead();
  ++env_.counters.peers_failed;
  env_.announce(RailEvent::Type::peer_failed, peer(), links_.last_to_work().index(), trouble_began);
  for (Link& link : links_) {
    link.device().reopen(peer(), link.epoch + 1);
    if (CreditPacer* pacer = link.in.pacer()) pacer->leave_turns();
  }
  if (entry_.waits_for_pool()) env_.agenda.stop_waiting_for_pool(entry_);
  recovery_.drop_all();
  while (OutgoingFrame* frame = clear_to_sends_.pop_front()) env_.pool.release(*frame);
  client_.on_peer_failed();
}

} // namespace twinrail::core
