#pragma once

#include "scenarios/workloads/collectives.hpp"
#include "scenarios/workloads/workload.hpp"

namespace twinrail::scenarios {

/// One rank's part in some rounds of a pattern.
struct PatternRank : Member {
  const Pattern& pattern;
  std::uint64_t rounds;
  std::optional<core::Time> compute; ///< Before each round.

  Operation op(Verb verb, core::Rank peer, std::uint64_t repeat = 1) const {
    return {.verb = verb, .envelope = {peer}, .size = pattern.size, .repeat = repeat};
  }
  std::uint64_t window_at(std::uint64_t done) const {
    return std::min<std::uint64_t>(pattern.window, rounds - done);
  }
};

/// Of any pattern but `random`, in which a rank's part depends on all others'.
Program play(const PatternRank& part);

Demand pattern_demand(const Pattern& pattern, core::Rank rank_count);

} // namespace twinrail::scenarios
