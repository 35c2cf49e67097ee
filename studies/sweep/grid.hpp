#pragma once

#include "reports/sweep.hpp"
#include "scenarios/format/load.hpp"

namespace twinrail::studies {

using Axis = reports::SweepPlan::Axis;

/// From KEY=LIST. Throws std::invalid_argument with the fix.
Axis parse_axis(std::string_view text);
/// Its values as numbers in the one unit that fits most of them.
reports::AxisNumbers numbers_of(const Axis& axis);

/// A scenario, and lists of values for some of its keys. Its methods throw InputError.
class Grid {
public:
  /// Tries each value once, so that a mistyped one is refused before anything runs.
  Grid(std::filesystem::path file, scenarios::LoadOptions load, std::vector<Axis> axes);

  const std::vector<Axis>& axes() const { return axes_; }
  /// At the first point that is valid.
  const scenarios::Scenario& sample() const { return *sample_; }
  /// Of what the scenario, its files and its plug-ins hold.
  std::uint64_t fingerprint() const { return fingerprint_; }

  scenarios::Scenario load(std::vector<std::string> settings,
                           std::optional<scenarios::Backend> backend = {}) const;

private:
  void try_values();

  std::filesystem::path file_;
  scenarios::LoadOptions load_;
  std::vector<Axis> axes_;
  std::optional<scenarios::Scenario> sample_;
  std::uint64_t fingerprint_ = 0;
};

} // namespace twinrail::studies
