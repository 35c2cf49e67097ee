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

  /// Whether such a frame needs no annex.
  static constexpr bool holds(std::size_t header, std::size_t payload) { return header + payload <= room; }

  void write(std::uint32_t lap_mark, core::Bytes header, core::Bytes payload) {
    copy_bytes(header, contents_.data());
    copy_bytes(payload, contents_.data() + header.size);
    stamp(lap_mark, header, payload);
  }
  void write(std::uint32_t lap_mark, core::Bytes header, core::Bytes payload, std::byte* annex) {
    copy_bytes(payload, annex + annex_header);
    copy_bytes(header, place_of_header(header.size, annex));
    stamp(lap_mark, header, payload);
  }

  bool is_written(std::uint32_t lap_mark) const {
    return stamp_.load(std::memory_order_acquire) >> 32U == lap_mark;
  }

  /// Points `frame` at the contents. If it returns false, `read_annex` must follow.
  bool read(core::Inbound& frame) {
    const std::uint64_t stamp = stamp_.load(std::memory_order_relaxed);
    const std::uint64_t header = stamp & (stores_payload - 1);
    const std::uint64_t payload = static_cast<std::uint32_t>(stamp) >> 8U;
    frame.header = {contents_.data(), header};
    frame.payload = {(stamp & stores_payload) != 0 ? contents_.data() + header : nullptr, payload};
    return holds(header, payload);
  }
  void read_annex(core::Inbound& frame, std::byte* annex) {
    frame.header.data = place_of_header(frame.header.size, annex);
    if (frame.payload.data == nullptr) return;
    frame.payload.data = annex + annex_header;
    // The payload then travels while the header is checked.
    prefetch_payload<false>(annex, frame.payload.size);
  }

  template <bool ToWrite> static void prefetch_payload(const std::byte* annex, std::size_t size) {
    constexpr std::size_t most = ToWrite ? 4096 : 1024;
    for (std::size_t offset = 0; offset < std::min(size, most); offset += cache_line)
      __builtin_prefetch(annex + annex_header + offset, ToWrite ? 1 : 0);
  }

private:
  static constexpr std::size_t room = cache_line - sizeof(std::uint64_t);
  static constexpr std::size_t annex_header = round_up(core::max_data_header, cache_line);
  static constexpr std::uint64_t stores_payload = 0x80;
  static_assert(core::max_data_header < stores_payload);

  std::byte* place_of_header(std::size_t size, std::byte* annex) {
    return size <= room ? contents_.data() : annex;
  }
  void stamp(std::uint32_t lap_mark, core::Bytes header, core::Bytes payload) {
    const std::uint64_t contents_bits =
        (payload.size << 8U) | (payload.data != nullptr ? stores_payload : 0) | header.size;
    stamp_.store((std::uint64_t{lap_mark} << 32U) | contents_bits, std::memory_order_release);
  }

  /// From the top: the lap's mark (32 bits), payload size (24), whether it is stored (1), header size (7).
  std::atomic<std::uint64_t> stamp_;
  std::array<std::byte, room> contents_;
};

/// A view of one ring in shared memory.
struct RingMemory {
  RingSlot* slots = nullptr;
  std::byte* annexes = nullptr;
  std::size_t annex_bytes = 0;

  std::byte* annex(std::uint32_t slot) const { return annexes + slot * annex_bytes; }
};

} // namespace twinrail::backends::shm
