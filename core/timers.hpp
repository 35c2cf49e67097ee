#pragma once

#include <algorithm>

#include "core/types.hpp"

namespace twinrail::core {

/// `base` doubled `times` times, but not beyond `ceiling` unless it starts there.
constexpr Time backed_off(Time base, std::uint32_t times, Time ceiling) {
  Time wait = base;
  for (; times > 0 && wait < ceiling; --times) wait = std::min(2 * wait, ceiling);
  return wait;
}

/// A timer that waits twice as long after each expiry, until something it waited for happens.
class BackoffTimer {
public:
  Time deadline() const { return deadline_; }
  bool running() const { return deadline_ != never; }

  void start(Time now, Time base, Time ceiling) { deadline_ = now + backed_off(base, expiries_, ceiling); }

  /// Stops the timer if it is due, and says whether it was.
  bool expire(Time now) {
    if (now < deadline_) return false;
    deadline_ = never;
    ++expiries_;
    return true;
  }

  void reset() { *this = {}; }

private:
  Time deadline_ = never;
  std::uint32_t expiries_ = 0;
};

/// The smoothed round trip and its variation, with the gains of RFC 6298.
class RoundTripEstimate {
public:
  bool measured() const { return smoothed_ > Time::zero(); }
  Time upper_bound() const { return smoothed_ + 4 * variation_; }

  void add(Time sample) {
    if (!measured()) {
      smoothed_ = sample;
      variation_ = sample / 2;
      return;
    }
    variation_ += (std::chrono::abs(smoothed_ - sample) - variation_) / 4;
    smoothed_ += (sample - smoothed_) / 8;
  }

private:
  Time smoothed_{};
  Time variation_{};
};

} // namespace twinrail::core
