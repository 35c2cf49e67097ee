#pragma once

#include "core/resources/environment.hpp"

namespace twinrail::core {

/// Holds one link's credits back, and returns them in turns with the rail's other links. A credit is for a
/// frame that has not been sent yet, so it is taken to be as large as those that it has held back.
class CreditPacer {
public:
  using Totals = std::array<Sequence, 2>; ///< By Path.

  CreditPacer(Environment& env, CreditTurns& turns)
      : env_(env), turns_(turns), returned_{env.parameters.first_sequence, env.parameters.first_sequence},
        newest_(returned_) {}

  Sequence returned(Path path) const { return returned_[static_cast<std::size_t>(path)]; }
  /// A frame has come or has been discarded. The newest says whether the peer has more to send.
  void on_frame(Path path, Sequence position, std::uint64_t size, bool has_more);
  bool peer_has_more() const { return peer_has_more_; }

  /// Credits whose turns fall within this time may leave together.
  Time burst_time(const Route& route) const {
    return env_.policies.congestion_control->credit_spacing(route, 16 * 1024UL);
  }

  /// Returns what is due of the credits up to `freed`, and says whether any was. It sets the alarm of the
  /// channel whose turn is next.
  bool pace(const Totals& freed, const Route& route, Agenda::Entry& channel);
  /// To a peer that has nothing to send, turns would be wasted. Says whether any had been held back.
  bool return_all(const Totals& freed);
  void leave_turns();
  /// When it may return its next credit, if it is first in line.
  Time next_turn() const { return turns_.waiting.front() == &turn_ ? turns_.next_at : never; }

  void add_to(Fingerprint& fingerprint) const {
    fingerprint.add(returned_, newest_, held_bytes_, held_frames_, peer_has_more_, turns_.next_at);
    turns_.waiting.for_each([&](const CreditTurns::Turn& turn) { fingerprint.add(turn.channel->peer()); });
  }

private:
  std::uint64_t take_mean_size();
  void call_next() const;

  Environment& env_;
  CreditTurns& turns_;
  CreditTurns::Turn turn_;
  Totals returned_;
  Totals newest_;
  std::uint64_t held_bytes_ = 0;
  std::uint32_t held_frames_ = 0; ///< Those that were written off are left out, since their size is unknown.
  bool peer_has_more_ = false;
};

} // namespace twinrail::core
