#pragma once

#include <atomic>

#include "backends/posix/shared_memory.hpp"
#include "core/wire.hpp"

namespace twinrail::backends::shm {

/// A slot of an eager ring: one cache line with a stamp and a small frame, and an annex elsewhere for what
/// does not fit. The lines lie side by side, so the processor fetches a burst of small frames ahead.
///
/// The stamp is written last and differs from lap to lap, so the reader never has to clear it.
class alignas(cache_line) RingSlot {
public:
  static constexpr std::size_t annex_bytes(std::size_t payload) {
    return annex_header + round_up(payload, cache_line);
  }

  // A lap's mark is never zero, and unlike that of any recent lap or epoch.
  static constexpr std::uint32_t mark_before_first_lap(core::Epoch epoch) {
    return std::uint32_t{epoch} << 16U;
  }
  static constexpr std::uint32_t next_mark(std::uint32_t mark) {
    return (mark & 0xffff0000U) | 0x8000U | ((mark + 1) & 0x7fffU);
  }

  void write(std::uint32_t lap_mark, core::Bytes header, core::Bytes payload, std::byte* annex) {
    copy_bytes(payload, place_of_payload(header.size, payload.size, annex));
    copy_bytes(header, place_of_header(header.size, annex));
    const std::uint64_t contents_bits =
        (payload.size << 8U) | (payload.data != nullptr ? stores_payload : 0) | header.size;
    stamp_.store((std::uint64_t{lap_mark} << 32U) | contents_bits, std::memory_order_release);
  }

  bool is_written(std::uint32_t lap_mark) const {
    return stamp_.load(std::memory_order_acquire) >> 32U == lap_mark;
  }

  core::Inbound frame_from(core::Rank writer, std::byte* annex) {
    const std::uint64_t stamp = stamp_.load(std::memory_order_relaxed);
    const std::uint64_t header = stamp & (stores_payload - 1);
    const std::uint64_t payload = (stamp >> 8U) & 0xffffffU;
    return {writer,
            {place_of_header(header, annex), header},
            {(stamp & stores_payload) != 0 ? place_of_payload(header, payload, annex) : nullptr, payload}};
  }

private:
  static constexpr std::size_t annex_header = round_up(core::max_data_header, cache_line);
  static constexpr std::uint64_t stores_payload = 0x80;
  static_assert(core::max_data_header < stores_payload);

  std::byte* place_of_header(std::size_t size, std::byte* annex) {
    return size <= contents_.size() ? contents_.data() : annex;
  }
  std::byte* place_of_payload(std::size_t header, std::size_t size, std::byte* annex) {
    return header + size <= contents_.size() ? contents_.data() + header : annex + annex_header;
  }

  /// From the top: the lap's mark (32 bits), payload size (24), whether it is stored (1), header size (7).
  std::atomic<std::uint64_t> stamp_;
  std::array<std::byte, cache_line - sizeof(stamp_)> contents_;
};

/// A view of one ring in shared memory.
struct RingMemory {
  RingSlot* slots = nullptr;
  std::byte* annexes = nullptr;
  std::size_t annex_bytes = 0;

  std::byte* annex(std::uint32_t slot) const { return annexes + slot * annex_bytes; }
};

} // namespace twinrail::backends::shm
