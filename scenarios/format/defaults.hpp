#pragma once

// A saved scenario states every value. These tell which of the protocol's were only defaults, so that a
// change of those can be noticed later. A key is named as under "protocol": `ack_batch`, or
// `arguments.swift.gain`.

#include "scenarios/scenario.hpp"

namespace twinrail::scenarios {

/// Those that the user has not set, and that have today's default on every rail.
std::vector<std::string> keys_at_default(const Scenario& scenario);

/// What would give the keys today's defaults, in the form that --set takes. It is empty if they have them.
std::vector<std::string> settings_for_defaults(const Scenario& scenario, std::span<const std::string> keys);

} // namespace twinrail::scenarios
