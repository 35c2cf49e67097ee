#pragma once

#include <array>
#include <bit>
#include <cassert>
#include <vector>

#include "core/types.hpp"

namespace twinrail::models {

using core::Time;

/// The simulation's clock. Events run in order of time, and of scheduling within one instant.
///
/// It is a radix heap: an event waits in the bucket of the highest bit in which its time differs from the
/// last instant's. Ranks in step share their instants, and each such event then costs a copy or two.
class EventQueue {
public:
  Time now() const { return now_; }
  Time next_time() const { return occupied_ == 0 ? core::never : first_bucket().earliest; }

  /// Calls `(target.*Method)()` at `time`.
  template <auto Method, class Target> void schedule(Time time, Target& target) {
    assert(time >= now_);
    file({time, [](void* object) { (static_cast<Target*>(object)->*Method)(); }, &target});
  }

  /// No event may lie before `time`.
  void advance_to(Time time) {
    assert(time >= now_ && time <= next_time());
    now_ = time;
  }

  void run_due_events() {
    if (next_time() != now_) return;
    if (last_instant_ != now_) spread_first_bucket();
    Bucket& due = buckets_[0];
    // NOLINTNEXTLINE(modernize-loop-convert): events add to it.
    for (std::size_t next = 0; next < due.events.size() && !stopped_; ++next)
      due.events[next].call(due.events[next].target);
    empty_bucket(0);
  }

  /// For good.
  void stop() { stopped_ = true; }
  bool stopped() const { return stopped_; }

private:
  struct Event {
    Time time;
    void (*call)(void*);
    void* target;
  };

  struct Bucket {
    std::vector<Event> events;
    Time earliest = core::never;
  };

  const Bucket& first_bucket() const { return buckets_[std::countr_zero(occupied_)]; }

  void file(const Event& event) {
    const auto index = std::bit_width(static_cast<std::uint64_t>(event.time.count() ^ last_instant_.count()));
    Bucket& bucket = buckets_[index];
    bucket.events.push_back(event);
    bucket.earliest = std::min(bucket.earliest, event.time);
    occupied_ |= std::uint64_t{1} << index;
  }

  /// Its events all move to lower buckets, in their order, and those of the others stay where they are.
  void spread_first_bucket() {
    const int index = std::countr_zero(occupied_);
    last_instant_ = now_;
    for (const Event& event : buckets_[index].events) file(event);
    empty_bucket(index);
  }

  void empty_bucket(int index) {
    buckets_[index].events.clear();
    buckets_[index].earliest = core::never;
    occupied_ &= ~(std::uint64_t{1} << index);
  }

  std::array<Bucket, 64> buckets_;
  std::uint64_t occupied_ = 0; ///< A bit for each bucket.
  Time last_instant_{};
  Time now_{};
  bool stopped_ = false;
};

} // namespace twinrail::models
