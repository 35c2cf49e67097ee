#pragma once

#include "reports/timeline/breakdown.hpp"

namespace twinrail::reports::timeline {

/// The key of the scenario to change, so that messages lose less than `total_ns` to this cause. Empty if no
/// key would help.
std::string bottleneck_of(Cause cause, double total_ns, const History& history, const Result& result);

} // namespace twinrail::reports::timeline
