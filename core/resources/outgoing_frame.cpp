#include "core/resources/outgoing_frame.hpp"

namespace twinrail::core {

void OutgoingFrame::add_to(Fingerprint& fingerprint) const {
  fingerprint.add(state.payload, state.type, state.movement, state.resent, state.is_in_pipeline,
                  state.pipeline_rail, state.losses, state.sent, state.must_stay_whole, state.place,
                  state.path, state.rail, state.unacked, state.flags, state.number, state.position,
                  state.data_crc);
  Header<max_data_header> header;
  write_body_to(header);
  const Bytes body = body_of(header.bytes());
  // An address differs from run to run, and follows from the rest.
  const std::uint64_t address_at = address_offset(state.type, body.size).value_or(body.size);
  const std::uint64_t rest_at = std::min(address_at + sizeof(std::uint64_t), body.size);
  fingerprint.add(body.slice(0, address_at), body.slice(rest_at, body.size - rest_at));
}

} // namespace twinrail::core
