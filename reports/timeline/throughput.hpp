#pragma once

#include "reports/timeline/history.hpp"
#include "reports/timeline/steps.hpp"

namespace twinrail::reports::timeline {

/// The payload that arrived on a rail in each step.
///
/// A trace says when a frame was sent and when its last byte arrived, but not how its bytes were spread
/// between the two. Of all rates that fit those times, this is the most even. Its peak is therefore no higher
/// than the true one, and so never more than the links can carry.
std::vector<double> bytes_by_step(const History& history, std::size_t rail, const Steps& steps);

} // namespace twinrail::reports::timeline
