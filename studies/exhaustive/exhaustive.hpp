#pragma once

#include "studies/explore/explore.hpp"

namespace twinrail::studies {

struct ExhaustiveBounds {
  unsigned max_faults = 1;
  /// Timeouts that expire while a frame could still arrive. There is no end to those, as each sends a probe.
  unsigned max_early_timeouts = 1;
  /// False only to test the fingerprints.
  bool prunes = true;
};

inline constexpr core::Rank most_exhaustive_ranks = 8;
inline constexpr double most_exhaustive_messages = 32;
inline constexpr std::uint64_t largest_exhaustive_message = 256U << 10U;

/// Tries every order of deliveries, timers and faults within the bounds, until one fails. Of the options it
/// takes the time, the trace file and the listener, which is told of states. Throws InputError.
reports::Exploration explore_exhaustively(const scenarios::Scenario& stated, const ExhaustiveBounds& bounds,
                                          const ExploreOptions& options = {});

} // namespace twinrail::studies
