#pragma once

#include <algorithm>
#include <map>

#include "core/types.hpp"

namespace twinrail::models {

/// The times for which faults have slowed something down. Where they overlap, the worst one counts.
class SlowSpells {
public:
  void add(core::Time now, core::Time until, double factor) {
    spells_.erase(spells_.begin(), spells_.upper_bound(now));
    std::erase_if(spells_, [&](const auto& spell) { return spell.first <= until && spell.second <= factor; });
    // What is left has falling factors, so the first spell that has not ended is the worst.
    const auto longer = spells_.lower_bound(until);
    if (longer == spells_.end() || longer->second < factor) spells_.emplace(until, factor);
  }

  /// What the bandwidth is divided by.
  double factor(core::Time now) const {
    const auto spell = spells_.upper_bound(now);
    return spell != spells_.end() ? spell->second : 1;
  }

  core::Time next_change(core::Time now) const {
    const auto spell = spells_.upper_bound(now);
    return spell != spells_.end() ? spell->first : core::never;
  }

  /// How long a transfer takes that starts then. It speeds up when a spell ends.
  core::Time stretch(core::Time start, core::Time at_full_speed) const {
    double work = core::to_seconds(at_full_speed);
    double taken = 0;
    for (auto spell = spells_.upper_bound(start); spell != spells_.end() && work > 0; ++spell) {
      const double done = std::min(work, (core::to_seconds(spell->first - start) - taken) / spell->second);
      taken += done * spell->second;
      work -= done;
    }
    return core::from_seconds(taken + work);
  }

private:
  std::map<core::Time, double> spells_; ///< Their factors, by when they end.
};

} // namespace twinrail::models
