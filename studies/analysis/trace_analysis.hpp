#pragma once

#include <filesystem>

#include "reports/timeline/history.hpp"
#include "runtime/recording/stored_trace.hpp"

namespace twinrail::scenarios {

/// What a trace file says of its run.
struct Hindsight {
  /// Some 200 bytes each, while it is analysed.
  static constexpr std::size_t most_frames = 4'000'000;

  reports::timeline::History history;
  reports::Result result; ///< Blank if the trace has no ending.
  std::string why_cut_short;
  bool lacks_past = false; ///< What began before the window is unknown.
};

/// Throws BadTrace.
Hindsight look_back(const StoredTrace& stored, reports::timeline::Span window,
                    std::size_t most_frames = Hindsight::most_frames);
/// Throws InputError.
Hindsight look_back(const std::filesystem::path& trace, reports::timeline::Span window,
                    std::size_t most_frames = Hindsight::most_frames);

/// With what came before the window and is still under way in it, unless that is too much. Throws InputError.
Hindsight look_around(const std::filesystem::path& trace, reports::timeline::Span window);
/// Throws InputError if the window begins after the end.
void require_within_run(reports::timeline::Span window, const Hindsight& seen,
                        const std::filesystem::path& trace);

} // namespace twinrail::scenarios
