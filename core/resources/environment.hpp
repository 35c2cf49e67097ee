#pragma once

#include "core/resources/agenda.hpp"
#include "core/counters.hpp"
#include "core/resources/frame_pool.hpp"
#include "core/observer.hpp"
#include "core/states.hpp"

namespace twinrail::core {

/// A rail as an endpoint is given it.
struct RailBinding {
  Rail* rail = nullptr;
  RailParameters parameters;
  /// Of the working rails to a peer, only the highest carry traffic.
  std::uint32_t exclusivity = 0;
};

/// A rail, and what all the peers on it share.
struct Port : RailBinding {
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
  std::vector<Port> ports;
  std::uint32_t least_eager_limit = UINT32_MAX; ///< Of the ports.
  FramePool pool;
  Agenda agenda;
  Counters counters;
  Observer* observer = nullptr;
  SumJudge* sum_judge = nullptr;
  States reached = 0;
  Time now{};

  void reach(State state) { reached |= States{1} << static_cast<unsigned>(state); }

  /// Counts the error if it does not.
  bool sum_holds(SumJudge::Part part, bool is_right) {
    const bool holds = sum_judge != nullptr ? sum_judge->holds(part, is_right) : is_right;
    if (!holds) ++counters.checksum_errors;
    return holds;
  }

  void announce(RailEvent::Type type, Rank peer, RailIndex rail, Time trouble_began) const {
    if (observer != nullptr) observer->on_rail_event({type, peer, rail, now, trouble_began});
  }

  /// Takes one key for each rail. After a resend or a failure, a transfer may still be in the network.
  [[gnu::noinline]] void withdraw(std::span<const Key> keys, bool went_smoothly) const {
    for (const Port& port : ports) {
      if (const Key key = keys[port.index]; key != 0)
        went_smoothly ? port.rail->release(key) : port.rail->revoke(key);
    }
  }
};

} // namespace twinrail::core
