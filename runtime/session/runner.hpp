#pragma once

#include "runtime/session/session.hpp"

namespace twinrail::runtime {

/// The client that runs a rank's workload or application on its session. It is the same on every backend. A
/// driver calls `poll` and `advance` in turn, and passes the time in between.
class Runner : public Session::Client {
public:
  enum class State : std::uint8_t {
    waiting,   ///< For the protocol.
    computing, ///< Call `advance` again after `compute_time`, and do not poll meanwhile.
    warmed_up, ///< Call `start` once every rank has got here.
    finished,
    died, ///< The application has thrown.
  };

  /// Starts operations until one has to wait.
  virtual State advance() = 0;
  virtual void start(core::Time common_start) = 0;

  /// Gives the protocol a turn, and says whether a request completed or a wait timed out.
  bool poll(core::Time now) {
    const bool has_completed = session_.progress(now);
    if (now < wakes_at_) return has_completed;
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
    return result;
  }

protected:
  explicit Runner(Session& session) : session_(session) { session.attach(*this); }

  bool is_waiting() const { return is_waiting_; }
  /// Until `stop_waiting`, or until the timeout.
  void begin_waiting(core::Time timeout_at) {
    is_waiting_ = true;
    wakes_at_ = timeout_at;
    if (timeout_at != core::never) excuse_until(timeout_at);
  }
  void stop_waiting() {
    is_waiting_ = false;
    wakes_at_ = core::never;
  }
  void excuse_until(core::Time time) { excused_until_ = time; }

  State compute(core::Time duration) {
    session_.note_compute(compute_time_ = duration);
    return State::computing;
  }
  State finish() {
    if (!finished_at_) finished_at_ = session_.clock().now();
    return State::finished;
  }

  Session& session_;

private:
  bool is_waiting_ = false;
  core::Time wakes_at_ = core::never;
  core::Time excused_until_{};
  core::Time compute_time_{};
  std::optional<core::Time> finished_at_;
};

} // namespace twinrail::runtime
