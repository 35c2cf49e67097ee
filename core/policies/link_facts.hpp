#pragma once

#include "core/fingerprint.hpp"
#include "core/parameters.hpp"

namespace twinrail::core {

/// The smoothed round trip and its variation, with the gains of RFC 6298.
class RoundTripEstimate {
public:
  bool measured() const { return smoothed_ > Time::zero(); }
  Time smoothed() const { return smoothed_; }
  Time variation() const { return variation_; }
  /// It is zero before the first sample.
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

  void add_to(Fingerprint& fingerprint) const { fingerprint.add(smoothed_.count(), variation_.count()); }

private:
  Time smoothed_{};
  Time variation_{};
};

/// What a policy is told of a link. A policy is one object for a whole endpoint, and keeps a small plain
/// state for each link. It only makes choices, while the core does the accounting. So a policy can slow a run
/// down, but cannot corrupt it.
struct LinkFacts {
  const RailParameters& parameters;
  const Route& route;
  Time now{};
  Rank peer = 0;
  RailIndex rail = 0;
  // Only a sender knows these.
  /// Its frames ask for immediate acks, and one has been acked since the last timeout.
  bool expects_prompt_ack = false;
  std::uint64_t bytes_in_flight = 0; ///< With their headers.
  RoundTripEstimate round_trip;
};

/// The time for a probe and its answer. On a slow rail, even their headers take long.
Time bare_round_trip(const Route& route);
/// Where packets are tiny, huge or unknown, a page stands in for one.
std::uint32_t packet_size(const Route& route);
/// The payload of a fragment that fills whole packets, and at least one.
std::uint32_t payload_within(double bytes, const Route& route);

} // namespace twinrail::core
