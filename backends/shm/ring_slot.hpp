#pragma once

#include <atomic>

#include "backends/shared_memory.hpp"
#include "core/wire.hpp"

namespace twinrail::backends::shm {

/// A slot of an eager ring: a stamp, then the header and payload. The stamp is written last and differs
/// from lap to lap, so the reader never has to clear it, and a small frame moves as one cache line.
class RingSlot {
public:
  static constexpr std::size_t stride(std::size_t payload) {
    return round_up(sizeof(RingSlot) + core::max_data_header + payload, cache_line);
  }

  // A lap's mark is never zero, and unlike that of any recent lap or epoch.
  static constexpr std::uint32_t mark_before_first_lap(core::Epoch epoch) {
    return std::uint32_t{epoch} << 16U;
  }
  static constexpr std::uint32_t next_mark(std::uint32_t mark) {
    return (mark & 0xffff0000U) | 0x8000U | ((mark + 1) & 0x7fffU);
  }

  void write(std::uint32_t lap_mark, core::Bytes header, core::Bytes payload) {
    auto* contents = reinterpret_cast<std::byte*>(this + 1);
    copy_bytes(payload, contents + header.size);
    copy_bytes(header, contents);
    const std::uint64_t contents_bits =
        (payload.size << 8U) | (payload.data != nullptr ? stores_payload : 0) | header.size;
    stamp_.store((std::uint64_t{lap_mark} << 32U) | contents_bits, std::memory_order_release);
  }

  /// False if this lap's frame has not been written yet.
  bool read(std::uint32_t lap_mark, core::Inbound& frame) const {
    const std::uint64_t stamp = stamp_.load(std::memory_order_acquire);
    if (stamp >> 32U != lap_mark) return false;
    frame.header = {reinterpret_cast<const std::byte*>(this + 1), stamp & (stores_payload - 1)};
    frame.payload = {(stamp & stores_payload) != 0 ? frame.header.data + frame.header.size : nullptr,
                     (stamp >> 8U) & 0xffffffU};
    return true;
  }

private:
  static constexpr std::uint64_t stores_payload = 0x80;
  static_assert(core::max_data_header < stores_payload);

  /// From the top: the lap's mark (32 bits), payload size (24), whether it is stored (1), header size (7).
  std::atomic<std::uint64_t> stamp_;
};

} // namespace twinrail::backends::shm
