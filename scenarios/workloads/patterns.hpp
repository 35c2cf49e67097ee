#pragma once

#include "scenarios/workloads/collectives.hpp"
#include "scenarios/workloads/workload.hpp"

namespace twinrail::scenarios {

/// Who sends to whom, where that depends on the seed or on the nodes. It is worked out once for all ranks.
struct Partners {
  /// `node_of_rank` has an entry for each rank of the pattern.
  Partners(const Pattern& pattern, std::span<const std::uint32_t> node_of_rank, std::uint64_t seed);

  // By rank, in a permutation.
  std::vector<core::Rank> receiver;
  std::vector<core::Rank> sender;
  // In a hierarchical allreduce.
  std::vector<std::vector<core::Rank>> nodes;
  std::vector<Seating> seatings; ///< By rank.
};

/// One rank's part in some rounds of a pattern.
struct PatternRank : Member {
  const Pattern& pattern;
  const Partners& partners;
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

Demand pattern_demand(const Pattern& pattern, core::Rank rank_count, core::Rank ranks_per_node);

} // namespace twinrail::scenarios
