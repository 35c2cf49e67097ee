#include "studies/exhaustive/search.hpp"

namespace twinrail::studies::exhaustive {

bool Search::run(unsigned max_faults, unsigned max_early_timeouts) {
  visits_.push_back({table_.find_or_add(world_.start())});
  least_early_timeouts_.push_back(0);
  const auto take_all = [this](Layer layer, Cost cost) {
    for (Index visit = layer.begin; visit < layer.end; ++visit) {
      if (!take_moves(visit, cost)) return false;
    }
    return true;
  };

  // By early timeouts. Each is replaced by the layer with one fault more.
  std::vector<Layer> layers(max_early_timeouts + 1);
  Index begin = 0;
  for (unsigned faults = 0; faults <= max_faults; ++faults) {
    faults_ = faults;
    for (early_timeouts_ = 0; early_timeouts_ <= max_early_timeouts; ++early_timeouts_) {
      Layer& layer = layers[early_timeouts_];
      if (!take_all(layer, Cost::fault)) return false;
      if (early_timeouts_ > 0 && !take_all(layers[early_timeouts_ - 1], Cost::early_timeout)) return false;
      for (Index visit = begin; visit < visits_.size(); ++visit) {
        if (!take_moves(visit, Cost::nothing)) return false;
      }
      layer = {begin, static_cast<Index>(visits_.size())};
      if (!can_all_complete(layer)) return false;
      begin = layer.end;
      first_new_state_ = table_.size();
    }
  }
  return true;
}

bool Search::take_moves(Index visit, Cost cost) {
  constexpr std::uint64_t between_looks = 1024;
  if (++expansions_ % between_looks == 0 && !watcher_(table_.size())) return false;
  table_.get(visits_[visit].state, from_);
  world_.list_moves(from_, cost, moves_);
  if (cost == Cost::nothing && moves_.empty() && !world_.is_complete(from_)) {
    counterexample_.emplace(path_to(visit)).is_stuck = true;
    return false;
  }
  return std::ranges::all_of(moves_, [&](Move move) { return reach(visit, move, cost == Cost::nothing); });
}

bool Search::reach(Index before, Move move, bool is_free) {
  try {
    world_.apply(to_ = from_, move);
  } catch (const FatalTurn&) {
    counterexample_.emplace(path_to(before)).moves.push_back(move);
    return false;
  }
  const Index state = table_.find_or_add(to_);
  if (const Index from = visits_[before].state; is_free && from >= first_new_state_)
    edges_.emplace_back(state, from);

  const bool is_new = state == least_early_timeouts_.size();
  if (is_new) least_early_timeouts_.push_back(UINT8_MAX);
  // All earlier visits had no more faults than this one.
  if (least_early_timeouts_[state] <= early_timeouts_) return true;
  least_early_timeouts_[state] = early_timeouts_;
  visits_.push_back({state, before, move});
  return !is_new || is_sound(static_cast<Index>(visits_.size() - 1), to_);
}

bool Search::is_sound(Index visit, const State& state) {
  const bool is_complete = world_.is_complete(state);
  completions_ += is_complete ? 1 : 0;
  // The checks that take two ranks need their whole results, and so a run of the path.
  if (!world_.has_failed_rank(state) && !world_.overrun(state) &&
      (!is_complete || runner_.run(path_to(visit)).passed))
    return true;
  counterexample_ = path_to(visit);
  return false;
}

/// Works backwards from the states that are complete, or belong to an earlier layer and so can complete. Any
/// that is left over is in a cycle with no way out.
bool Search::can_all_complete(Layer layer) {
  std::ranges::sort(edges_);
  std::vector<bool> can_complete(table_.size() - first_new_state_);
  std::vector<Index> newly_known;
  const auto note = [&](Index state) {
    if (can_complete[state - first_new_state_]) return;
    can_complete[state - first_new_state_] = true;
    newly_known.push_back(state);
  };
  for (const auto& [to, from] : edges_) {
    if (to < first_new_state_) note(from);
  }
  for (Index state = first_new_state_; state < table_.size(); ++state) {
    table_.get(state, from_);
    if (world_.is_complete(from_)) note(state);
  }
  while (!newly_known.empty()) {
    const Index state = newly_known.back();
    newly_known.pop_back();
    for (auto edge = std::ranges::lower_bound(edges_, std::pair<Index, Index>(state, 0));
         edge != edges_.end() && edge->first == state; ++edge)
      note(edge->second);
  }
  edges_.clear();

  for (Index visit = layer.begin; visit < layer.end; ++visit) {
    const Index state = visits_[visit].state;
    if (state < first_new_state_ || can_complete[state - first_new_state_]) continue;
    counterexample_.emplace(path_to(visit)).is_stuck = true;
    return false;
  }
  return true;
}

Path Search::path_to(Index visit) const {
  Path path;
  for (; visit != 0; visit = visits_[visit].before) path.moves.push_back(visits_[visit].move);
  std::ranges::reverse(path.moves);
  return path;
}

} // namespace twinrail::studies::exhaustive
