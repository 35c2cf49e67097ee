#pragma once

#include "reports/timeline/slowdown.hpp"
#include "scenarios/scenario.hpp"

namespace twinrail::studies {

/// Times messages by simulating them one after another on the scenario's rails, with no fault, loss or limit
/// on queues. It takes the default scheduler and no congestion control, so that all policies have one
/// baseline.
reports::timeline::IdleNetwork idle_network_of(const scenarios::Scenario& scenario);

} // namespace twinrail::studies
