#pragma once

// Each frame to a peer has a sequence number, whatever rail it takes. These are the two ends' records of the
// numbers.

#include <span>
#include <utility>
#include <vector>

#include "core/fingerprint.hpp"
#include "core/wire.hpp"

namespace twinrail::core {

class OutgoingFrame;

/// The widest span of unacked numbers that one ack frame can describe, wherever in a group it starts.
inline constexpr std::uint32_t max_ack_window = (max_groups - 1) * group_size;

constexpr Sequence group_start(Sequence number) { return number - number % group_size; }

/// The frames that await an ack, by number.
class SendWindow {
public:
  explicit SendWindow(Sequence first) : oldest_(first), next_(first) {}

  Sequence oldest() const { return oldest_; }
  Sequence next() const { return next_; }
  /// From the oldest unacked frame to the newest, acked ones in between included.
  std::uint32_t span() const { return next_ - oldest_; }

  /// Forgets all frames, and keeps its memory.
  void restart(Sequence next) { oldest_ = next_ = next; }
  Sequence add(OutgoingFrame& frame);
  /// Null unless that number awaits an ack.
  const OutgoingFrame* find(Sequence number) const {
    return number - oldest_ < span() ? slots_[number & mask_] : nullptr;
  }

  /// Calls `acked(frame)` for each frame that the peer confirms for the first time.
  void acknowledge(Sequence next_expected, std::span<const std::uint64_t> masks, auto acked) {
    if (precedes(next_, next_expected)) return;
    for (; precedes(oldest_, next_expected); ++oldest_) {
      if (OutgoingFrame* frame = std::exchange(slot(oldest_), nullptr)) acked(*frame);
    }
    pass_acked();
    Sequence start = group_start(next_expected);
    for (std::uint64_t mask : masks) {
      for (; mask != 0; mask &= mask - 1) {
        if (OutgoingFrame* frame = take(start + static_cast<Sequence>(std::countr_zero(mask)))) acked(*frame);
      }
      start += group_size;
    }
  }

private:
  OutgoingFrame*& slot(Sequence number) { return slots_[number & mask_]; }
  void pass_acked() {
    while (oldest_ != next_ && slot(oldest_) == nullptr) ++oldest_;
  }
  OutgoingFrame* take(Sequence number);
  [[gnu::noinline]] void widen();

  std::unique_ptr<OutgoingFrame*[]> slots_;
  std::uint32_t mask_ = UINT32_MAX; ///< One less than the number of slots.
  Sequence oldest_;
  Sequence next_;
};

/// The numbers that have arrived: all before `next_expected`, and a mask for each group after that.
class ReceiveWindow {
public:
  explicit ReceiveWindow(Sequence first) : next_expected_(first), end_(first) {}

  Sequence next_expected() const { return next_expected_; }
  bool gapless() const { return next_expected_ == end_; }
  std::span<const std::uint64_t> masks() const { return masks_; }

  bool has(Sequence number) const;
  /// Whether a number that has not arrived is one that the peer can have used.
  bool admits(Sequence number) const { return number - next_expected_ < max_ack_window; }
  /// Whether the number would skip some that have not been missed so far.
  bool opens_gap(Sequence number) const { return precedes(end_, number); }

  void add(Sequence number);
  /// Adds `next_expected`, while there is no gap.
  void add_next() { end_ = ++next_expected_; }

  void add_to(Fingerprint& fingerprint) const { fingerprint.add(next_expected_, end_, masks_); }

private:
  Sequence next_expected_;
  Sequence end_;
  std::vector<std::uint64_t> masks_;
};

} // namespace twinrail::core
