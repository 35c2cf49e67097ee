#pragma once

// A history, reduced to what the report's page draws. Times are in nanoseconds.

#include "reports/json.hpp"
#include "reports/timeline/breakdown.hpp"

namespace twinrail::reports::timeline {

inline double in_nanoseconds(Time time) { return static_cast<double>(time.count()) / 1000; }

/// The series over `span`, the latencies, the matrix and the busiest links. Its size does not grow with the
/// run.
Json charts_of(const History& history, const Result& result, Span span);

/// All frames if there are at most so many. If not, the first, those around the first trouble, and those of
/// the slowest messages.
Json diagram_of(const History& history, const Breakdown& breakdown, const Result& result,
                std::size_t most_frames);

} // namespace twinrail::reports::timeline
