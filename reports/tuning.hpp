#pragma once

#include "reports/statistics.hpp"
#include "reports/sweep.hpp"

namespace twinrail::reports {

/// What `twinrail tune` did and found.
struct Tuning {
  struct Tried {
    std::vector<std::string> values; ///< One for each axis.
    std::optional<double> mean;      ///< Nothing if a run has failed.
    std::uint64_t runs = 0;
  };

  /// Its figures are from seeds that the search has not seen.
  struct Winner {
    std::vector<std::string> values;
    std::string scenario_json;
    Estimate value;
    /// Over the baseline, seed by seed. It is positive where the winner is better.
    std::optional<Estimate> gain;
    /// For each axis, the value if that key alone is left as the scenario has it. Nothing if that fails.
    std::vector<std::optional<double>> without;
  };

  /// Winner and baseline in turns, on a real backend.
  struct Confirmation {
    std::string backend;
    std::vector<double> values;
    std::vector<double> baselines;
    std::string problem; ///< Why a run has failed.

    /// The rounds in which the winner was the better.
    std::size_t wins(bool more_is_better) const;
    /// If the two were equal, so many wins would come by chance less than one time in twenty.
    bool held(bool more_is_better) const;
  };

  std::string scenario;
  std::uint64_t seed = 0;
  std::string objective;
  bool maximizes = false;
  std::vector<SweepPlan::Axis> axes;
  double points = 0;

  std::uint64_t runs = 0; ///< Of the search alone.
  std::uint64_t fresh_seeds = 0;
  std::uint64_t explored_runs = 0;
  std::vector<Tried> tried;  ///< The best first.
  std::string first_problem; ///< Of the runs that failed.

  std::optional<Estimate> baseline;
  std::optional<Winner> winner;
  /// A sentence for each point that was better, and then failed on a fresh seed or in `explore`.
  std::vector<std::string> rejected;
  std::optional<Confirmation> confirmation;
  std::vector<std::string> notes;

  /// Whether the winner is better than the baseline by more than the seeds can explain.
  bool has_gain() const;
  std::vector<std::string> unmet() const;
  bool passed() const { return unmet().empty(); }
};

std::string summarize(const Tuning& tuning);
std::string to_json(const Tuning& tuning, int indent = -1);

} // namespace twinrail::reports
