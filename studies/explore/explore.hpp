#pragma once

#include <functional>

#include "reports/exploration.hpp"
#include "scenarios/scenario.hpp"

namespace twinrail::studies {

struct ExploreOptions {
  /// With neither limit: `default_seeded_runs`, and all of a short scenario's single and double faults.
  std::optional<std::uint64_t> runs;
  std::optional<std::chrono::duration<double>> time;
  unsigned jobs = 1;
  bool shrinks = true;
  /// Where to record the smallest failing case.
  std::optional<std::filesystem::path> trace_file;
  /// Called after each run, shrinking included, with the runs so far and how many are planned (0 if unknown).
  std::function<void(std::uint64_t done, std::uint64_t planned)> on_progress;
};

inline constexpr std::uint64_t default_seeded_runs = 2000;
/// Each run of an MPI program starts a launcher and its processes, and takes a hundred times as long.
inline constexpr std::uint64_t default_runs_of_program = 200;

/// Simulates variations of the scenario until one fails, and shrinks that one. Unless a time limit ends it,
/// what it finds depends only on the scenario and `runs`. Throws InputError.
reports::Exploration explore(const scenarios::Scenario& scenario, const ExploreOptions& options);

} // namespace twinrail::studies
