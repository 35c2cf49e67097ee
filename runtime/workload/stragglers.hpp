#pragma once

#include "models/engine/random.hpp"
#include "scenarios/scenario.hpp"

namespace twinrail::runtime {

/// The scenario's stragglers at one rank.
class Stragglers {
public:
  Stragglers(const scenarios::Scenario& scenario, core::Rank rank)
      : random_(scenario.seed, "stragglers", static_cast<std::uint64_t>(rank)) {
    for (const scenarios::Straggler& straggler : scenario.stragglers) {
      if (straggler.rank.value_or(rank) == rank) own_.push_back(&straggler);
    }
  }

  bool empty() const { return own_.empty(); }

  /// How long the rank's next computation really takes.
  core::Time stretch(core::Time duration) {
    if (empty()) return duration;
    double seconds = core::to_seconds(duration);
    for (const scenarios::Straggler* straggler : own_) {
      if (random_.chance(straggler->probability))
        seconds = seconds * straggler->slowdown + core::to_seconds(straggler->delay);
    }
    return core::from_seconds(seconds);
  }

private:
  std::vector<const scenarios::Straggler*> own_;
  models::Random random_;
};

} // namespace twinrail::runtime
