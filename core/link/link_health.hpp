#pragma once

#include <algorithm>
#include <utility>

#include "core/fingerprint.hpp"
#include "core/types.hpp"

namespace twinrail::core {

/// Whether one rail carries this rank's frames to one peer, and the evidence against it. It says nothing of
/// the other direction. docs/protocol.md has the state diagram.
///
/// A rail cannot be reopened from within its own poll. So a link that fails is first marked, and is taken
/// down when its channel is next serviced.
class LinkHealth {
public:
  enum class State : std::uint8_t {
    up,
    failing, ///< Timeouts, losses or the rail itself show that it does not work.
    down,    ///< It is asked, and carries nothing else.
  };

  bool is_up() const { return state_ == State::up; }
  bool is_failing() const { return state_ == State::failing; }
  bool is_down() const { return state_ == State::down; }

  /// Nothing speaks against it.
  bool is_sound() const { return is_up() && ask_ == Ask::none && outages_ == 0 && losing_since_ == never; }

  // Transitions.

  void fail() {
    if (is_up()) state_ = State::failing;
  }
  /// Returns how often it has gone down before, since it last delivered a frame.
  std::uint32_t take_down() {
    state_ = State::down;
    losing_since_ = never;
    return outages_++;
  }
  void bring_up() { state_ = State::up; }

  // Evidence.

  /// A timer has expired, and the link is asked again. Says whether the last ask went unanswered although
  /// the peer was heard on another link.
  bool on_timeout(Time now) {
    if (ask_ == Ask::none) silent_since_ = now;
    const bool is_at_fault = std::exchange(ask_, Ask::unanswered) == Ask::peer_heard_elsewhere;
    if (is_at_fault) ++missed_asks_;
    return is_at_fault;
  }
  void on_peer_heard_elsewhere() {
    if (ask_ == Ask::unanswered) ask_ = Ask::peer_heard_elsewhere;
  }
  /// An ask was answered, or nothing is outstanding.
  void on_worked(Time now) {
    ask_ = Ask::none;
    missed_asks_ = 0;
    last_worked_at_ = now;
  }
  /// Returns for how long the link has been losing frames without delivering any.
  Time on_frame_lost(Time now) {
    losing_since_ = std::min(losing_since_, now);
    return now - losing_since_;
  }
  void on_frame_acked(Time now) {
    on_worked(now);
    outages_ = 0;
    losing_since_ = never;
  }

  bool has_unanswered_ask() const { return ask_ != Ask::none; }
  std::uint32_t missed_asks() const { return missed_asks_; }
  /// When the first of the unanswered asks was sent.
  Time silent_since() const { return silent_since_; }
  Time last_worked_at() const { return last_worked_at_; }

  void add_to(Fingerprint& fingerprint) const {
    fingerprint.add(state_, ask_, missed_asks_, outages_, has_unanswered_ask() ? silent_since_ : never,
                    losing_since_);
  }

private:
  enum class Ask : std::uint8_t { none, unanswered, peer_heard_elsewhere };

  State state_ = State::up;
  Ask ask_ = Ask::none;
  std::uint32_t missed_asks_ = 0;
  std::uint32_t outages_ = 0;
  Time silent_since_{};
  Time losing_since_ = never;
  Time last_worked_at_{};
};

} // namespace twinrail::core
