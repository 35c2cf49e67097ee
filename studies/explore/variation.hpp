#pragma once

#include "scenarios/scenario.hpp"

namespace twinrail::studies {

/// The scenario without what depends on timing: bounds, steps' expectations, time limits, and the demand
/// that its faults fire. Its outcome and the invariants are then all that is judged. A large one
/// also loses its bytes.
scenarios::Scenario explorable(scenarios::Scenario scenario);

/// The scenario with the seed's own limits, timing and faults, all of which end. `baseline` is its result
/// as it stands, which gives the scale.
scenarios::Scenario vary(scenarios::Scenario scenario, const reports::Result& baseline, std::uint64_t seed);

/// Makes an application's answers in this run what the scenario expects, unless timing may change them.
void hold_to_answers(scenarios::Scenario& scenario, const reports::Result& baseline);

} // namespace twinrail::studies
