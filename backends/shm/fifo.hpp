#pragma once

#include <atomic>
#include <bit>
#include <optional>

#include "backends/posix/shared_memory.hpp"
#include "core/rail.hpp"

namespace twinrail::backends::shm {

/// A view of a bounded queue of frames in shared memory, with many writers and one reader.
///
/// A writer claims a position with one compare-and-swap. Each slot counts its own turns, even while free
/// and odd while full, so zeroed memory is an empty queue and no one ever takes a lock.
class Fifo {
public:
  struct Slot {
    std::atomic<std::uint64_t> turn;
    core::Rank sender;
    std::uint32_t payload_size;
    std::uint16_t header_size;
    core::Epoch epoch;
    bool stores_payload;
    bool is_probe;

    std::byte* contents() { return reinterpret_cast<std::byte*>(this + 1); }
    core::Inbound frame() {
      return {sender,
              {contents(), header_size},
              {stores_payload ? contents() + header_size : nullptr, payload_size}};
    }
  };

  struct Shape {
    std::size_t slots = 0; ///< A power of two.
    std::size_t contents = 0;

    std::size_t stride() const { return round_up(sizeof(Slot) + contents, cache_line); }
    std::size_t bytes() const { return tail_bytes + slots * stride(); }
  };

  Fifo(std::byte* memory, const Shape& shape)
      : memory_(memory), stride_(shape.stride()), mask_(shape.slots - 1),
        shift_(std::countr_zero(shape.slots)) {}

  /// Returns the frame's position, or nothing if the queue is full.
  std::optional<std::uint64_t> push(core::Rank sender, core::Epoch epoch, core::Bytes header,
                                    core::Bytes payload, bool is_probe = false) const {
    std::uint64_t position = tail().load(std::memory_order_relaxed);
    do {
      if (!is_free(position)) return std::nullopt;
    } while (!tail().compare_exchange_weak(position, position + 1, std::memory_order_relaxed));

    Slot& claimed = slot(position);
    copy_bytes(payload, claimed.contents() + header.size);
    copy_bytes(header, claimed.contents());
    claimed.sender = sender;
    claimed.epoch = epoch;
    claimed.stores_payload = payload.data != nullptr;
    claimed.is_probe = is_probe;
    claimed.header_size = static_cast<std::uint16_t>(header.size);
    claimed.payload_size = static_cast<std::uint32_t>(payload.size);
    claimed.turn.store(free_turn(position) + 1, std::memory_order_release);
    // The reader has that line, and the next push begins by looking at it.
    __builtin_prefetch(&slot(position + 1));
    return position;
  }

  bool has_room() const { return is_free(tail().load(std::memory_order_relaxed)); }
  bool was_read(std::uint64_t position) const { return is_free(position + mask_ + 1); }

  // For the reader.
  /// How many frames have been pushed, or are being pushed.
  std::uint64_t claimed() const { return tail().load(std::memory_order_relaxed); }
  std::uint64_t popped() const { return head_; }
  Slot* front() const {
    return head_slot_->turn.load(std::memory_order_acquire) == head_turn_ ? head_slot_ : nullptr;
  }
  void pop() {
    head_slot_->turn.store(head_turn_ + 1, std::memory_order_release);
    head_slot_ = &slot(++head_);
    head_turn_ = free_turn(head_) + 1;
  }

private:
  static constexpr std::size_t tail_bytes = 2 * cache_line;

  std::atomic<std::uint64_t>& tail() const { return *reinterpret_cast<std::atomic<std::uint64_t>*>(memory_); }
  Slot& slot(std::uint64_t position) const {
    return *reinterpret_cast<Slot*>(memory_ + tail_bytes + (position & mask_) * stride_);
  }
  std::uint64_t free_turn(std::uint64_t position) const { return 2 * (position >> shift_); }
  /// True too if another writer has just taken the position; the compare-and-swap then fails.
  bool is_free(std::uint64_t position) const {
    return slot(position).turn.load(std::memory_order_acquire) >= free_turn(position);
  }

  std::byte* memory_;
  std::size_t stride_;
  std::uint64_t mask_;
  int shift_;
  std::uint64_t head_ = 0;
  // Kept ready, because an idle reader looks at them all the time.
  Slot* head_slot_ = &slot(0);
  std::uint64_t head_turn_ = 1;
};

} // namespace twinrail::backends::shm
