#pragma once

#include <functional>
#include <map>
#include <span>
#include <tuple>
#include <vector>

#include "core/rail.hpp"
#include "models/engine/random.hpp"
#include "models/faults/fault.hpp"
#include "models/network/slow_spells.hpp"

namespace twinrail::models {

/// What is to happen to one received frame.
struct FrameFate {
  bool dropped = false; ///< By the receiving host, which knows.
  bool lost = false;    ///< On the wire.
  std::uint32_t copies = 1;
  core::Time delay{};
  std::optional<FramePart> corrupted;
  std::uint64_t dice = 0; ///< Chooses the bit to flip.
};

/// What the faults have made of one of the rank's rails.
struct RailCondition {
  core::Time down_until{};
  core::Time stalled_until{};
  bool failure_to_report = false;
  SlowSpells slow_spells; ///< Only on a real backend.
};

/// Decides when one rank's faults fire. Its FaultyRails carry them out, and its driver kills or pauses it.
class FaultInjector {
public:
  struct Tally {
    std::size_t fault = 0; ///< Its position in the list.
    std::uint64_t fired = 0;
    /// The first frames that it hit, counted as `nth` counts them.
    std::vector<std::uint64_t> hits;
    /// Of its first firings, from the common start.
    std::vector<core::Time> times;
  };
  static constexpr std::size_t most_hits_kept = 256;
  static constexpr std::size_t most_times_kept = 32;

  /// The faults must outlive it.
  FaultInjector(std::span<const Fault> faults, core::Rank rank, std::size_t rails, std::uint64_t seed);
  FaultInjector(const FaultInjector&) = delete;
  FaultInjector& operator=(const FaultInjector&) = delete;
  ~FaultInjector() = default;

  /// A simulation slows the rank's link itself, so that its senders feel it and its neighbours share it.
  using LinkSlower = std::function<void(core::RailIndex rail, core::Time until, double factor)>;
  void slow_links_with(LinkSlower slower) { slow_link_ = std::move(slower); }

  /// No fault fires before this, and `at` counts from it.
  void start(core::Time common_start);
  /// Sets the time, and fires the faults that are due.
  void advance(core::Time now);
  core::Time now() const { return now_; }
  /// When `advance` next has something to do.
  core::Time next_firing() const {
    return timed_.empty() ? core::never : *start_ + *timed_.back()->fault->at;
  }
  /// The time until which a fault may explain a lack of progress. Only its first firing counts, because a
  /// fault that keeps firing would otherwise hide a stall for ever.
  core::Time excuses_until() const { return excuses_until_; }

  /// Before a frame is handed over. `kinds` has a bit for each FrameKind that it is.
  FrameFate on_frame(core::RailIndex rail, core::Rank from, unsigned kinds);
  /// Afterwards, for faults that wait until some frames have arrived.
  void after_frame();

  RailCondition& condition(core::RailIndex rail) { return conditions_[rail]; }
  bool killed() const { return killed_; }
  core::Time paused_until() const { return paused_until_; }
  /// Of the faults that have fired.
  std::vector<Tally> tallies() const;

private:
  struct Selection;
  struct Watch {
    const Fault* fault = nullptr;
    Selection* selection = nullptr;

    Random random;
    std::uint64_t burst_left = 0;
    /// When `at` or `after_frames` was reached.
    std::optional<core::Time> began;
    Tally tally;
  };

  /// The faults that select the same frames share one count of them. So a frame costs nothing for the faults
  /// that are aimed at other frames.
  struct Selection {
    std::uint64_t seen = 0;
    std::vector<Watch*> waiting; ///< For their `nth` or `after_frames`. The next is last.
    std::vector<Watch*> armed;   ///< Those that may hit the next frame.
  };
  using Selector =
      std::tuple<std::optional<core::Rank>, std::optional<core::RailIndex>, std::optional<FrameKind>>;

  void count_frame(Selection& selection);
  bool is_spent(const Watch& watch) const;
  static bool is_hit(Watch& watch);
  void begin(Watch& watch, core::Time at);
  void count_firing(Watch& watch, core::Time at) const;
  void strike_frame(Watch& watch, FrameFate& fate);
  void strike_rank_or_rail(Watch& watch, core::Time at);
  void excuse_until(core::Time time);

  // Faults that are due together act in the order of this list, so pointers into it are sorted first.
  std::vector<Watch> watches_;
  std::map<Selector, Selection> selections_;
  std::vector<Watch*> timed_;       ///< Once started: those that wait for their `at`. The next is last.
  std::vector<Watch*> hits_;        ///< On the present frame.
  std::vector<Watch*> after_frame_; ///< They begin once the present frame has been handed over.
  LinkSlower slow_link_;
  std::uint64_t salt_;
  std::vector<RailCondition> conditions_;
  std::optional<core::Time> start_;
  core::Time now_{};
  core::Time excuses_until_{};
  core::Time paused_until_{};
  bool killed_ = false;
};

} // namespace twinrail::models
