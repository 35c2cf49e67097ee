#pragma once

#include "backends/shm/exposure.hpp"
#include "backends/shm/fifo.hpp"
#include "backends/shm/ring_slot.hpp"

namespace twinrail::backends::shm {

/// The memory of one shm rail: for each rank, all that others write to reach it.
class Segment {
public:
  static constexpr std::size_t exposures_per_rank = 4096;

  static Fifo::Shape frame_queue_shape(const core::RailNeeds& needs);

  Segment(core::Rank ranks, const core::RailNeeds& needs, const MemorySource& source = inherited_memory);

  std::uint32_t rings() const { return rings_; }
  std::uint32_t ring_slots() const { return ring_slots_; }

  Fifo frames(core::Rank rank) const { return {area(rank, 0), frames_}; }
  /// Ack frames have their own queue, so that they never wait behind data.
  Fifo acks(core::Rank rank) const { return {area(rank, acks_offset_), acks_}; }
  RingMemory ring(core::Rank rank, std::size_t index) const {
    std::byte* memory = area(rank, rings_offset_ + index * ring_bytes_);
    return {reinterpret_cast<RingSlot*>(memory), memory + ring_slots_ * sizeof(RingSlot), annex_bytes_};
  }
  Exposure& exposure(core::Rank rank, core::Key key) const {
    return reinterpret_cast<Exposure*>(area(rank, exposures_offset_))[key % exposures_per_rank];
  }

private:
  std::byte* area(core::Rank rank, std::size_t offset) const {
    return memory_.at<std::byte>(static_cast<std::size_t>(rank) * rank_bytes_ + offset);
  }

  Fifo::Shape frames_;
  Fifo::Shape acks_;
  std::uint32_t rings_;
  std::uint32_t ring_slots_;
  std::size_t annex_bytes_;
  std::size_t ring_bytes_;
  std::size_t acks_offset_;
  std::size_t exposures_offset_;
  std::size_t rings_offset_;
  std::size_t rank_bytes_;
  SharedMemory memory_;
};

} // namespace twinrail::backends::shm
