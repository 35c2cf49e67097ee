#include "core/channel/channel.hpp"

namespace twinrail::core {

RailOption LinkView::as_option(std::uint32_t fragment_size) const {
  return {.rail = rail(),
          .bandwidth = route().bandwidth,
          .fragment_size = fragment_size,
          .assigned_bytes = link_->assigned_bytes,
          .assigned_fragments = link_->assigned_fragments,
          .bytes_in_flight = link_->out.bytes_in_flight(),
          .measured_rate = link_->out.measured_rate()};
}

Channel::Channel(Environment& env, Rank peer, ChannelClient& client)
    : env_(env), client_(client), entry_(*this, peer), links_(env, entry_), frames_(env.pool, client),
      recovery_(env, entry_, links_, frames_, client), receiver_(env, peer, links_, client),
      eager_share_(env) {
  if (links_.size() == 0) liveness_.declare_dead();
}

// The message layer's calls

bool Channel::may_send() {
  if (recovery_.span() >= env_.parameters.ack_window) {
    if (!std::exchange(window_stalled_, true)) ++env_.counters.window_stalls;
    return false;
  }
  window_stalled_ = false;
  if (!frames_.may_take_another()) {
    if (env_.agenda.wait_for_pool(entry_)) ++env_.counters.pool_stalls;
    return false;
  }
  return true;
}

std::span<const LinkView> Channel::links_for_fragments(std::array<LinkView, max_rails>& views) {
  std::size_t count = 0;
  for (Link& link : links_) {
    if (link.carries_traffic) views[count++] = LinkView(&link);
  }
  return std::span(views).first(count);
}

bool Channel::has_room_for_fragment(LinkView link) {
  LinkSender& out = link.link_->out;
  if (out.has_room(false)) return true;
  out.note_blocked(false);
  return false;
}

OutgoingFrame& Channel::new_data_frame(const Envelope& message) {
  OutgoingFrame& frame = frames_.take();
  frame.state.topic = static_cast<std::uint32_t>(message.tag) + message.context;
  return frame;
}

void Channel::send_fragment(LinkView link, OutgoingFrame& frame) {
  link.link_->assigned_bytes += frame.state.payload.size;
  ++link.link_->assigned_fragments;
  send(link, frame);
}

void Channel::pass_over(LinkView skipped, LinkView chosen) {
  const double in_step = static_cast<double>(chosen.link_->assigned_bytes) * skipped.route().bandwidth /
                         chosen.route().bandwidth;
  skipped.link_->assigned_bytes =
      std::max(skipped.link_->assigned_bytes, static_cast<std::uint64_t>(std::min(in_step, 0x1p62)));
}

void Channel::send_clear_to_send(const ClearToSendBody& clear_to_send) {
  OutgoingFrame& frame = env_.pool.acquire_reserved();
  frame.header.set(FrameType::clear_to_send, clear_to_send,
                   offsetof(ClearToSendBody, keys) + env_.rails.size() * sizeof(Key));
  clear_to_sends_.push_back(frame);
  mark_ready();
}

void Channel::follow_up(LinkView link) {
  if (recovery_.has_waiting()) {
    mark_ready();
  } else if (env_.parameters.reliability) {
    set_timers(*link.link_);
  }
}

RailKeys Channel::expose_for_put(Bytes range) const {
  RailKeys keys{};
  for (const Link& link : links_) {
    if (link.carries_traffic && link.parameters().single_copy && (link.route.can_put || link.route.can_get))
      keys[link.index()] = link.device().expose(peer(), range, Access::write);
  }
  return keys;
}

void Channel::withdraw(const RailKeys& keys, bool may_be_under_way) const {
  for (const Link& link : links_) {
    if (const Key key = keys[link.index()]; key != 0)
      may_be_under_way ? link.device().revoke(key) : link.device().release(key);
  }
}

// Sending

void Channel::service() {
  if (failed()) return;
  if (links_.needs_repair() && !links_.repair(recovery_))
    return fail(links_.last_to_work().health.last_worked_at());
  if (recovery_.has_waiting()) send_waiting_frames();
  if (!clear_to_sends_.empty()) send_clear_to_sends();
  has_backlog_ = client_.produce() || !clear_to_sends_.empty() || recovery_.has_waiting();
  needs_service_ = has_backlog_ || env_.parameters.reliability || recovery_.span() > 0;
  for (Link& link : links_) {
    if (link.in.pacer() != nullptr) link.in.pace_credits(link.route, entry_, !receiver_.is_gapless());
    if (const std::uint8_t reasons = link.in.ack_frame_due(); reasons != 0) send_ack_frame(link, reasons);
    if (link.out.probe_due != 0) send_probe(link);
    if (env_.parameters.reliability) set_timers(link);
  }
}

void Channel::send_waiting_frames() {
  while (const auto resend = recovery_.take_resend()) transmit(resend->link, resend->frame);
}

void Channel::send_clear_to_sends() {
  while (!clear_to_sends_.empty() && recovery_.span() < max_ack_window) {
    Link* link = links_.for_control();
    if (link == nullptr) {
      env_.reach(State::clear_to_send_awaits_credit);
      return;
    }
    send(*link, *clear_to_sends_.pop_front());
  }
}

void Channel::send(Link& link, OutgoingFrame& frame) {
  Prefix& prefix = frame.header.prefix();
  if (env_.parameters.checksum) prefix.data_crc = checksum(frame.state.payload);
  // Even without reliability, only an ack can tell that a get has finished with the buffer.
  const bool is_get = frame.state.movement == Movement::get;
  if (env_.parameters.reliability || is_get) {
    recovery_.track(frame);
    const bool is_next_blocked =
        recovery_.span() >= env_.parameters.ack_window || !frames_.may_take_another();
    if (is_get || is_next_blocked) prefix.flags |= flag::ack_now;
  }
  transmit(link, frame);
}

void Channel::transmit(Link& link, OutgoingFrame& frame) {
  OutgoingFrame::State& state = frame.state;
  if (state.rail != link.index()) state.losses = 0;
  state.rail = link.index();
  link.out.address(frame);
  if (env_.paces_credits) {
    std::uint8_t& flags = frame.header.prefix().flags;
    flags = (flags & ~flag::more) | (recovery_.has_waiting() || client_.has_more() ? flag::more : 0);
  }
  stamp(link, frame.header.prefix());
  if (env_.parameters.checksum) frame.header.seal();

  const bool may_be_slow = link.out.awaits_rail() || frame.type() == FrameType::fragment;
  const Posted posted = link.out.post(frame);
  if (posted != Posted::done && posted != Posted::started) {
    on_turned_away(link, frame, posted);
    return;
  }
  link.in.on_acks_sent(frame.header.prefix(), posted == Posted::done || !may_be_slow);
  if (state.path != Path::control) links_.note_sent(link, frame.size());
  state.resent = std::exchange(state.sent, true);
  if (state.resent) ++env_.counters.retransmits;
  if (state.movement == Movement::put) ++env_.counters.puts;
  if (posted == Posted::started) return;
  if (state.movement != Movement::get) frames_.leave_pipeline(frame);
  if (!state.unacked) frames_.retire(frame);
}

void Channel::on_turned_away(Link& link, OutgoingFrame& frame, Posted answer) {
  if (answer == Posted::refused) {
    links_.refuse_single_copy(link);
    frame.carry_bytes_in_frame();
    mark_ready();
  } else if (answer == Posted::failed) {
    links_.on_rail_error(link);
  } else if (frame.state.path == Path::control) {
    env_.reach(State::clear_to_send_awaits_credit);
  }
  recovery_.put_back(frame);
}

} // namespace twinrail::core
