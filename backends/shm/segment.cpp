#include "backends/shm/segment.hpp"

#include <algorithm>

namespace twinrail::backends::shm {
namespace {

constexpr std::size_t page = 4096;
constexpr std::size_t ack_slots = 256;

} // namespace

// The queue is shared by all senders and answers "full", so it need not hold all their credits. Kept
// small, it stays in the cache.
Fifo::Shape Segment::frame_queue_shape(const core::RailNeeds& needs) {
  constexpr std::size_t budget = std::size_t{4} << 20U;
  constexpr std::size_t most_slots = 256;
  const std::size_t payload = std::max<std::size_t>(needs.buffer_payload, 1);
  return {std::bit_floor(std::clamp<std::size_t>(budget / payload, 2, most_slots)),
          core::max_data_header + payload};
}

Segment::Segment(core::Rank ranks, const core::RailNeeds& needs, const MemorySource& source)
    : frames_(frame_queue_shape(needs)), acks_{ack_slots, core::max_header},
      rings_(std::min(needs.rings, static_cast<std::uint32_t>(ranks - 1))), ring_slots_(needs.ring_slots),
      annex_bytes_(RingSlot::annex_bytes(needs.slot_payload)),
      ring_bytes_(ring_slots_ * (sizeof(RingSlot) + annex_bytes_)),
      acks_offset_(round_up(frames_.bytes(), page)),
      exposures_offset_(acks_offset_ + round_up(acks_.bytes(), page)),
      rings_offset_(exposures_offset_ + round_up(exposures_per_rank * sizeof(Exposure), page)),
      rank_bytes_(rings_offset_ + round_up(rings_ * ring_bytes_, page)),
      memory_(source(static_cast<std::size_t>(ranks) * rank_bytes_)) {}

} // namespace twinrail::backends::shm
