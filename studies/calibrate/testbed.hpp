#pragma once

#include "runtime/launch/launch.hpp"
#include "scenarios/format/profile.hpp"
#include "studies/calibrate/measurements.hpp"

namespace twinrail::studies {

/// Called with the number of steps done, and the total.
using StepListener = std::function<void(std::uint64_t done, std::uint64_t planned)>;

/// OSU's tests between two ranks, on one rail of a scenario and under its protocol.
class Testbed {
public:
  Testbed(scenarios::Scenario scenario, std::size_t rail);

  const scenarios::RailSpec& rail() const { return scenario_.rails.front(); }
  core::RailParameters limits_under(const scenarios::Profile& profile) const;

  struct Plan {
    std::vector<std::uint64_t> sizes; ///< By default the usual ones.
    unsigned rounds = 5;
    /// Also runs the variants that this kind of rail can show.
    bool has_variants = true;

    /// 8 B, and 32 B to 4 MiB doubling.
    static std::vector<std::uint64_t> usual_sizes();
  };
  /// On the scenario's backend: each test at each size in every round. Off the lead, it returns nothing.
  Measurements measure(const runtime::Launch& launch, Plan plan, const StepListener& on_step = {}) const;

  // These take no notice of the measurement's value.
  reports::Result simulate(const scenarios::Profile& profile, const reports::Measurement& run) const;
  /// In the test's unit.
  double predict(const scenarios::Profile& profile, const reports::Measurement& run) const;

  /// The logarithm of the simulated time over the measured one.
  double error_in(const scenarios::Profile& profile, const reports::Measurement& measured) const;

private:
  bool can_switch_reliability() const;
  Measurements runs_of(const Plan& plan) const;
  scenarios::Scenario scenario_for(reports::Variant variant) const;

  scenarios::Scenario scenario_;
};

} // namespace twinrail::studies
