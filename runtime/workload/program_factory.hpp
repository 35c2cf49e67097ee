#pragma once

#include "scenarios/scenario.hpp"
#include "scenarios/workloads/random_traffic.hpp"

namespace twinrail::runtime {

enum class RunPhase : std::uint8_t { warmup, timed };

/// Gives each rank its program, from what has been worked out once for all of them.
class ProgramFactory {
public:
  /// The scenario must outlive the factory, and the factory must outlive its programs. Throws InputError.
  explicit ProgramFactory(const scenarios::Scenario& given);

  /// Not for an application, which has a runner of its own.
  scenarios::Program program(RunPhase phase, core::Rank rank, scenarios::Clock& clock) const;
  /// Such as ", step 3 of its script,". Empty for a pattern.
  std::string place_of(core::Rank rank, const scenarios::Operation& operation) const;

  const scenarios::Scenario& scenario;
  const scenarios::Demand demand;

private:
  scenarios::Program without_stragglers(RunPhase phase, core::Rank rank, scenarios::Clock& clock) const;

  std::vector<scenarios::RandomTraffic> random_; ///< By stage.
  std::vector<double> flop_rates_;               ///< By rank.
};

} // namespace twinrail::runtime
