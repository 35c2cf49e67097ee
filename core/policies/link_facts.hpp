#pragma once

#include "core/parameters.hpp"

namespace twinrail::core {

/// What a policy is told of a link. A policy is one object for a whole endpoint, and keeps a small plain
/// state for each link. It only makes choices, while the core does the accounting. So a policy can slow a run
/// down, but cannot corrupt it.
struct LinkFacts {
  const RailParameters& parameters;
  const Route& route;
  std::uint64_t bytes_in_flight = 0; ///< With their headers.
  Time round_trip{};                 ///< An upper bound from the samples so far. It is zero before the first.
  /// Its frames ask for immediate acks, and one has been acked since the last timeout.
  bool expects_prompt_ack = false;
};

} // namespace twinrail::core
