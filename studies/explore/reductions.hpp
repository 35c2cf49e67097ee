#pragma once

// Ways to make a scenario smaller, the boldest first. Nothing here runs anything.

#include <functional>

#include "scenarios/scenario.hpp"

namespace twinrail::studies {

using Reduction = std::function<void(scenarios::Scenario&)>;

std::vector<Reduction> fewer_faults(const scenarios::Scenario& scenario);
/// Fewer messages or ranks, or shorter messages. A script may be left with a receive that cannot complete.
std::vector<Reduction> less_work(const scenarios::Scenario& scenario);
/// Fewer credits, ring slots or buffers. A fault that leaks one of them then does as much harm as many did.
std::vector<Reduction> lower_capacities(const scenarios::Scenario& scenario);
/// Each puts one of the parameters or timings back to what it is in `original`.
std::vector<Reduction> nearer_to(const scenarios::Scenario& original, const scenarios::Scenario& scenario);

/// Replaces each frame fault with one `nth` fault for each frame that it hit, and drops those that never
/// fired. `result` must have the hits.
void pin_faults(scenarios::Scenario& scenario, const reports::Result& result);

} // namespace twinrail::studies
