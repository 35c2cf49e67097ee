#pragma once

#include "runtime/session/session.hpp"

namespace twinrail::runtime {

/// The client that runs a rank's workload or application on its session. It is the same on every backend. A
/// driver calls `poll` and `advance` in turn, and passes the time in between.
class Runner : public Session::Client {
public:
  enum class State : std::uint8_t {
    waiting,    ///< For the protocol.
    computing,  ///< Call `advance` again after `compute_time`, and do not poll meanwhile.
    warmed_up,  ///< Call `start` once every rank has got here.
    finalizing, ///< Call `advance` again once every live rank has got here.
    in_program, ///< On real rails: call `advance` again when the MPI program has made its next call.
    finished,
    died, ///< The application has thrown.
  };

  /// Starts operations until one has to wait.
  virtual State advance() = 0;
  virtual void start(core::Time common_start) = 0;
  /// Asked when a computation ends. If another follows at once, the protocol gets no turn in between, since
  /// messages move only in calls.
  virtual bool computes_next() { return false; }

  /// Gives the protocol a turn, and says whether a request completed or a wait timed out.
  bool poll(core::Time now) {
    const bool has_completed = session_.progress(now);
    if (now < wakes_at_ && !has_unexpected_message()) return has_completed;
    stop_waiting();
    return true;
  }

  /// When the present wait times out, if ever.
  core::Time wakes_at() const { return wakes_at_; }
  /// Until when a lack of progress is the workload's own choice, and so no stall.
  core::Time excused_until() const { return excused_until_; }
  core::Time compute_time() const { return compute_time_; }
  bool has_finished() const { return finished_at_.has_value(); }

  virtual RankResult result() {
    RankResult result = session_.result();
    if (finished_at_) result.finished_at = (*finished_at_ - session_.started_at()).count();
    result.has_finished = has_finished();
    result.polled_coarsely = polled_coarsely_;
    return result;
  }

protected:
  /// The protocol's clock is that of its last turn. After longer than this in a user's code it needs a new
  /// turn, or the timers that a call sets would expire at once.
  static constexpr core::Time longest_absence = std::chrono::microseconds(100);

  explicit Runner(Session& session) : session_(session) { session.attach(*this); }

  bool is_waiting() const { return is_waiting_; }
  /// Until `stop_waiting`, or until the timeout.
  void begin_waiting(core::Time timeout_at) {
    begin_waiting_unexcused(timeout_at);
    if (timeout_at != core::never) excuse_until(timeout_at);
  }
  /// Waits as one poll of the rails does: for one turn, or in a simulation for at most `poll_cost`. That is
  /// no excuse for a stall.
  void begin_poll();
  /// On a real backend: waits for one turn, which has a fresh clock.
  void begin_turn() { begin_waiting_unexcused({}); }
  /// As `begin_waiting`, but the timeout is no excuse for a stall.
  void begin_waiting_unexcused(core::Time timeout_at) {
    is_waiting_ = true;
    wakes_at_ = timeout_at;
  }
  /// Ends the present wait too when the session's count of unexpected messages is no longer this.
  void wake_on_arrival(std::uint64_t unexpected_messages) { unexpected_before_ = unexpected_messages; }
  void stop_waiting() {
    is_waiting_ = false;
    unexpected_before_.reset();
    wakes_at_ = core::never;
  }
  void excuse_until(core::Time time) { excused_until_ = time; }

  State compute(core::Time duration) {
    session_.note_compute(compute_time_ = duration);
    return State::computing;
  }
  void stop_the_clock() {
    if (!finished_at_) finished_at_ = session_.clock().now();
  }
  State finish() {
    stop_the_clock();
    return State::finished;
  }

  Session& session_;

private:
  bool has_unexpected_message() const {
    return unexpected_before_ && *unexpected_before_ != session_.unexpected_messages();
  }

  bool is_waiting_ = false;
  std::optional<std::uint64_t> unexpected_before_;
  core::Time wakes_at_ = core::never;
  core::Time excused_until_{};
  core::Time compute_time_{};
  std::optional<core::Time> finished_at_;

  // The polls since the rank last made progress.
  std::uint64_t progress_at_last_poll_ = 0;
  std::uint64_t vain_polls_ = 0;
  core::Time vain_since_{};
  bool polled_coarsely_ = false;
};

} // namespace twinrail::runtime
