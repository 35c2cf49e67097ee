#pragma once

// All of these throw InputError and Unavailable.

#include "reports/comparison.hpp"
#include "studies/calibrate/calibrate.hpp"
#include "scenarios/format/load.hpp"

namespace twinrail::scenarios {

struct CompareOptions {
  /// A folder that `run --out` has filled on a real backend, in place of real runs here.
  std::optional<std::filesystem::path> against;
  /// Each is FILE, for the rails of its kind, or RAIL=FILE.
  std::vector<std::string> profiles;
  std::optional<double> tolerance_percent;
  unsigned runs = 5;
  StepListener on_step;
};

struct Compared {
  reports::Comparison comparison;
  Scenario simulated; ///< With the costs that it was given.
};

/// Off the lead, it returns nothing.
std::optional<Compared> compare(const std::filesystem::path& file, LoadOptions load,
                                const CompareOptions& options, const Launch& launch);

} // namespace twinrail::scenarios
