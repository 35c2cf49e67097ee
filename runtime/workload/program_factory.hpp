#pragma once

#include "runtime/session/rank_context.hpp"
#include "scenarios/scenario.hpp"
#include "scenarios/workloads/random_traffic.hpp"

namespace twinrail::scenarios {

enum class Stage : std::uint8_t { warmup, timed };

/// Gives each rank its program, from what has been worked out once for all of them.
class Cast {
public:
  /// The scenario must outlive it, and it its programs. Throws InputError.
  explicit Cast(const Scenario& given);

  Program program(Stage stage, Performer& performer) const;
  /// Such as ", step 3 of its script,". Empty for a pattern.
  std::string place_of(core::Rank rank, const Operation& operation) const;

  const Scenario& scenario;
  const Demand demand;

private:
  Program undisturbed(Stage stage, Performer& performer) const;
  std::vector<const Straggler*> stragglers_at(core::Rank rank) const;

  std::vector<RandomTraffic> random_; ///< By stage.
  std::vector<double> flop_rates_;    ///< By rank.
};

} // namespace twinrail::scenarios
