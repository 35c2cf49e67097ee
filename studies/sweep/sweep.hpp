#pragma once

// All of these throw InputError.

#include <functional>

#include "studies/sweep/grid.hpp"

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

class Sweep {
public:
  Sweep(std::filesystem::path file, scenarios::LoadOptions load, std::vector<Axis> axes, std::uint64_t seeds);

  const reports::SweepPlan& plan() const { return plan_; }
  /// At the first point that is valid.
  const scenarios::Scenario& sample() const { return grid_.sample(); }

  /// Hands over each run's line as it ends. Throws Unavailable too.
  void run(std::span<const std::uint64_t> runs, unsigned jobs,
           const std::function<void(const std::string& line)>& take) const;

private:
  std::string run_one(std::uint64_t run) const;

  reports::SweepPlan plan_;
  Grid grid_;
};

} // namespace twinrail::studies
