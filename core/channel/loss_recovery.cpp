#include "core/channel/loss_recovery.hpp"

#include "core/channel/peer_liveness.hpp"

namespace twinrail::core {
namespace {

using Place = OutgoingFrame::Place;

/// A frame that is lost more often than this is no longer resent at once.
constexpr std::uint8_t prompt_resends = 3;
/// The same on a route that reorders, where a frame's first few losses are usual.
constexpr std::uint8_t prompt_resends_if_trimmed = 8;

} // namespace

void LossRecovery::track(OutgoingFrame& frame, OutgoingFrame::State& state) {
  state.number = unacked_.add(frame);
  state.flags |= flag::numbered;
  if (state.number == UINT32_MAX) env_.reach(State::sequence_wrapped);
  state.unacked = true;
}

// Acks

void LossRecovery::on_ack(Link& link, const Prefix& prefix, std::span<const std::uint64_t> masks,
                          bool is_complete) {
  Link* credited = nullptr;
  unacked_.acknowledge(prefix.next_expected, masks, [&](OutgoingFrame& frame) {
    frame.state.unacked = false;
    if (frame.state.place == Place::waiting) return on_acked_while_waiting(frame);
    // The timer and the link's health need only the first of a run of frames.
    if (credited == nullptr || credited->index() != frame.state.rail) {
      credited = links_.find(frame.state.rail);
      credited->out.on_ack(frame, prefix);
      credited->health.on_frame_acked(env_.now);
    }
    on_acked(*credited, frame);
  });
  if (!is_complete || span() == 0) return;
  // The peer has closed such a frame's position, and still does not have the frame.
  while (OutgoingFrame* frame = link.out.find_lost(prefix)) on_lost(link, *frame);
}

void LossRecovery::on_acked_while_waiting(OutgoingFrame& frame) {
  env_.reach(State::acked_while_awaiting_resend);
  queue_for(frame).remove(frame);
  frames_.retire(frame);
}

void LossRecovery::on_acked(Link& link, OutgoingFrame& frame) {
  link.out.on_acked(frame);
  if (frame.state.place == Place::with_rail) {
    env_.reach(State::acked_before_local_completion);
    return; // It is retired when the rail reports it sent.
  }
  link.out.remove(frame);
  frames_.retire(frame);
}

// Loss

void LossRecovery::on_lost(Link& link, OutgoingFrame& frame) {
  std::uint8_t& losses = frame.state.losses;
  if (losses < UINT8_MAX) ++losses;
  if (frame.state.resent) env_.reach(State::resend_lost);
  link.out.on_lost(frame);

  // On a lossy route, congestion can take one frame any number of times. There it counts only once nothing
  // has got through for long.
  const Time losing_for = link.health.on_frame_lost(env_.now);
  const bool may_be_congestion = link.route.is_lossy && losing_for < link.out.failover_timeout();
  if (!may_be_congestion) {
    on_repeated_loss(link, losses);
  } else if (link.route.reorders && losses > prompt_resends_if_trimmed) {
    // Senders that hear of each loss at once stay in step, and can cut into each other's frames for ever.
    const Time longest = longest_hold(link, losses - prompt_resends_if_trimmed);
    hold_resends(from_seconds(to_seconds(longest) * env_.random_fraction()));
  }

  if (frame.state.movement == Movement::get) client_.on_get_lost(frame);
  link.out.ack_timer.reset();
  requeue(link, frame, true);
}

void LossRecovery::on_repeated_loss(Link& link, std::uint32_t losses) {
  if (losses > env_.parameters.max_retries && links_.has_spare_for(link)) {
    links_.condemn(link);
  } else if (losses > prompt_resends && held_until_ == never) {
    hold_resends(longest_hold(link, losses - prompt_resends));
  }
}

Time LossRecovery::longest_hold(const Link& link, std::uint32_t losses_too_many) const {
  return backed_off(link.out.ack_timeout(), losses_too_many - 1,
                    PeerLiveness::check_interval(env_.parameters));
}

void LossRecovery::hold_resends(Time duration) {
  if (held_until_ != never) return;
  held_until_ = env_.now + duration;
  env_.agenda.wake_by(entry_, held_until_);
  env_.reach(State::resends_backed_off);
}

void LossRecovery::on_ack_timeout(Link& link) {
  if (link.out.asks_for_credit()) {
    ++env_.counters.credit_requests;
    link.out.probe_due |= flag::credit;
  }
  if (!link.out.awaits_ack()) return;
  ++env_.counters.ack_timeouts;
  link.out.on_ack_timeout();
  link.out.probe_due |= flag::ack;
  // Without totals, no answer could show which frames are lost.
  if (env_.parameters.on_ack_timeout == TimeoutAction::resend ||
      env_.parameters.credit_encoding != CreditEncoding::totals) {
    while (OutgoingFrame* frame = link.out.any_on_wire()) {
      link.out.on_lost(*frame);
      requeue(link, *frame, false);
    }
  }
}

void LossRecovery::reclaim_frames(Link& link) {
  while (OutgoingFrame* frame = link.out.any_in_flight()) requeue(link, *frame, false);
}

void LossRecovery::requeue(Link& link, OutgoingFrame& frame, bool is_written_off) {
  link.out.remove(frame);
  if (!frame.state.unacked) {
    frames_.retire(frame);
    return;
  }
  frames_.leave_pipeline(frame);
  frame.state.flags |= flag::ack_now;
  frame.state.place = Place::waiting;
  frame.state.must_stay_whole = frame.state.must_stay_whole || !is_written_off;
  queue_for(frame).push_back(frame);
}

// Resending

void LossRecovery::put_back(OutgoingFrame& frame) {
  frame.state.place = Place::waiting;
  queue_for(frame).push_front(frame);
}

std::optional<LossRecovery::Resend> LossRecovery::take_resend() {
  if (held_until_ != never) return std::nullopt;
  Link* link = waiting_control_.empty() ? nullptr : link_for(*waiting_control_.front());
  IntrusiveList<OutgoingFrame>& queue = link != nullptr ? waiting_control_ : waiting_;
  if (link == nullptr && !waiting_.empty()) link = link_for(*waiting_.front());
  if (link == nullptr) return std::nullopt;

  OutgoingFrame& frame = *queue.pop_front();
  frame.state.place = Place::nowhere;
  // A second put could land after the receive has completed, and a key is valid on one rail only.
  const bool may_bypass_frame = !frame.state.sent && link->index() == frame.state.rail;
  if (frame.state.movement != Movement::in_frame && !may_bypass_frame) {
    frame.carry_bytes_in_frame();
    env_.reach(State::single_copy_resent_in_frame);
  }
  if (frame.state.sent && !frame.state.must_stay_whole &&
      frame.state.payload.size > link->out.fragment_limit())
    recut(frame, link->out.fragment_limit());
  if (link->index() != frame.state.rail) env_.reach(State::resend_on_another_rail);
  return Resend{frame, *link};
}

/// The first piece keeps the frame's number. That is safe because the peer discards any late copy of the
/// whole.
void LossRecovery::recut(OutgoingFrame& frame, std::uint32_t size) {
  ++env_.counters.recuts;
  FragmentBody fragment = frame.fragment();
  client_.on_recut(frame, fragment.offset + size, fragment.length - size);
  fragment.length = size;
  frame.set(fragment);
  frame.state.payload.size = size;
  if (env_.parameters.checksum) frame.state.data_crc = checksum(frame.state.payload);
}

/// A frame stays on its rail while that carries traffic, so that repeated losses count against one rail.
Link* LossRecovery::link_for(const OutgoingFrame& frame) {
  Link* previous = links_.find(frame.state.rail);
  if (frame.type() == FrameType::clear_to_send) {
    if (!previous->carries_traffic) return links_.for_control();
    return previous->out.has_room_for_control() ? previous : nullptr;
  }
  Link* blocked = nullptr;
  for (Link& link : links_) {
    if (!link.carries_traffic || (previous->carries_traffic && &link != previous)) continue;
    if (link.out.has_room(fits_ring(frame.state, link.parameters()))) return &link;
    blocked = &link;
  }
  if (blocked != nullptr) blocked->out.note_blocked(fits_ring(frame.state, blocked->parameters()));
  return nullptr;
}

void LossRecovery::drop_all() {
  for (Link& link : links_) {
    while (OutgoingFrame* frame = link.out.any_in_flight()) {
      link.out.remove(*frame);
      env_.pool.release(*frame);
    }
  }
  for (auto* queue : {&waiting_, &waiting_control_}) {
    while (OutgoingFrame* frame = queue->pop_front()) env_.pool.release(*frame);
  }
  unacked_.restart(unacked_.next());
}

void LossRecovery::check_invariants(InvariantCheck& check) const {
  std::uint32_t awaiting_ack = 0;
  for (Sequence number = unacked_.oldest(); number != unacked_.next(); ++number)
    awaiting_ack += unacked_.find(number) != nullptr ? 1 : 0;
  for_each_frame([&](const OutgoingFrame& frame) {
    if (!frame.state.unacked) return;
    check.require(unacked_.find(frame.state.number) == &frame, "an unacked frame is not in the ack window");
    --awaiting_ack;
  });
  check.require(awaiting_ack == 0, "an unacked frame is neither in flight nor waiting to be resent");
  check.require(span() <= max_ack_window, "more frames are unacked than an ack can describe");
  check.require(held_until_ >= entry_.alarm_at() || held_until_ == never,
                "resends are held, and no alarm will release them");
  check.items_examined += span();
}

} // namespace twinrail::core
