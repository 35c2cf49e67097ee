#pragma once

// All of these throw InputError and Unavailable.

#include "reports/comparison.hpp"
#include "scenarios/format/load.hpp"
#include "studies/calibrate/calibrate.hpp"

namespace twinrail::studies {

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
  scenarios::Scenario simulated; ///< With the costs that it was given.
};

/// Off the lead, it returns nothing.
std::optional<Compared> compare(const std::filesystem::path& file, scenarios::LoadOptions load,
                                const CompareOptions& options, const runtime::Launch& launch);

} // namespace twinrail::studies
