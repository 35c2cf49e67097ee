#include "core/channel/channel.hpp"

namespace twinrail::core {
namespace {

using Place = OutgoingFrame::Place;

std::uint32_t share_of_unexpected_limit(const Environment& env) {
  constexpr std::uint64_t most_that_totals_can_tell_apart = std::uint64_t{1} << 30U;
  const auto peers = static_cast<std::uint64_t>(std::max(1, env.ranks - 1));
  return static_cast<std::uint32_t>(
      std::min(env.parameters.unexpected_limit / peers, most_that_totals_can_tell_apart));
}

void carry_bytes_in_frame(OutgoingFrame& frame) {
  auto fragment = frame.header.body<FragmentBody>();
  fragment.movement = frame.state.movement = Movement::in_frame;
  frame.header.set(FrameType::fragment, fragment, offsetof(FragmentBody, source));
}

} // namespace

Channel::Channel(Environment& env, Rank peer, FrameSource& source, FrameSink& sink)
    : env_(env), peer_(peer), source_(source), sink_(sink), agenda_entry_(*this, peer),
      sent_(env.parameters.first_sequence), received_(env.parameters.first_sequence),
      eager_allowance_(share_of_unexpected_limit(env), env.parameters.first_sequence),
      eager_released_(env.parameters.first_sequence) {
  for (Port& port : env.ports) {
    if (const auto route = port.rail->connect(peer)) links_.emplace_back(env, port, peer, *route);
  }
  if (env.parameters.rendezvous_ack == RendezvousAck::on_match && env.parameters.reliability) {
    matched_ = std::make_unique<ReceiveWindow>(received_);
  }
  failed_ = links_.empty();
  last_first_frame_link_ = links_.data();
  assign_roles();
}

bool Channel::may_send() {
  if (sent_.span() >= env_.parameters.ack_window) {
    if (!std::exchange(window_stalled_, true)) ++env_.counters.window_stalls;
    return false;
  }
  window_stalled_ = false;
  if (!env_.pool.has_room_for(data_frames_)) {
    if (env_.agenda.wait_for_pool(agenda_entry_)) ++env_.counters.pool_stalls;
    return false;
  }
  return true;
}

Link* Channel::link_for_first_frame() {
  Link* link = last_first_frame_link_;
  do {
    if (++link == links_.data() + links_.size()) link = links_.data();
    if (link->carries_first_frames && link->out.has_room(true)) return last_first_frame_link_ = link;
  } while (link != last_first_frame_link_);

  for (Link& blocked : links_) {
    if (blocked.carries_first_frames) blocked.out.note_blocked(true);
  }
  return nullptr;
}

OutgoingFrame& Channel::new_data_frame(const Envelope& message) {
  ++data_frames_;
  OutgoingFrame& frame = env_.pool.acquire_for_data();
  frame.state.topic = static_cast<std::uint32_t>(message.tag) + message.context;
  return frame;
}

void Channel::send(Link& link, OutgoingFrame& frame) {
  Prefix& prefix = frame.header.prefix();
  if (env_.parameters.checksum) prefix.data_crc = checksum(frame.state.payload);
  // Even on a trusted rail, only an ack can tell that a get has finished with the buffer.
  const bool is_get = frame.state.movement == Movement::get;
  if (env_.parameters.reliability || is_get) {
    prefix.number = sent_.add(frame);
    if (prefix.number == UINT32_MAX) env_.reach(State::sequence_wrapped);
    frame.state.unacked = true;
    const bool blocked_next =
        sent_.span() >= env_.parameters.ack_window || !env_.pool.has_room_for(data_frames_);
    prefix.flags |= flag::numbered | (is_get || blocked_next ? flag::ack_now : 0);
  }
  transmit(link, frame);
}

void Channel::send_clear_to_send(const ClearToSendBody& clearance) {
  OutgoingFrame& frame = env_.pool.acquire_reserved();
  frame.header.set(FrameType::clear_to_send, clearance,
                   offsetof(ClearToSendBody, keys) + env_.ports.size() * sizeof(Key));
  clearances_.push_back(frame);
  mark_ready();
}

void Channel::service() {
  if (links_need_repair_) repair_links();
  if (failed_) return;
  if (!waiting_.empty()) send_waiting_frames();
  if (!clearances_.empty()) send_clearances();
  has_backlog_ = source_.produce() || !clearances_.empty() || !waiting_.empty();
  eventful_ = has_backlog_ || env_.parameters.reliability || sent_.span() > 0;
  for (Link& link : links_) {
    if (const std::uint8_t reasons = link.in.report_due(); reasons != 0) send_report(link, reasons);
    if (env_.parameters.reliability) run_timers(link);
  }
}

void Channel::follow_up(Link& link) {
  if (!waiting_.empty()) {
    mark_ready();
  } else if (env_.parameters.reliability) {
    run_timers(link);
  }
}

void Channel::send_waiting_frames() {
  while (hold_resends_until_ == never && !waiting_.empty()) {
    OutgoingFrame& frame = *waiting_.front();
    Link* link = link_for_waiting(frame);
    if (link == nullptr) return;
    waiting_.remove(frame);
    frame.state.place = Place::nowhere;
    // A second put could land after the receive has completed, and keys belong to one rail.
    const bool bypass_is_safe = !frame.state.sent && link->port->index == frame.state.rail;
    if (frame.state.movement != Movement::in_frame && !bypass_is_safe) {
      carry_bytes_in_frame(frame);
      env_.reach(State::single_copy_resent_in_frame);
    }
    if (link->port->index != frame.state.rail) env_.reach(State::resend_on_another_rail);
    transmit(*link, frame);
  }
}

Link* Channel::link_for_waiting(const OutgoingFrame& frame) {
  // Staying on the same rail lets repeated losses convict it.
  const Link* previous = link_on(frame.state.rail);
  Link* blocked = nullptr;
  for (Link& link : links_) {
    if (!link.carries_fragments || (previous->carries_fragments && &link != previous)) continue;
    if (link.out.has_room(fits_ring(frame, link.parameters()))) return &link;
    blocked = &link;
  }
  if (blocked != nullptr) blocked->out.note_blocked(fits_ring(frame, blocked->parameters()));
  return nullptr;
}

void Channel::send_clearances() {
  while (!clearances_.empty() && sent_.span() < max_ack_window) {
    Link* link = link_for_first_frame();
    if (link == nullptr) {
      env_.reach(State::clear_to_send_awaits_credit);
      return;
    }
    send(*link, *clearances_.pop_front());
  }
}

void Channel::transmit(Link& link, OutgoingFrame& frame) {
  OutgoingFrame::State& state = frame.state;
  if (state.rail != link.port->index) state.losses = 0;
  state.rail = link.port->index;
  stamp(link, frame.header.prefix());
  if (env_.parameters.checksum) frame.header.seal();

  const bool may_be_slow = link.out.awaits_rail() || frame.type() == FrameType::fragment;
  const Posted posted = link.out.post(frame);
  if (posted != Posted::done && posted != Posted::started) {
    on_turned_away(link, frame, posted);
    return;
  }
  link.in.on_told(frame.header.prefix(), posted == Posted::done || !may_be_slow);
  state.resent = std::exchange(state.sent, true);
  if (state.resent) ++env_.counters.retransmits;
  if (state.movement == Movement::put) ++env_.counters.puts;
  if (posted == Posted::started) return;
  if (state.movement != Movement::get) leave_pipeline(frame);
  if (!state.unacked) retire(frame);
}

void Channel::on_turned_away(Link& link, OutgoingFrame& frame, Posted answer) {
  if (answer == Posted::refused) {
    refuse_single_copy(link);
    carry_bytes_in_frame(frame);
    mark_ready();
  } else if (answer == Posted::failed) {
    on_failure(link.port->index);
  }
  frame.state.place = Place::waiting;
  waiting_.push_front(frame);
}

void Channel::send_report(Link& link, std::uint8_t reasons) {
  ReportBody report;
  report.ring = link.in.ring_on_offer();
  const auto masks = acknowledged().masks();
  if (masks.size() > 1) env_.reach(State::gap_across_groups);
  std::copy(masks.begin(), masks.end(), report.masks.begin());

  Header<max_header> header;
  header.set(FrameType::report, report, offsetof(ReportBody, masks) + masks.size_bytes());
  header.prefix().flags = reasons;
  stamp(link, header.prefix());
  if (env_.parameters.checksum) header.seal();

  const Posted posted = link.rail().try_report(peer_, header.bytes());
  if (posted == Posted::full) return; // It stays due, and `on_room` brings the channel back.
  link.in.on_told(header.prefix(), true);
  if (posted == Posted::failed) {
    on_failure(link.port->index);
    return;
  }
  ++link.port->counters.frames;
  if ((reasons & flag::ack) != 0) ++env_.counters.ack_frames;
  if ((reasons & flag::credit) != 0) ++env_.counters.credit_frames;
}

void Channel::stamp(const Link& link, Prefix& prefix) const {
  prefix.flags = (prefix.flags & ~flag::gapless) | (acknowledged().gapless() ? flag::gapless : 0);
  prefix.epoch = link.epoch;
  prefix.next_expected = acknowledged().next_expected();
  prefix.freed = {link.in.grant(Path::queue), link.in.grant(Path::ring)};
  prefix.eager_released = eager_released_;
}

void Channel::leave_pipeline(OutgoingFrame& frame) {
  if (frame.state.pipeline) source_.on_left_pipeline(frame);
}

void Channel::retire(OutgoingFrame& frame) {
  leave_pipeline(frame);
  if (frame.state.request != nullptr) source_.on_retired(frame);
  if (frame.type() != FrameType::clear_to_send) --data_frames_;
  env_.pool.release(frame);
}

void Channel::refuse_single_copy(Link& link) {
  if (!link.route.can_put && !link.route.can_get) return;
  link.route.can_put = link.route.can_get = false;
  ++env_.counters.single_copy_refusals;
  env_.announce(RailEvent::Type::single_copy_refused, peer_, link.port->index, env_.now);
}

} // namespace twinrail::core
