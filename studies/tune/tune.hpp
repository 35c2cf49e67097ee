#pragma once

#include "reports/tuning.hpp"
#include "studies/sweep/grid.hpp"

namespace twinrail::studies {

struct TuneOptions {
  std::string objective = "elapsed_ns"; ///< A number of the result, by its dotted path.
  bool maximizes = false;
  /// Of the search. By default a tenth of the grid's points, within limits.
  std::optional<std::uint64_t> runs;
  std::optional<scenarios::Backend> confirm_on;
  unsigned jobs = 1;
  /// Called after each run, with how many are planned while that is known.
  std::function<void(std::uint64_t done, std::uint64_t planned)> on_progress;
};

inline constexpr std::uint64_t most_tuning_runs = 20'000;

/// Searches the grid in simulation. What it finds there depends only on the grid and on `runs`. Throws
/// InputError and Unavailable.
reports::Tuning tune(const Grid& grid, const TuneOptions& options);

} // namespace twinrail::studies
