// What checks and searches see of a channel. None of it changes anything.

#include "core/channel/channel.hpp"

namespace twinrail::core {

void Channel::check_invariants(InvariantCheck& check) const {
  std::uint32_t data_frames = 0;
  for_each_frame(
      [&](const OutgoingFrame& frame) { data_frames += frame.type() != FrameType::clear_to_send ? 1 : 0; });
  if (failed())
    return check.require(data_frames == 0 && waiting_requests_ == 0,
                         "frames or requests wait for a dead peer");

  check.require(data_frames == frames_.count(),
                "a channel's count of frames differs from those that it holds");
  check.require(eager_share_.available() <= INT32_MAX || !env_.parameters.checksum,
                "a sender has overrun its share of unexpected_limit");
  links_.check_invariants(check);
  recovery_.check_invariants(check);
  if (!env_.parameters.reliability) return;
  check.require(waiting_requests_ == 0 || liveness_.is_watching(),
                "a request waits for a peer whose silence would not be noticed");
  Time next_timer = liveness_.check_at();
  for (const Link& link : links_) {
    check.require(!(link.out.awaits_ack() || link.out.asks_for_credit()) || link.out.ack_timer.running(),
                  "a link waits for its peer with no timer running");
    next_timer = std::min(next_timer, link.next_deadline());
  }
  check.require(entry_.alarm_at() <= next_timer, "a timer is running, and no alarm is set for it");
}

void Channel::add_to(Fingerprint& fingerprint) const {
  fingerprint.add(peer(), links_, recovery_, receiver_, liveness_, eager_share_, waiting_requests_,
                  has_backlog_, needs_service_);
  clear_to_sends_.for_each([&](const OutgoingFrame& frame) { fingerprint.add(frame); });
}

NextTimer Channel::next_timer() const {
  if (failed()) return {};
  NextTimer next{recovery_.held_until()};
  for_each_frame([&](const OutgoingFrame& frame) { next.keep_earlier({.most_losses = frame.state.losses}); });
  for (const Link& link : links_) {
    next.keep_earlier({link.in.ack_deadline()});
    if (const CreditPacer* pacer = link.in.pacer()) next.keep_earlier({pacer->next_turn()});
    next.keep_earlier({link.out.congestion_alarm(), true});
    for (const BackoffTimer* timer : {&link.out.ack_timer, &link.out.watchdog})
      next.keep_earlier({timer->deadline(), true, timer->expiries()});
  }
  return next;
}

} // namespace twinrail::core
