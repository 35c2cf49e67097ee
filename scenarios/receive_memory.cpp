#include "scenarios/receive_memory.hpp"

#include "backends/rail/receive_pools.hpp"
#include "backends/shm/segment.hpp"

namespace twinrail::scenarios {

reports::ReceiveMemory receive_memory(const Scenario& scenario, const RailSpec& rail, std::uint64_t peers,
                                      std::uint64_t rings) {
  const core::RailNeeds needs = scenario.needs_of(rail);
  const std::uint64_t buffer = needs.buffer_payload;
  const backends::RailSettings& settings = rail.settings;
  // On the kinds that come first, a ring is only more credits for the same buffers.
  if (rail.kind == RailKind::sctp) return {0, settings.sctp.socket_buffer};
  if (rail.kind == RailKind::udp) return {0, settings.udp.socket_buffer};
  if (rail.kind == RailKind::ofi) return {0, settings.ofi.preposted * buffer};

  const std::uint64_t ring_bytes = rings * needs.ring_slots * needs.slot_payload;
  if (rail.kind == RailKind::shm)
    return {ring_bytes, backends::shm::Segment::frame_queue_shape(needs).slots * buffer};
  if (rail.kind == RailKind::verbs && !settings.verbs.shared_receive_buffers) {
    const auto [small, bulk] = backends::ReceivePools(needs, static_cast<std::size_t>(scenario.ranks - 1));
    return {ring_bytes, small.buffers * small.payload + bulk.buffers * bulk.payload};
  }
  const std::uint64_t shared = rail.kind == RailKind::verbs ? *settings.verbs.shared_receive_buffers : 0;
  return {ring_bytes, (shared > 0 ? shared : peers * needs.receive_buffers) * buffer};
}

} // namespace twinrail::scenarios
