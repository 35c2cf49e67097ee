#pragma once

// A scenario on its way to the agent and the MPI process of a real rank, with the plug-ins that they must
// load.

#include "scenarios/scenario.hpp"

namespace twinrail::runtime {

/// Throws InputError if it names something that only this program has registered.
std::string to_agent_text(const scenarios::Scenario& scenario);
/// Throws Unavailable if a plug-in cannot be loaded on this node.
scenarios::Scenario from_agent_text(std::string_view text, scenarios::Backend backend);

} // namespace twinrail::runtime
