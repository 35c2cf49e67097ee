#pragma once

// All of these throw InputError.

#include <functional>

#include "reports/sweep.hpp"
#include "scenarios/format/load.hpp"

namespace twinrail::studies {

/// Every `count`th run, from `index` on.
struct Shard {
  std::uint64_t index = 0;
  std::uint64_t count = 1;

  bool has(std::uint64_t run) const { return run % count == index; }
};

/// From I/N. Throws std::invalid_argument with the fix.
Shard parse_shard(std::string_view text);
/// This task's, if it is one of a Slurm job array.
std::optional<Shard> shard_from_slurm();

/// From KEY=LIST. Throws std::invalid_argument with the fix.
reports::SweepPlan::Axis parse_axis(std::string_view text);

class Sweep {
public:
  /// Tries each value once, so that a mistyped one is refused before anything runs.
  Sweep(std::filesystem::path file, scenarios::LoadOptions load, std::vector<reports::SweepPlan::Axis> axes,
        std::uint64_t seeds);

  const reports::SweepPlan& plan() const { return plan_; }
  /// At the first point that is valid.
  const scenarios::Scenario& sample() const { return *sample_; }

  /// Hands over each run's line as it ends. Throws Unavailable too.
  void run(std::span<const std::uint64_t> runs, unsigned jobs,
           const std::function<void(const std::string& line)>& take) const;

private:
  scenarios::Scenario load(std::vector<std::string> settings) const;
  void try_values();
  std::string run_one(std::uint64_t run) const;

  std::filesystem::path file_;
  scenarios::LoadOptions load_;
  reports::SweepPlan plan_;
  std::optional<scenarios::Scenario> sample_;
};

} // namespace twinrail::studies
