#include "core/wire.hpp"

namespace twinrail::core {
namespace {

[[gnu::noinline]] bool fragment_is_well_formed(const Frame& frame) {
  const auto body = frame.body<FragmentBody>();
  const std::uint64_t size = frame.body_bytes.size;
  switch (body.movement) {
  case Movement::in_frame: return size == offsetof(FragmentBody, source) && frame.payload.size == body.length;
  case Movement::put: return size == offsetof(FragmentBody, source) && frame.payload.size == 0;
  case Movement::get:
    return size == sizeof(FragmentBody) && frame.payload.size == 0 && frame.prefix.has(flag::numbered);
  }
  return false;
}

bool rendezvous_is_well_formed(const Frame& frame) {
  const auto body = frame.body<RendezvousBody>();
  const bool has_tag =
      frame.body_bytes.size == sizeof(body)
          ? body.message.tag >= 0
          : frame.body_bytes.size == sizeof(body) + sizeof(WideFields) && frame.tag() != any_tag;
  return has_tag && frame.payload.size <= body.length;
}

bool is_well_formed(const Frame& frame) {
  const std::uint64_t size = frame.body_bytes.size;
  const auto is_bare_list = [&](std::size_t least, std::size_t most) {
    return frame.payload.size == 0 && size >= least && size <= most && size % sizeof(std::uint64_t) == 0;
  };
  switch (frame.prefix.type) {
  case FrameType::eager: return WideEagerBody::is_well_formed(frame.body_bytes);
  case FrameType::rendezvous: return rendezvous_is_well_formed(frame);
  case FrameType::clear_to_send:
    return is_bare_list(offsetof(ClearToSendBody, keys), sizeof(ClearToSendBody));
  case FrameType::fragment: return fragment_is_well_formed(frame);
  case FrameType::ack:
    return !frame.prefix.has(flag::numbered) && is_bare_list(offsetof(AckBody, spent), sizeof(AckBody));
  }
  return false;
}

} // namespace

bool decode(const Inbound& inbound, Frame& frame) {
  if (inbound.header.size < sizeof(Prefix)) return false;
  frame.prefix = prefix_of(inbound.header);
  frame.body_bytes = body_of(inbound.header);
  // Member by member: one wide load of what the rail has just stored would stall.
  frame.payload = inbound.payload.slice(0, inbound.payload.size);
  frame.damaged = inbound.damaged;
  return is_well_formed(frame);
}

bool header_checksum_holds(Bytes header) {
  std::uint32_t stated = 0;
  if (header.size < sizeof(stated)) return false;
  std::memcpy(&stated, header.data, sizeof(stated));
  return stated == checksum({header.data + sizeof(stated), header.size - sizeof(stated)});
}

} // namespace twinrail::core
