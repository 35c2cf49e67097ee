#pragma once

#include "reports/timeline/history.hpp"

namespace twinrail::reports::timeline {

/// Trace-event JSON. Each rank is a process, with a track for its calls, one for each rail, and counters.
std::string to_perfetto(const History& history, Span window);

} // namespace twinrail::reports::timeline
