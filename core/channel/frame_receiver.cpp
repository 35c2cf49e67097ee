#include "core/channel/frame_receiver.hpp"

namespace twinrail::core {

using Part = ChecksumHook::Part;

FrameReceiver::FrameReceiver(Environment& env, const Agenda::Entry& entry, LinkSet& links,
                             ChannelClient& client)
    : env_(env), entry_(entry), links_(links), client_(client), received_(env.parameters.first_sequence) {
  if (env.parameters.rendezvous_ack == RendezvousAck::on_match && env.parameters.reliability)
    matched_ = std::make_unique<ReceiveWindow>(received_);
}

bool FrameReceiver::verify_header(Bytes header) {
  return !env_.parameters.checksum || env_.checksum_holds(Part::header, header_checksum_holds(header));
}

bool FrameReceiver::verify_data(Bytes payload, std::uint32_t stated_crc, bool is_damaged) {
  const bool has_data_sum = env_.parameters.checksum && payload.size > 0;
  return !has_data_sum || env_.checksum_holds(Part::data, !is_damaged && checksum(payload) == stated_crc);
}

void FrameReceiver::receive_next(Link& link, std::uint8_t flags, Bytes body, Bytes payload) {
  link.in.on_small_frame();
  if (!client_.on_eager(body, payload)) [[unlikely]] {
    ++env_.counters.invalid_frames;
  } else if ((flags & flag::numbered) != 0) {
    link.in.owe_ack((flags & flag::ack_now) != 0);
    received_.add_next();
  }
}

bool FrameReceiver::is_new(Link& link, Sequence number) {
  if (received_.has(number)) {
    ++env_.counters.duplicates;
    link.in.owe_ack_frame(flag::ack);
    return false;
  }
  if (!to_ack().admits(number)) {
    ++env_.counters.invalid_frames;
    return false;
  }
  for (Link& other : links_) {
    if (!other.in.is_getting() || !other.in.is_getting(number)) continue;
    // The get could still overwrite this copy, so the copy is dropped. If it came on another rail, the sender
    // has given up the first, and so must this end.
    if (&other != &link) links_.condemn(other);
    env_.reach(State::duplicate_during_get);
    ++env_.counters.duplicates;
    return false;
  }
  return true;
}

/// A frame has come after it was written off, and before its resend.
bool FrameReceiver::accepts_late(const Prefix& prefix) {
  ++env_.counters.late_frames;
  // Its pieces would otherwise write the same bytes a second time.
  const bool may_be_recut = prefix.has(flag::recuttable);
  env_.reach(may_be_recut ? State::late_fragment_discarded : State::late_frame_accepted);
  return !may_be_recut;
}

void FrameReceiver::deliver(Link& link, const Frame& frame) {
  const Prefix& prefix = frame.prefix;
  if (prefix.type == FrameType::fragment) return deliver_fragment(link, frame);
  if (prefix.type == FrameType::clear_to_send)
    return record_receipt(link, prefix, client_.on_clear_to_send(frame.body<ClearToSendBody>()));
  link.in.on_small_frame();
  record_receipt(link, prefix,
                 prefix.type == FrameType::eager ? client_.on_eager(frame.body_bytes, frame.payload)
                                                 : client_.on_rendezvous(frame));
}

void FrameReceiver::deliver_fragment(Link& link, const Frame& frame) {
  const Prefix& prefix = frame.prefix;
  const auto fragment = frame.body<FragmentBody>();
  if (fragment.movement == Movement::in_frame) {
    record_receipt(link, prefix, client_.on_fragment(fragment, frame.payload));
  } else if (fragment.movement == Movement::put) {
    verify_in_place(link, prefix, fragment, frame.damaged);
  } else {
    start_get(link, frame);
  }
}

void FrameReceiver::start_get(Link& link, const Frame& frame) {
  const Prefix& prefix = frame.prefix;
  const auto fragment = frame.body<FragmentBody>();
  const auto place = client_.locate(fragment);
  if (!place) {
    record_receipt(link, prefix, false);
    return;
  }
  // A get's request travels towards the peer, so it needs a link that works that way.
  const Posted posted = !link.route.can_get ? Posted::refused
                        : !link.health.is_up()
                            ? Posted::full
                            : link.device().try_get(entry_.peer(), fragment.source, *place, prefix.number);
  if (is_taken(posted)) ++env_.counters.gets;
  switch (posted) {
  case Posted::done: verify_in_place(link, prefix, fragment, frame.damaged); break;
  case Posted::started: link.in.begin_get(frame); break;
  case Posted::failed: links_.on_rail_error(link); break;
  case Posted::refused: links_.refuse_single_copy(link); [[fallthrough]];
  case Posted::full: link.in.owe_ack_frame(flag::ack); break; // The sender sees a loss, and sends a copy.
  }
}

void FrameReceiver::verify_in_place(Link& link, const Prefix& prefix, const FragmentBody& fragment,
                                    bool damaged) {
  const auto place = client_.locate(fragment);
  if (place && env_.parameters.checksum &&
      !env_.checksum_holds(Part::data, !damaged && checksum(as_const(*place)) == prefix.data_crc)) {
    link.in.owe_ack_frame(flag::ack);
    return;
  }
  record_receipt(link, prefix, place && client_.on_fragment(fragment, {}));
}

void FrameReceiver::record_receipt(Link& link, const Prefix& prefix, bool accepted) {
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

void FrameReceiver::on_rendezvous_matched(Sequence number) {
  if (matched_ && matched_->admits(number)) matched_->add(number);
}

void FrameReceiver::on_got(Link& link, Sequence number) {
  if (const auto get = link.in.end_get(number))
    verify_in_place(link, get->prefix, get->fragment, get->damaged);
}

} // namespace twinrail::core
