#pragma once

#include <atomic>
#include <deque>

#include "studies/exhaustive/stepped_rank.hpp"

namespace twinrail::studies::exhaustive {

using PacketId = std::uint32_t;
using StateId = std::uint32_t;

/// An Input in a form that can be compared and stored.
struct Action {
  Input::Kind kind{};
  core::RailIndex rail = 0;
  std::uint8_t peer = 0;
  PacketId packet = 0;

  std::uint64_t code() const;
};

/// Thrown in place of running a turn that is known to crash or hang.
struct FatalTurn {};

/// Counts the turns of the real core, where another process can see it.
struct TurnCounter {
  std::atomic<std::uint64_t> begun;
  std::atomic<std::uint64_t> ended;
  std::uint64_t fatal; ///< Zero, unless an earlier search has died in that turn.
};

/// Each rank as a state machine, which is worked out as far as the search asks. A rank has far fewer states
/// than the whole has, so the real core runs only for a small share of the search's steps.
///
/// An endpoint cannot be copied. To try an action in some state, a new rank is led there by the actions that
/// first reached it.
class Automata {
public:
  struct Transition {
    StateId next = 0;
    std::vector<PacketId> sent;
  };

  /// Unless it `prunes`, only the same actions in the same order count as the same state.
  Automata(const runtime::ProgramFactory& programs, bool prunes, TurnCounter& turns);

  /// The first state of each rank has that rank's number.
  const RankState& state(StateId id) const { return states_[id].state; }
  const Transition& transition(StateId from, Action action);
  /// How many different fingerprints the ranks have had.
  std::size_t fingerprints() const { return by_fingerprint_.size(); }

  const Packet& packet(PacketId id) const { return packets_[id]; }
  PacketId id_of(Packet packet);
  Input input_for(Action action) const;

private:
  struct Known {
    RankState state;
    core::Rank rank = 0;
    StateId before = 0;
    Action action; ///< That led here from `before`.
  };
  struct Key {
    StateId from = 0;
    std::uint64_t action = 0;

    bool operator==(const Key&) const = default;
    friend std::uint64_t hash_of(const Key& key) { return core::mix(key.action) + key.from; }
  };

  Transition work_out(StateId from, Action action);

  const runtime::ProgramFactory& programs_;
  bool prunes_;
  TurnCounter& turns_;

  std::deque<Known> states_;
  core::FlatMap<core::Fingerprint::Value, StateId> by_fingerprint_;
  std::deque<Transition> transitions_;
  core::FlatMap<Key, const Transition*> by_action_;
  std::deque<Packet> packets_;
  core::FlatMap<core::Fingerprint::Value, PacketId> by_contents_;
  std::map<std::string_view, std::shared_ptr<const std::string>> payloads_; ///< Most packets share one.
};

} // namespace twinrail::studies::exhaustive
