#pragma once

#include "runtime/checker/rank_result.hpp"
#include "scenarios/scenario.hpp"

namespace twinrail::scenarios {

/// What a backend saw of a run.
struct RunRecord {
  struct Fabric {
    std::uint64_t packets_lost = 0;
    std::vector<reports::LinkUse> links;
  };

  std::vector<RankReport> ranks;
  std::optional<reports::Latency> latency;
  std::vector<Fabric> fabrics; ///< By rail, in a simulation.
  /// Set if the run was ended before every live rank had finished: when, from the common start.
  std::optional<core::Time> cut_short_at;
  std::string stall;
  std::vector<std::string> crashes;
  std::vector<std::string> violations;
};

std::string stall_sentence(core::Time stall_timeout);
std::string time_limit_sentence(core::Time time_limit);

/// Merges the ranks' reports, makes the checks that take two ranks, and compares with the expectations.
reports::Result judge(const Scenario& scenario, const RunRecord& record);

} // namespace twinrail::scenarios
