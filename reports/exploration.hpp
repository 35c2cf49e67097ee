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
  };

  std::string scenario;
  std::uint64_t seed = 0;
  /// Up to the first failure: the scenario as it stands, the seeded runs and both sweeps.
  std::uint64_t runs = 0;
  std::uint64_t seeded_runs = 0;
  std::uint64_t frames = 0; ///< In the scenario as it stands.
  Sweep singles;
  Sweep pairs;
  std::uint64_t shrink_runs = 0;
  std::vector<std::string> unreached_counters;
  std::vector<std::string> unreached_states;
  std::optional<Failure> failure;
};

std::string to_json(const Exploration& exploration, int indent = -1);

} // namespace twinrail::reports
