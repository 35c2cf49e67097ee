#pragma once

#include "core/counters.hpp"
#include "core/observer.hpp"
#include "core/policies/ack_policy.hpp"
#include "core/policies/congestion_control.hpp"
#include "core/policies/retransmit_timer.hpp"
#include "core/resources/credit_turns.hpp"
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
  /// When the frames that it has been given would have left. Only those that had a choice of rails are
  /// counted.
  Time busy_until{};
  CreditTurns credit_turns;
};

/// What the parts of one endpoint share.
struct Environment {
  Environment(Rank own_rank, Rank rank_count, Parameters given)
      : self(own_rank), ranks(rank_count), parameters(std::move(given)), pool(parameters),
        congestion_control(make_congestion_control(parameters.congestion_control)) {}

  Rank self;
  Rank ranks;
  Parameters parameters;
  std::vector<LocalRail> rails;
  std::uint32_t least_eager_limit = UINT32_MAX; ///< Of the rails.
  FramePool pool;
  std::unique_ptr<CongestionControl> congestion_control;
  bool paces_credits = congestion_control->paces_credits();
  std::unique_ptr<RetransmitTimer> retransmit_timer = make_default_retransmit_timer();
  std::unique_ptr<AckPolicy> ack_policy = make_default_ack_policy();
  bool plans_stripes = false;      ///< For the default scheduler.
  std::uint64_t eager_reserve = 0; ///< The part of `unexpected_limit` that no peer has been given yet.
  std::uint64_t random_state = 0;
  Agenda agenda;
  Counters counters;
  Observer* observer = nullptr;
  ChecksumHook* checksum_hook = nullptr;
  States reached = 0;
  Time now{};

  /// In [0, 1), from the seed.
  double random_fraction() {
    return static_cast<double>(mix(random_state += 0x9e3779b97f4a7c15U) >> 11U) * 0x1p-53;
  }

  void reach(State state) { reached |= States{1} << static_cast<unsigned>(state); }

  /// Gives the hook the last word, and counts a checksum that fails.
  bool checksum_holds(ChecksumHook::Part part, bool is_right) {
    const bool holds = checksum_hook != nullptr ? checksum_hook->holds(part, is_right) : is_right;
    if (!holds) [[unlikely]]
      ++counters.checksum_errors;
    return holds;
  }

  void announce(RailEvent::Type type, Rank peer, RailIndex rail, Time trouble_began) const {
    if (observer != nullptr) observer->on_rail_event({type, peer, rail, now, trouble_began});
  }
};

} // namespace twinrail::core
