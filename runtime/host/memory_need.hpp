#pragma once

#include "scenarios/scenario.hpp"

namespace twinrail::runtime {

/// Throws InputError if so many of the scenario's ranks cannot fit in this machine's memory, or under its
/// limit on address space. It counts only what is sure to be needed, so a run that passes may still run out.
void require_enough_memory(const scenarios::Scenario& scenario, core::Rank ranks_here);

double physical_memory();
/// Less than a simulation of the scenario will take.
double least_memory_to_simulate(const scenarios::Scenario& scenario);

} // namespace twinrail::runtime
