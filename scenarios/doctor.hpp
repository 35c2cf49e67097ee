#pragma once

#include "reports/checkup.hpp"
#include "scenarios/scenario.hpp"

namespace twinrail::scenarios {

/// Finds out whether a backend works here by running on it. `settings` are as for --set, on a rail named
/// "net".
reports::Checkup check_up(Backend backend, const std::vector<std::string>& settings);

} // namespace twinrail::scenarios
