#pragma once

#include <utility>

#include "core/types.hpp"

namespace twinrail::core {

/// Whether one rail to one peer works, and the evidence against it. docs/protocol.md has the state diagram.
///
/// A rail cannot be reopened from within its own poll. So a link that fails is first marked, and is taken
/// down when its channel is next serviced.
class LinkHealth {
public:
  enum class State : std::uint8_t {
    up,
    condemned,    ///< Timeouts or losses show that it does not work.
    errored,      ///< The rail has reported a failure.
    down,         ///< It is probed, and carries nothing else.
    down_errored, ///< The same, and the rail has reported a failure since the link last worked.
  };

  State state() const { return state_; }
  bool is_up() const { return state_ == State::up; }
  bool is_failing() const { return state_ == State::condemned || state_ == State::errored; }
  bool is_down() const { return state_ == State::down || state_ == State::down_errored; }
  bool has_error() const { return state_ == State::errored || state_ == State::down_errored; }

  // Transitions.

  void condemn() {
    if (is_up()) state_ = State::condemned;
  }
  void on_rail_error() { state_ = is_down() ? State::down_errored : State::errored; }
  /// Returns how often it has gone down before, since it last delivered a frame.
  std::uint32_t take_down() {
    state_ = has_error() ? State::down_errored : State::down;
    return outages_++;
  }
  void forget_error() {
    if (state_ == State::down_errored) state_ = State::down;
  }
  void bring_up() { state_ = State::up; }

  // Evidence.

  /// A timer has expired, and the link is probed again. Says whether the last probe went unanswered although
  /// the peer was heard on another link.
  bool on_timeout() {
    const bool is_at_fault = std::exchange(probe_, Probe::unanswered) == Probe::peer_heard_elsewhere;
    if (is_at_fault) ++missed_probes_;
    return is_at_fault;
  }
  void on_peer_heard_elsewhere() {
    if (probe_ == Probe::unanswered) probe_ = Probe::peer_heard_elsewhere;
  }
  /// A probe was answered, or nothing is outstanding.
  void on_worked(Time now) {
    probe_ = Probe::none;
    missed_probes_ = 0;
    last_worked_at_ = now;
  }
  void on_frame_acked(Time now) {
    on_worked(now);
    outages_ = 0;
  }
  std::uint32_t missed_probes() const { return missed_probes_; }
  Time last_worked_at() const { return last_worked_at_; }

private:
  enum class Probe : std::uint8_t { none, unanswered, peer_heard_elsewhere };

  State state_ = State::up;
  Probe probe_ = Probe::none;
  std::uint32_t missed_probes_ = 0;
  std::uint32_t outages_ = 0;
  Time last_worked_at_{};
};

} // namespace twinrail::core
