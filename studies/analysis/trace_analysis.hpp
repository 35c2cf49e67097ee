#pragma once

#include <filesystem>

#include "reports/timeline/slowdown.hpp"
#include "runtime/recording/stored_trace.hpp"

namespace twinrail::studies {

/// What a trace file says of its run.
struct TraceAnalysis {
  /// Some 200 bytes each, while it is analysed.
  static constexpr std::size_t most_frames = 4'000'000;

  reports::timeline::History history;
  reports::Result result; ///< Blank if the trace has no ending.
  std::string why_cut_short;
  /// Empty for a real run, whose idle network is unknown.
  reports::timeline::IdleNetwork idle_network;
  bool lacks_past = false; ///< What began before the window is unknown.
};

/// Throws BadTrace.
TraceAnalysis analyse_trace(const runtime::StoredTrace& stored, reports::timeline::Span window,
                            std::size_t most_frames = TraceAnalysis::most_frames);
/// Throws InputError.
TraceAnalysis analyse_trace(const std::filesystem::path& trace, reports::timeline::Span window,
                            std::size_t most_frames = TraceAnalysis::most_frames);

/// Also reads what began before the window and is still under way in it, unless that is too much. Throws
/// InputError.
TraceAnalysis analyse_window(const std::filesystem::path& trace, reports::timeline::Span window);
/// Throws InputError if the window begins after the end.
void require_within_run(reports::timeline::Span window, const TraceAnalysis& seen,
                        const std::filesystem::path& trace);

} // namespace twinrail::studies
