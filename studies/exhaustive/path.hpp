#pragma once

#include "runtime/checker/verdict.hpp"
#include "studies/exhaustive/world.hpp"

namespace twinrail::studies::exhaustive {

/// Moves from the start, and what the search has seen wrong at their end.
struct Path {
  std::vector<Move> moves;
  bool is_stuck = false; ///< Nothing that can follow completes.
};

/// Follows paths from the start, with ranks of their own.
class PathRunner {
public:
  PathRunner(const runtime::ProgramFactory& programs, Automata& automata, World& world)
      : programs_(programs), automata_(automata), world_(world) {}

  /// Judges the run as any other is judged.
  reports::Result run(const Path& path, runtime::TraceStream* trace = nullptr) const;
  /// A sentence for each move.
  std::vector<std::string> describe(const Path& path) const;

private:
  const runtime::ProgramFactory& programs_;
  Automata& automata_;
  World& world_;
};

} // namespace twinrail::studies::exhaustive
