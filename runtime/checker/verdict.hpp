#pragma once

#include <functional>

#include "runtime/checker/rank_result.hpp"
#include "scenarios/scenario.hpp"

namespace twinrail::runtime {

struct Run {
  reports::Result result;
  /// A rank failed by itself, which is twinrail's fault and not the scenario's.
  bool crashed = false;
};

/// Called a few times a second with the number of messages delivered so far.
using ProgressListener = std::function<void(std::uint64_t delivered)>;

/// What a backend saw of a run.
struct RunRecord {
  struct Fabric {
    std::uint64_t packets_lost = 0;
    std::vector<reports::LinkUse> links;
  };

  RankResults ranks;
  std::optional<reports::Latency> latency;
  std::vector<reports::Latency> job_latencies;
  std::vector<Fabric> fabrics; ///< By rail, in a simulation.
  /// Set if the run was ended before every live rank had finished: when, from the common start.
  std::optional<core::Time> cut_short_at;
  std::string stall;
  /// A deadlock of pauses, or a link that goes on losing packets. It matters only if the run does not
  /// complete.
  std::vector<std::string> fabric_troubles;
  std::vector<std::size_t> link_faults_fired; ///< Their positions.
  bool ran_out_of_time = false;               ///< It was ended by its time limit, and might have gone on.
  std::vector<std::string> crashes;
  std::vector<std::string> violations;
  std::vector<std::string> notes;

  /// Takes a log for each job, or one if there are no jobs.
  void set_latency(std::span<const ExactLatency> logs);
};

std::string stall_sentence(core::Time stall_timeout);
std::string time_limit_sentence(core::Time time_limit);

/// Merges the ranks' results, makes the checks that take two ranks, and compares with the expectations.
reports::Result judge(const scenarios::Scenario& scenario, const RunRecord& record);

} // namespace twinrail::runtime
