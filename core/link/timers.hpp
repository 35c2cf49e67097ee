#pragma once

#include <algorithm>

#include "core/fingerprint.hpp"
#include "core/types.hpp"

namespace twinrail::core {

/// A timer that counts its expiries, until something it waited for happens.
class BackoffTimer {
public:
  Time deadline() const { return deadline_; }
  bool running() const { return deadline_ != never; }
  std::uint32_t expiries() const { return expiries_; }

  void start(Time deadline) { deadline_ = deadline; }

  /// Stops the timer if it is due, and says whether it was.
  bool expire(Time now) {
    if (now < deadline_) return false;
    deadline_ = never;
    ++expiries_;
    return true;
  }

  /// Makes the next wait as long as after this many expiries.
  void back_off(std::uint32_t expiries) { expiries_ = expiries; }
  void reset() { *this = {}; }
  void add_to(Fingerprint& fingerprint) const { fingerprint.add(deadline_, expiries_); }

private:
  Time deadline_ = never;
  std::uint32_t expiries_ = 0;
};

/// Bytes acked over the time that some were in flight, weighted towards the last megabyte.
class RateEstimate {
public:
  bool measured() const { return bytes_ > 0 && busy_ > Time::zero(); }
  double bytes_per_second() const { return static_cast<double>(bytes_) / to_seconds(busy_); }
  Time updated_at() const { return updated_at_; }

  /// After an idle spell, which is not counted.
  void resume(Time now) { updated_at_ = now; }

  void add(std::uint64_t bytes, Time now) {
    constexpr std::uint64_t memory = std::uint64_t{1} << 20U;
    // Acks come in batches, and forgetting in the middle of one would halve its time but not its bytes.
    if (now != updated_at_ && bytes_ > memory) {
      bytes_ /= 2;
      busy_ /= 2;
    }
    bytes_ += bytes;
    busy_ += now - updated_at_;
    updated_at_ = now;
  }

  void add_to(Fingerprint& fingerprint) const { fingerprint.add(bytes_, busy_.count(), updated_at_); }

private:
  std::uint64_t bytes_ = 0;
  Time busy_{};
  Time updated_at_{};
};

} // namespace twinrail::core
