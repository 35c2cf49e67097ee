#pragma once

#include <memory>

#include "core/policies/link_facts.hpp"

namespace twinrail::core {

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

/// Chooses how long a link waits before it probes. The core doubles the wait after each expiry.
class RetransmitTimer {
public:
  virtual ~RetransmitTimer() = default;

  /// `timed_out` says that the timer expired while the frame was in flight.
  virtual void on_round_trip(RoundTripEstimate& estimate, const LinkFacts& link, Time sample,
                             bool timed_out) const = 0;
  virtual Time round_trip(const RoundTripEstimate& estimate, const LinkFacts& link) const = 0;
  virtual Time ack_timeout(const RoundTripEstimate& estimate, const LinkFacts& link) const = 0;
  virtual Time watchdog_timeout(const RoundTripEstimate& estimate, const LinkFacts& link) const = 0;
  /// How long a link must have been silent before it may be given up.
  virtual Time failover_timeout(const RoundTripEstimate& estimate, const LinkFacts& link) const = 0;
};

std::unique_ptr<RetransmitTimer> make_default_retransmit_timer();

} // namespace twinrail::core
