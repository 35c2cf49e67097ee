#pragma once

#include <filesystem>

#include "reports/timeline/history.hpp"
#include "scenarios/replay/stored_trace.hpp"

namespace twinrail::scenarios {

/// What a trace file says of its run.
struct Hindsight {
  /// Some 200 bytes each, while it is analysed.
  static constexpr std::size_t most_frames = 4'000'000;

  reports::timeline::History history;
  reports::Result result; ///< Blank if the trace has no ending.
  std::string why_cut_short;
};

/// Throws BadTrace.
Hindsight look_back(const StoredTrace& stored, reports::timeline::Span window,
                    std::size_t most_frames = Hindsight::most_frames);
/// Throws InputError.
Hindsight look_back(const std::filesystem::path& trace, reports::timeline::Span window,
                    std::size_t most_frames = Hindsight::most_frames);

} // namespace twinrail::scenarios
