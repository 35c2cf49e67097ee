#pragma once

#include "reports/result.hpp"

namespace twinrail::reports {

/// What `twinrail explore` did and found.
struct Exploration {
  struct Sweep {
    std::uint64_t cases = 0; ///< Zero if it was left out.
    std::uint64_t runs = 0;
  };

  /// The smallest failing case.
  struct Failure {
    std::string scenario_json;
    /// How it differs from the scenario that was explored, in the form that --set takes.
    std::vector<std::string> settings;
    std::uint64_t messages = 0;
    Result result;
    bool crashed = false;
    std::vector<std::string> steps; ///< From an exhaustive search.
  };

  struct Exhaustive {
    bool complete = false; ///< It has seen every state within the bounds.
    std::uint64_t states = 0;
    std::uint64_t rank_states = 0;
    unsigned max_faults = 0;
    unsigned max_early_timeouts = 0;
    unsigned faults_reached = 0; ///< It has finished with any fewer.
    std::string stopped_by;      ///< If a limit has ended it.
  };

  /// Why a search that found nothing has not passed. It is empty if it has.
  std::string shortfall() const;
  bool passed() const { return !failure && shortfall().empty(); }

  std::string scenario;
  std::uint64_t seed = 0;
  /// Up to the first failure: the scenario as it stands, the seeded runs and both sweeps. Of an exhaustive
  /// search, the different ways in which it has seen the run complete.
  std::uint64_t runs = 0;
  std::uint64_t seeded_runs = 0;
  std::uint64_t frames = 0; ///< In the scenario as it stands.
  Sweep singles;
  Sweep pairs;
  std::uint64_t shrink_runs = 0;
  std::vector<std::string> unreached_counters;
  std::vector<std::string> unreached_states;
  std::optional<Failure> failure;
  std::optional<Exhaustive> exhaustive;
  std::vector<std::string> notes;
};

std::string to_json(const Exploration& exploration, int indent = -1);

} // namespace twinrail::reports
