#pragma once

#include "studies/exhaustive/path.hpp"
#include "studies/exhaustive/state_table.hpp"

namespace twinrail::studies::exhaustive {

/// Visits every state within the bounds, breadth first. It finishes each number of faults and early timeouts
/// before it allows another, so a counterexample has as few as any.
class Search {
public:
  /// Called now and then with the number of states so far. False stops the search.
  using Watcher = std::function<bool(std::uint64_t states)>;

  Search(World& world, const PathRunner& runner, Watcher watcher)
      : world_(world), runner_(runner), watcher_(std::move(watcher)) {}

  /// False if it has found a counterexample, or was stopped.
  bool run(unsigned max_faults, unsigned max_early_timeouts);

  const std::optional<Path>& counterexample() const { return counterexample_; }
  std::uint64_t states() const { return table_.size(); }
  std::uint64_t completions() const { return completions_; }
  /// Those of the last layer that was begun.
  unsigned faults() const { return faults_; }

private:
  using Index = StateTable::Index;

  /// A state, and how it was reached. It is visited again if it is reached with fewer early timeouts.
  struct Visit {
    Index state = 0;
    Index before = 0; ///< A visit.
    Move move;
  };
  /// The visits that have spent the same.
  struct Layer {
    Index begin = 0;
    Index end = 0;
  };

  bool take_moves(Index visit, Cost cost);
  bool reach(Index before, Move move, bool is_free);
  bool is_sound(Index visit, const State& state);
  bool can_all_complete(Layer layer);
  Path path_to(Index visit) const;

  World& world_;
  const PathRunner& runner_;
  Watcher watcher_;

  StateTable table_;
  std::deque<std::uint8_t> least_early_timeouts_; ///< By state.
  std::deque<Visit> visits_;
  /// The free moves of this layer, from a state to the next.
  std::vector<std::pair<Index, Index>> edges_;
  Index first_new_state_ = 0;
  unsigned faults_ = 0;
  std::uint8_t early_timeouts_ = 0;
  std::uint64_t completions_ = 0;
  std::uint64_t expansions_ = 0;
  std::optional<Path> counterexample_;

  // Kept only to reuse their memory.
  State from_;
  State to_;
  std::vector<Move> moves_;
};

} // namespace twinrail::studies::exhaustive
