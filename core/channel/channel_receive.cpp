#include "core/channel/channel.hpp"

namespace twinrail::core {

using Part = SumJudge::Part;
using Place = OutgoingFrame::Place;

Link* Channel::link_on(RailIndex rail) {
  for (Link& link : links_) {
    if (link.port->index == rail) return &link;
  }
  return nullptr;
}

void Channel::on_frame(RailIndex rail, const Inbound& inbound) {
  Link* link = link_on(rail);
  if (failed_ || link == nullptr) return;
  if (eventful_) mark_ready();

  Frame frame;
  if (!is_intact(inbound, frame)) {
    // The totals in a prompt report show the sender which frame it was.
    if (env_.parameters.reliability) link->in.owe_report(flag::ack);
    return;
  }
  const Prefix& prefix = frame.prefix;
  const bool is_current = prefix.epoch == link->epoch && link->up;
  if (!is_current && !revives(*link, prefix)) return;
  on_heard(*link);
  link->out.take_grant(prefix);
  eager_allowance_.take_total(prefix.eager_released);

  if (prefix.type != FrameType::eager) mark_ready();
  if (prefix.type == FrameType::report) {
    take_report(*link, frame);
    return;
  }
  if (sent_.span() > 0) take_acks(*link, prefix, {}, prefix.has(flag::gapless));
  if (!prefix.has(flag::numbered) || is_new(*link, prefix.number)) deliver(*link, frame);
}

bool Channel::is_intact(const Inbound& inbound, Frame& frame) {
  const bool summed = env_.parameters.checksum;
  if (summed && !env_.sum_holds(Part::header, header_checksum_holds(inbound.header))) return false;
  if (!decode(inbound, frame)) {
    ++env_.counters.invalid_frames;
    return false;
  }
  const bool has_data_sum = summed && frame.payload.size > 0;
  return !has_data_sum ||
         env_.sum_holds(Part::data, !frame.damaged && checksum(frame.payload) == frame.prefix.data_crc);
}

void Channel::take_report(Link& link, const Frame& frame) {
  const Prefix& prefix = frame.prefix;
  const auto report = frame.body<ReportBody>();
  const std::size_t groups = (frame.body_bytes.size - offsetof(ReportBody, masks)) / sizeof(std::uint64_t);
  take_acks(link, prefix, std::span(report.masks).first(groups), true);
  if (report.ring != 0) link.out.attach_ring(report.ring);
  if (prefix.has(flag::answer)) on_link_worked(link);
  if (prefix.has(flag::ask)) link.in.owe_report(flag::answer | (prefix.flags & (flag::ack | flag::credit)));
}

void Channel::take_acks(Link& link, const Prefix& prefix, std::span<const std::uint64_t> masks,
                        bool complete) {
  sent_.acknowledge(prefix.next_expected, masks, [&](OutgoingFrame& frame) { on_acked(frame, prefix); });
  if (!complete) return;
  // The peer has freed the buffer that such a frame was sent to, and still does not have the frame.
  while (OutgoingFrame* frame = link.out.find_lost(prefix)) on_lost(link, *frame);
}

void Channel::on_acked(OutgoingFrame& frame, const Prefix& ack) {
  frame.state.unacked = false;
  if (frame.state.place == Place::waiting) {
    env_.reach(State::acked_while_awaiting_resend);
    waiting_.remove(frame);
    retire(frame);
    return;
  }
  Link& link = *link_on(frame.state.rail);
  link.out.on_acked(frame, ack);
  on_link_worked(link);
  link.outages = 0;
  if (frame.state.place == Place::with_rail) {
    env_.reach(State::acked_before_local_completion);
    return; // It is retired when the rail lets go.
  }
  link.out.remove(frame);
  retire(frame);
}

bool Channel::is_new(Link& link, Sequence number) {
  const bool is_next =
      number == received_.next_expected() && !matched_ && links_.size() == 1 && !link.in.is_getting();
  return is_next || is_new_out_of_turn(link, number);
}

bool Channel::is_new_out_of_turn(Link& link, Sequence number) {
  if (received_.has(number)) {
    ++env_.counters.duplicates;
    link.in.owe_report(flag::ack);
    return false;
  }
  if (!acknowledged().admits(number)) {
    ++env_.counters.invalid_frames;
    return false;
  }
  for (Link& other : links_) {
    if (!other.in.is_getting() || !other.in.is_getting(number)) continue;
    // The get could still overwrite this copy. If the sender has left that rail, this end must too.
    if (&other != &link) abandon(other);
    env_.reach(State::duplicate_during_get);
    ++env_.counters.duplicates;
    return false;
  }
  return true;
}

void Channel::deliver(Link& link, const Frame& frame) {
  const Prefix& prefix = frame.prefix;
  if (prefix.type == FrameType::fragment) {
    deliver_fragment(link, frame);
    return;
  }
  link.in.on_small_frame();
  const bool is_clearance = prefix.type == FrameType::clear_to_send;
  conclude(link, prefix,
           is_clearance ? source_.on_clear_to_send(frame.body<ClearToSendBody>())
                        : sink_.on_first_frame(*this, frame));
}

void Channel::deliver_fragment(Link& link, const Frame& frame) {
  const Prefix& prefix = frame.prefix;
  const auto fragment = frame.body<FragmentBody>();
  if (fragment.movement == Movement::in_frame) {
    conclude(link, prefix, sink_.on_fragment(*this, fragment, frame.payload));
  } else if (fragment.movement == Movement::put) {
    verify_in_place(link, prefix, fragment, frame.damaged);
  } else {
    start_get(link, frame);
  }
}

void Channel::start_get(Link& link, const Frame& frame) {
  const Prefix& prefix = frame.prefix;
  const auto fragment = frame.body<FragmentBody>();
  const auto place = sink_.locate(*this, fragment);
  if (!place) {
    conclude(link, prefix, false);
    return;
  }
  const Posted posted = link.route.can_get
                            ? link.rail().try_get(peer_, fragment.source, *place, prefix.number)
                            : Posted::refused;
  if (posted == Posted::done || posted == Posted::started) ++env_.counters.gets;
  switch (posted) {
  case Posted::done: verify_in_place(link, prefix, fragment, frame.damaged); break;
  case Posted::started: link.in.begin_get(frame); break;
  case Posted::failed: on_failure(link.port->index); break;
  case Posted::refused: refuse_single_copy(link); [[fallthrough]];
  case Posted::full: link.in.owe_report(flag::ack); break; // The sender sees a loss, and sends a copy.
  }
}

void Channel::verify_in_place(Link& link, const Prefix& prefix, const FragmentBody& fragment, bool damaged) {
  const auto place = sink_.locate(*this, fragment);
  if (place && env_.parameters.checksum &&
      !env_.sum_holds(Part::data, !damaged && checksum(as_const(*place)) == prefix.data_crc)) {
    link.in.owe_report(flag::ack);
    return;
  }
  conclude(link, prefix, place && sink_.on_fragment(*this, fragment, {}));
}

void Channel::conclude(Link& link, const Prefix& prefix, bool accepted) {
  if (!accepted) {
    ++env_.counters.invalid_frames;
    return;
  }
  if (!prefix.has(flag::numbered)) return;
  const bool opens_gap = received_.opens_gap(prefix.number);
  if (opens_gap) ++env_.counters.gaps;
  link.in.owe_ack(prefix.has(flag::ack_now) || opens_gap);
  received_.add(prefix.number);
  if (matched_ && prefix.type != FrameType::rendezvous) matched_->add(prefix.number);
}

void Channel::on_rendezvous_matched(Sequence number) {
  if (matched_ && matched_->admits(number)) matched_->add(number);
}

void Channel::on_freed(RailIndex rail, Path path) {
  Link* link = link_on(rail);
  if (link == nullptr) return;
  link->in.on_freed(path);
  if (link->in.report_due() != 0) mark_ready();
}

void Channel::on_sent(RailIndex rail, Token token) {
  OutgoingFrame& frame = *env_.pool.find(token);
  assert(frame.state.place == Place::with_rail && frame.state.rail == rail);
  Link& link = *link_on(rail);
  link.out.on_sent(frame);
  if (frame.state.movement != Movement::get) leave_pipeline(frame);
  if (!frame.state.unacked) {
    link.out.remove(frame);
    retire(frame);
  }
  mark_ready();
}

void Channel::on_got(RailIndex rail, Token token) {
  Link& link = *link_on(rail);
  link.out.watchdog.reset();
  if (const auto get = link.in.end_get(token))
    verify_in_place(link, get->prefix, get->fragment, get->damaged);
  mark_ready();
}

void Channel::on_room(RailIndex rail) {
  if (Link* link = link_on(rail)) link->out.on_room();
  mark_ready();
}

} // namespace twinrail::core
