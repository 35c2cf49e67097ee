#pragma once

#include "core/counters.hpp"
#include "core/observer.hpp"
#include "core/resources/agenda.hpp"
#include "core/resources/frame_pool.hpp"
#include "core/states.hpp"

namespace twinrail::core {

/// A rail as an endpoint is given it.
struct RailBinding {
  Rail* device = nullptr;
  RailParameters parameters;
  /// Of the working rails to a peer, only the highest carry traffic.
  std::uint32_t exclusivity = 0;
};

/// A rail, and what all the peers on it share.
struct LocalRail : RailBinding {
  RailIndex index = 0;
  std::uint32_t rings_made = 0;
  RailCounters counters;
};

/// What the parts of one endpoint share.
struct Environment {
  Environment(Rank own_rank, Rank rank_count, Parameters given)
      : self(own_rank), ranks(rank_count), parameters(std::move(given)), pool(parameters) {}

  Rank self;
  Rank ranks;
  Parameters parameters;
  std::vector<LocalRail> rails;
  std::uint32_t least_eager_limit = UINT32_MAX; ///< Of the rails.
  FramePool pool;
  Agenda agenda;
  Counters counters;
  Observer* observer = nullptr;
  ChecksumHook* checksum_hook = nullptr;
  States reached = 0;
  Time now{};

  void reach(State state) { reached |= States{1} << static_cast<unsigned>(state); }

  /// Gives the hook the last word, and counts a checksum that fails.
  bool checksum_holds(ChecksumHook::Part part, bool is_right) {
    const bool holds = checksum_hook != nullptr ? checksum_hook->holds(part, is_right) : is_right;
    if (!holds) ++counters.checksum_errors;
    return holds;
  }

  void announce(RailEvent::Type type, Rank peer, RailIndex rail, Time trouble_began) const {
    if (observer != nullptr) observer->on_rail_event({type, peer, rail, now, trouble_began});
  }
};

} // namespace twinrail::core
