#pragma once

#include "runtime/checker/rank_result.hpp"

namespace twinrail::runtime {

/// Why a run could not go on, from who waited for whom when it stopped.
struct StallCause {
  std::string sentence; ///< Empty if no rank waited for another.
  /// Each wait is for any rank, or leads to a rank that gave up with an error. After a death, that is no
  /// fault of the protocol or the workload.
  bool may_follow_from_death = false;
  /// The live ranks: first those of the cause, and then the others by their distance from it.
  std::vector<core::Rank> order;
};

StallCause find_stall_cause(const RankResults& ranks);

} // namespace twinrail::runtime
