#pragma once

#include "core/policies/link_facts.hpp"

namespace twinrail::core {

/// Chooses how long a link waits for an ack before it probes. This class is the default.
class RetransmitTimer {
public:
  virtual ~RetransmitTimer() = default;

  /// It is called only if the endpoint has a user's policy.
  virtual void on_round_trip(const LinkFacts& /*link*/, Time /*sample*/) {}
  virtual Time ack_timeout(const LinkFacts& link);
  virtual Time back_off(const LinkFacts& /*link*/, Time first, std::uint32_t expiries, Time ceiling) {
    return backed_off(first, expiries, ceiling);
  }
};

// The times that no policy chooses.

/// An upper bound, with the peer's ack delay.
Time expected_round_trip(const LinkFacts& link);
/// The most that a sample counts for if the timer has expired meanwhile.
Time longest_sample_after_timeout(const LinkFacts& link);
Time watchdog_timeout(const LinkFacts& link);
/// How long a link must have been silent before it may be given up.
Time failover_timeout(const LinkFacts& link);

} // namespace twinrail::core
