#include "core/channel/channel.hpp"

namespace twinrail::core {
namespace {

using Place = OutgoingFrame::Place;

// `peer_timeout` is counted in this many watches, each ending with a question. Counting them, not the
// time, means that a rank back from a long computation does not blame its peers for the silence.
constexpr std::uint32_t watches_per_timeout = 16;

// A frame lost more often than this is no longer resent at once.
constexpr std::uint8_t prompt_resends = 3;

} // namespace

Time Channel::longest_wait() const {
  return std::max(env_.parameters.peer_timeout / watches_per_timeout, Time(1));
}

// Loss

void Channel::on_lost(Link& link, OutgoingFrame& frame) {
  std::uint8_t& losses = frame.state.losses;
  if (losses < UINT8_MAX) ++losses;
  if (frame.state.resent) env_.reach(State::resend_lost);
  if (losses > env_.parameters.max_retries && has_spare_for(link)) {
    abandon(link);
  } else if (losses > prompt_resends && hold_resends_until_ == never) {
    hold_resends_until_ =
        env_.now + backed_off(link.out.ack_timeout(), losses - prompt_resends - 1, longest_wait());
    env_.agenda.wake_by(agenda_entry_, hold_resends_until_);
    env_.reach(State::resends_backed_off);
  }
  if (frame.state.movement == Movement::get) source_.on_get_lost(frame);
  link.out.ack_timer.reset();
  requeue(link, frame);
}

void Channel::requeue(Link& link, OutgoingFrame& frame) {
  link.out.remove(frame);
  if (!frame.state.unacked) {
    retire(frame);
    return;
  }
  leave_pipeline(frame);
  frame.header.prefix().flags |= flag::ack_now;
  frame.state.place = Place::waiting;
  waiting_.push_back(frame);
}

// Timers

void Channel::run_timers(Link& link) {
  LinkSender& out = link.out;
  const bool awaits_peer = out.awaits_ack() || out.asks_for_credit() || !link.up;
  const bool awaits_rail = out.awaits_rail() || link.in.is_getting();
  if (!awaits_peer) {
    out.ack_timer.reset();
  } else if (!out.ack_timer.running()) {
    out.ack_timer.start(env_.now, out.ack_timeout(), longest_wait());
  }
  if (!awaits_rail) {
    out.watchdog.reset();
  } else if (!out.watchdog.running()) {
    out.watchdog.start(env_.now, out.watchdog_timeout(), longest_wait());
  }

  if (!awaits_peer && !awaits_rail) {
    on_link_worked(link);
  } else if (watch_at_ == never && needs_peer()) {
    start_watch();
  }
  env_.agenda.wake_by(agenda_entry_,
                      std::min({out.ack_timer.deadline(), out.watchdog.deadline(), link.in.ack_deadline()}));
}

void Channel::on_alarm() {
  if (failed_) return;
  if (hold_resends_until_ <= env_.now) hold_resends_until_ = never;
  for (Link& link : links_) {
    if (link.in.ack_deadline() <= env_.now) link.in.on_ack_deadline();
    const bool ack_expired = link.out.ack_timer.expire(env_.now);
    const bool watchdog_expired = link.out.watchdog.expire(env_.now);
    if (!link.up) {
      if (ack_expired) link.in.owe_report(flag::ask | flag::ack);
      continue;
    }
    if (watchdog_expired) ++env_.counters.watchdog_timeouts;
    if (ack_expired) on_ack_timeout(link);
    if (ack_expired || watchdog_expired) suspect(link);
  }
  if (watch_at_ <= env_.now) on_watch();
  env_.agenda.wake_by(agenda_entry_, std::min(hold_resends_until_, watch_at_));
  mark_ready();
}

void Channel::on_ack_timeout(Link& link) {
  if (link.out.asks_for_credit()) {
    ++env_.counters.credit_requests;
    link.in.owe_report(flag::credit);
  }
  if (!link.out.awaits_ack()) return;
  ++env_.counters.ack_timeouts;
  link.out.on_ack_timeout();
  link.in.owe_report(flag::ack);
  // Without totals, no answer could show which frames are lost.
  if (env_.parameters.on_ack_timeout == TimeoutAction::resend ||
      env_.parameters.credit_encoding != CreditEncoding::totals) {
    while (OutgoingFrame* frame = link.out.any_on_wire()) requeue(link, *frame);
  }
}

// Giving up a rail

/// Asks on every rail, since only an answer on another tells a dead rail from a busy peer.
void Channel::suspect(Link& link) {
  if (link.asked && link.peer_heard_elsewhere) {
    if (++link.strikes >= env_.parameters.max_retries && has_spare_for(link)) abandon(link);
    // Backing off spares a busy peer, and this one is answering.
    link.out.ack_timer.back_off(0);
    link.out.watchdog.back_off(0);
  }
  link.asked = true;
  link.peer_heard_elsewhere = false;
  ask_on_every_link();
}

void Channel::ask_on_every_link() {
  for (Link& link : links_) {
    if (!link.up) continue;
    const bool is_about_credit = (link.in.report_due() & flag::credit) != 0;
    link.in.owe_report(flag::ask | (is_about_credit ? 0 : flag::ack));
  }
}

void Channel::on_heard(Link& link) {
  heard_ = true;
  if (links_.size() == 1) return;
  for (Link& other : links_) {
    if (&other != &link) other.peer_heard_elsewhere = true;
  }
}

void Channel::on_link_worked(Link& link) const {
  link.strikes = 0;
  link.asked = false;
  link.last_worked_at = env_.now;
}

bool Channel::has_spare_for(const Link& link) const {
  return env_.parameters.reliability && std::any_of(links_.begin(), links_.end(), [&](const Link& other) {
           return &other != &link && other.up && !other.broken;
         });
}

void Channel::on_failure(RailIndex rail) {
  Link* link = link_on(rail);
  if (link == nullptr) return;
  link->reported = true;
  abandon(*link);
}

void Channel::abandon(Link& link) {
  link.broken = link.up;
  link.carries_fragments = link.carries_first_frames = false;
  links_need_repair_ = true;
  mark_ready();
}

void Channel::repair_links() {
  links_need_repair_ = false;
  if (failed_) return;
  for (Link& link : links_) {
    if (const auto epoch = std::exchange(link.epoch_to_adopt, std::nullopt)) {
      env_.reach(State::epoch_adopted);
      restart(link, *epoch);
      bring_up(link);
      link.in.owe_report(flag::answer | flag::ack);
    }
  }
  // Of several rails, one that was only suspected or that failed a while ago may work by now. So the peer is
  // dead at once only if each has failed again since the last one went down.
  const auto is_reported = [](const Link& link) { return link.reported; };
  const auto fails_again = [](const Link& link) { return link.reported && !link.up; };
  const bool can_fail_over = env_.parameters.reliability && links_.size() > 1;
  if (can_fail_over ? std::all_of(links_.begin(), links_.end(), fails_again)
                    : std::any_of(links_.begin(), links_.end(), is_reported)) {
    fail(last_to_work().port->index, last_to_work().last_worked_at);
    return;
  }
  for (Link& link : links_) {
    if (link.broken) fail_over(link);
  }
  assign_roles();
}

void Channel::fail_over(Link& link) {
  if (has_spare_for(link)) {
    ++env_.counters.failovers;
    env_.announce(RailEvent::Type::failover, peer_, link.port->index, link.last_worked_at);
  }
  restart(link, link.epoch + 1);
  link.up = false;
  hold_resends_until_ = never;
  // A rail that answers probes and still loses frames is tried ever more rarely.
  link.out.ack_timer.back_off(link.outages);
  if (link.outages++ == 0) link.in.owe_report(flag::ask | flag::ack);

  if (std::any_of(links_.begin(), links_.end(), [](const Link& other) { return other.up; })) return;
  env_.reach(State::no_rail_up);
  for (Link& other : links_) {
    other.reported = false;
    other.in.owe_report(flag::ask | flag::ack);
  }
}

const Link& Channel::last_to_work() const {
  return *std::max_element(links_.begin(), links_.end(), [](const Link& a, const Link& b) {
    return std::pair(a.up, a.last_worked_at) < std::pair(b.up, b.last_worked_at);
  });
}

/// A newer epoch means that the peer has given the rail up, and this frame shows that it works again.
bool Channel::revives(Link& link, const Prefix& prefix) {
  const auto ahead = static_cast<std::int16_t>(prefix.epoch - link.epoch);
  if (ahead < 0 || !env_.parameters.reliability) {
    ++env_.counters.stale_frames;
    return false;
  }
  if (ahead > 0) {
    // The rail cannot be reopened from within its poll.
    link.epoch_to_adopt = prefix.epoch;
    links_need_repair_ = true;
    return false;
  }
  bring_up(link);
  return true;
}

void Channel::bring_up(Link& link) {
  link.reported = false;
  if (std::exchange(link.up, true)) return;
  ++env_.counters.rails_restored;
  env_.announce(RailEvent::Type::rail_restored, peer_, link.port->index, link.last_worked_at);
  on_link_worked(link);
  assign_roles();
}

void Channel::restart(Link& link, Epoch epoch) {
  link.rail().reopen(peer_, epoch);
  while (OutgoingFrame* frame = link.out.any_in_flight()) requeue(link, *frame);
  link.out = LinkSender(env_, *link.port, peer_, link.route);
  link.in.restart();
  link.epoch = epoch;
  link.broken = false;
}

void Channel::assign_roles() {
  const auto usable = [](const Link& link) { return link.up && !link.broken; };
  std::uint32_t highest = 0;
  for (const Link& link : links_) {
    if (usable(link)) highest = std::max(highest, link.port->exclusivity);
  }

  Time lowest_latency = never;
  for (Link& link : links_) {
    link.carries_fragments = usable(link) && link.port->exclusivity == highest;
    if (link.carries_fragments) lowest_latency = std::min(lowest_latency, link.route.latency);
  }
  for (Link& link : links_) {
    link.carries_first_frames = link.carries_fragments && link.route.latency == lowest_latency;
    link.assigned_bytes = link.assigned_fragments = 0;
  }
}

// Giving up the peer

void Channel::start_watch() {
  heard_ = false;
  watch_at_ = env_.now + longest_wait();
  env_.agenda.wake_by(agenda_entry_, watch_at_);
}

bool Channel::needs_peer() const {
  return waits_ > 0 || sent_.span() > 0 || has_backlog_ ||
         std::any_of(links_.begin(), links_.end(), [](const Link& link) { return link.out.awaits_rail(); });
}

void Channel::on_watch() {
  watch_at_ = never;
  const auto vouches = [this](const Link& link) { return link.rail().peer_is_busy(peer_); };
  if (heard_ || !needs_peer()) {
    silent_watches_ = 0;
  } else if (std::any_of(links_.begin(), links_.end(), vouches)) {
    env_.reach(State::silence_excused);
  } else if (++silent_watches_ < watches_per_timeout) {
    ask_on_every_link();
  } else {
    fail(last_to_work().port->index, env_.now - env_.parameters.peer_timeout);
    return;
  }
  if (needs_peer()) start_watch();
}

void Channel::fail(RailIndex rail, Time trouble_began) {
  failed_ = true;
  ++env_.counters.peers_failed;
  env_.announce(RailEvent::Type::peer_failed, peer_, rail, trouble_began);
  for (Link& link : links_) {
    link.rail().reopen(peer_, link.epoch + 1);
    while (OutgoingFrame* frame = link.out.any_in_flight()) {
      link.out.remove(*frame);
      env_.pool.release(*frame);
    }
  }
  for (auto* frames : {&waiting_, &clearances_}) {
    while (OutgoingFrame* frame = frames->pop_front()) env_.pool.release(*frame);
  }
  sent_ = SendWindow(sent_.next());
  source_.on_peer_failed();
  sink_.on_peer_failed(*this);
}

} // namespace twinrail::core
