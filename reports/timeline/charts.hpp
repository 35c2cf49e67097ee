#pragma once

// A history, reduced to what the report's page draws. Times are in nanoseconds.

#include "reports/json.hpp"
#include "reports/timeline/slowdown.hpp"

namespace twinrail::reports::timeline {

inline double in_nanoseconds(Time time) { return static_cast<double>(time.count()) / 1000; }

/// A fault of a link is no rank's.
inline Json rank_or_null(const History& history, const Mark& mark) {
  return history.is_fault_of(RunSetup::Fault::Target::links, mark) ? Json() : Json(mark.rank);
}

// The sizes of these three do not grow with the run.

/// Throughput, losses, events and gauges.
Json charts_over_time(const History& history, Span span);
/// Latencies, slowdowns, the matrix, and figures by rank.
Json message_charts_of(const History& history, const Slowdowns& slowdowns);
/// A link's busy time is shown as a share of the time until `traffic_ends`.
Json link_charts_of(const History& history, const Result& result, Span span, Time traffic_ends);

/// All frames if there are at most so many. If not, the first, those around the gravest event, and those of
/// the slowest messages.
Json diagram_of(const History& history, const Breakdown& breakdown, const Result& result,
                std::size_t most_frames);

} // namespace twinrail::reports::timeline
