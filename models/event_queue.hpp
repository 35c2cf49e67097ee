#pragma once

#include <cassert>
#include <queue>
#include <vector>

#include "core/types.hpp"

namespace twinrail::models {

using core::Time;

/// The simulation's clock. Events run in order of time, and of scheduling within one instant.
class EventQueue {
public:
  Time now() const { return now_; }
  Time next_time() const { return events_.empty() ? core::never : events_.top().time; }

  /// Calls `(target.*Method)()` at `time`.
  template <auto Method, class Target> void schedule(Time time, Target& target) {
    assert(time >= now_);
    events_.push(
        {time, scheduled_++, [](void* object) { (static_cast<Target*>(object)->*Method)(); }, &target});
  }

  /// No event may lie before `time`.
  void advance_to(Time time) {
    assert(time >= now_ && time <= next_time());
    now_ = time;
  }

  void run_due_events() {
    while (!stopped_ && next_time() == now_) {
      const Event event = events_.top();
      events_.pop();
      event.call(event.target);
    }
  }

  void stop() { stopped_ = true; }
  bool stopped() const { return stopped_; }

private:
  struct Event {
    Time time;
    std::uint64_t sequence;
    void (*call)(void*);
    void* target;

    bool operator>(const Event& other) const {
      return time != other.time ? time > other.time : sequence > other.sequence;
    }
  };

  std::priority_queue<Event, std::vector<Event>, std::greater<>> events_;
  Time now_{};
  std::uint64_t scheduled_ = 0;
  bool stopped_ = false;
};

} // namespace twinrail::models
