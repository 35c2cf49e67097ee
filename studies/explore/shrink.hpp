#pragma once

#include "studies/pool/simulation_pool.hpp"

namespace twinrail::studies {

/// The smallest scenario found that ends as `failure` does, by the same outcome. `original` is the one that
/// it is a variation of. `on_run` is called after each simulation.
Trial shrink(Trial failure, const scenarios::Scenario& original, const SimulationPool& pool,
             const std::function<void()>& on_run);

} // namespace twinrail::studies
