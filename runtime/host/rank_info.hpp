#pragma once

#include "backends/host/placement.hpp"
#include "scenarios/scenario.hpp"

namespace twinrail::runtime {

/// Where a launcher has put a rank.
struct RankInfo {
  static RankInfo of_this_process(const backends::Placement& placement);
  static RankInfo from_text(const std::string& text);
  std::string text() const;

  std::string node;
  std::string host;
  std::vector<backends::Placement::Core> cores;
  std::uint64_t job_key = 0; ///< Rank 0's is used.
};

using RankInfos = std::vector<RankInfo>;

/// The scenario says who shares a node. The launcher may put more ranks together than that, but not fewer.
/// Throws Unavailable.
void require_memory_is_shared(const scenarios::Scenario& scenario, const RankInfos& ranks);

/// A rank among those of its node.
struct RankPlace {
  core::Rank first_on_node = 0;
  core::Rank ranks_on_node = 0;
  /// Among those that have the same cores. A launcher that has given ranks different ones has dealt them
  /// itself.
  backends::Turn turn;
};

std::vector<RankPlace> places_of(const RankInfos& ranks);

} // namespace twinrail::runtime
