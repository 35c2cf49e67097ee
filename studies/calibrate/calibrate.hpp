#pragma once

// From measurements to a profile. All of these throw InputError.

#include "reports/calibration.hpp"
#include "runtime/launch/launch.hpp"
#include "scenarios/format/profile.hpp"

namespace twinrail::studies {

using Measurements = std::vector<reports::Measurement>;
/// Called with the number of steps done, and the total.
using StepListener = std::function<void(std::uint64_t done, std::uint64_t planned)>;

/// The output of osu_latency, osu_bw, osu_bibw or `run --sizes`, or of several of them.
Measurements parse_osu(std::string_view text, const std::string& origin);

/// OSU's tests between two ranks, on one rail of a scenario and under its protocol.
class Testbed {
public:
  Testbed(scenarios::Scenario scenario, std::size_t rail);

  const scenarios::RailSpec& rail() const { return scenario_.rails.front(); }

  struct Plan {
    std::vector<std::uint64_t> sizes; ///< By default the usual ones.
    unsigned rounds = 5;

    /// 8 B, and 32 B to 4 MiB doubling.
    static std::vector<std::uint64_t> usual_sizes();
  };
  /// On the scenario's backend: each test at each size in every round. Off the lead, it returns nothing.
  Measurements measure(const runtime::Launch& launch, Plan plan, const StepListener& on_step = {}) const;

  reports::Result simulate(const scenarios::Profile& profile, reports::OsuTest test,
                           std::uint64_t size) const;
  /// In the test's unit.
  double predict(const scenarios::Profile& profile, reports::OsuTest test, std::uint64_t size) const;

private:
  scenarios::Scenario scenario_;
};

/// Finds the costs with which the simulated protocol takes the times measured. `start` has the rest.
scenarios::Profile fit(const Testbed& testbed, const Measurements& measurements, scenarios::Profile start);

struct Calibrated {
  scenarios::Profile profile;
  reports::Calibration report;
};

/// Fits; and to show the error, also fits each half of the sizes and predicts the other, and predicts
/// `unseen`.
Calibrated calibrate(const Testbed& testbed, const Measurements& measurements, const Measurements& unseen,
                     const scenarios::Profile& start, unsigned jobs);

} // namespace twinrail::studies
