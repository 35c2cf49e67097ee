#pragma once

#include "core/counters.hpp"
#include "core/observer.hpp"
#include "core/policies/policies.hpp"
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
  Environment(Rank own_rank, Rank rank_count, Parameters given, Policies chosen)
      : self(own_rank), ranks(rank_count), parameters(std::move(given)), pool(parameters),
        policies(std::move(chosen)) {}

  Rank self;
  Rank ranks;
  Parameters parameters;
  std::vector<LocalRail> rails;
  std::uint32_t least_eager_limit = UINT32_MAX; ///< Of the rails.
  FramePool pool;
  Policies policies;
  bool paces_credits = policies.congestion_control->paces_credits();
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

  void add_to(Fingerprint& fingerprint) const {
    fingerprint.add(eager_reserve, random_state, agenda);
    for (const LocalRail& rail : rails) {
      fingerprint.add(rail.rings_made);
      fingerprint.add_if_ahead(rail.busy_until);
    }
    // A user's policy may keep moments in its state, and compare them with the time.
    for (const PolicyGuard* guard : policies.guards) fingerprint.add(*guard, now.count());
  }

  void announce(RailEvent::Type type, Rank peer, RailIndex rail, Time trouble_began) const {
    if (observer != nullptr) observer->on_rail_event({type, peer, rail, now, trouble_began});
  }
};

} // namespace twinrail::core
