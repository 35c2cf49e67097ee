#pragma once

#include <array>
#include <bit>
#include <cassert>
#include <deque>
#include <memory>
#include <utility>

#include "core/prefetch.hpp"
#include "core/types.hpp"

namespace twinrail::models {

using core::Time;

/// The simulation's clock. Events run in order of time, and of scheduling within one instant.
///
/// It is a hierarchical timing wheel. An event waits in the wheel of the highest digit in which its time
/// differs from `base_`, and moves to a lower wheel when its slot is the first. The lowest wheel has a slot
/// for each picosecond and the next spans 17 µs, so most events move once.
class EventQueue {
public:
  Time now() const { return now_; }
  Time next_time() const { return wheels_in_use_ == 0 ? core::never : (*slots_)[first_slot()].earliest; }

  /// Calls `(target.*Method)()` at `time`. A target may have a `prefetch(step)`, which is called with 0 and
  /// then with 1 shortly before, if many events share that instant.
  template <auto Method, class Target> void schedule(Time time, Target& target) {
    assert(time >= now_);
    Event& event = free_ != nullptr ? *std::exchange(free_, free_->next) : new_event();
    static constexpr Handler handler{[](void* object) { (static_cast<Target*>(object)->*Method)(); },
                                     prefetch<Target>};
    event = {time, &handler, &target};
    file(event);
  }

  /// No event may lie before `time`.
  void advance_to(Time time) {
    assert(time >= now_ && time <= next_time());
    now_ = time;
  }

  void run_due_events() {
    while (wheels_in_use_ != 0 && !stopped_) {
      const std::size_t slot = first_slot();
      if ((*slots_)[slot].earliest != now_) return;
      slot < slots_in_wheel ? run(take(slot)) : spread(take(slot));
    }
  }

  /// For good.
  void stop() { stopped_ = true; }
  bool stopped() const { return stopped_; }

private:
  static constexpr std::size_t digit_bits = 12;
  static constexpr std::size_t slots_in_wheel = std::size_t{1} << digit_bits;
  static constexpr std::size_t wheels = 6;

  struct Handler {
    void (*call)(void* target);
    void (*prefetch)(const void* target, int step);
  };

  /// Each step can follow the pointers that the one before has fetched.
  template <class Target> static void prefetch(const void* object, int step) {
    const auto* target = static_cast<const Target*>(object);
    if (step == 0) return core::prefetch(target, std::min<std::size_t>(sizeof(Target), 1024));
    if constexpr (requires { target->prefetch(step); }) target->prefetch(step - 1);
  }

  struct alignas(32) Event {
    Time time;
    const Handler* handler;
    void* target;
    Event* next = nullptr;
  };

  /// Only one that is in use is initialised, so a short simulation touches few pages.
  struct Slot {
    Event* first;
    Event* last;
    Time earliest;
  };
  using Slots = std::array<Slot, wheels * slots_in_wheel>;

  static std::uint64_t bit(std::size_t position) { return std::uint64_t{1} << position % 64; }

  [[gnu::noinline]] Event& new_event() {
    ++events_made_;
    return events_.emplace_back();
  }

  std::size_t first_slot() const { return first_slot_in(std::countr_zero(wheels_in_use_)); }
  std::size_t first_slot_in(std::size_t wheel) const {
    const std::size_t word = 64 * wheel + std::countr_zero(words_in_use_[wheel]);
    return 64 * word + std::countr_zero(slots_in_use_[word]);
  }

  void file(Event& event) {
    const auto time = static_cast<std::uint64_t>(event.time.count());
    const std::size_t wheel =
        (std::bit_width((time ^ static_cast<std::uint64_t>(base_.count())) | 1U) - 1) / digit_bits;
    const std::size_t index = wheel * slots_in_wheel + (time >> wheel * digit_bits) % slots_in_wheel;
    Slot& slot = (*slots_)[index];
    if ((slots_in_use_[index / 64] & bit(index)) != 0) {
      std::exchange(slot.last, &event)->next = &event;
      slot.earliest = std::min(slot.earliest, event.time);
      return;
    }
    slot = {&event, &event, event.time};
    slots_in_use_[index / 64] |= bit(index);
    words_in_use_[wheel] |= bit(index / 64);
    wheels_in_use_ |= bit(wheel);
  }

  /// Empties the slot, and returns the first of its events.
  Event* take(std::size_t index) {
    const std::size_t wheel = index / slots_in_wheel;
    if ((slots_in_use_[index / 64] ^= bit(index)) == 0 && (words_in_use_[wheel] ^= bit(index / 64)) == 0)
      wheels_in_use_ ^= bit(wheel);
    return (*slots_)[index].first;
  }

  /// The events of the first slot move to lower wheels, in their order. All others stay where they are.
  void spread(Event* event) {
    base_ = now_;
    while (event != nullptr) file(*std::exchange(event, std::exchange(event->next, nullptr)));
    upcoming_ = words_in_use_[1] != 0 ? (*slots_)[first_slot_in(1)].first : nullptr;
  }

  /// In a large network, an event and its target have long left the cache when they are due. So while the
  /// events of one slot run, those of the next are fetched, one each.
  void prefetch_upcoming() {
    if (upcoming_ == nullptr) return;
    for (const std::size_t line : {0, 64, 128, 192})
      __builtin_prefetch(static_cast<const char*>(upcoming_->target) + line);
    upcoming_ = upcoming_->next;
    __builtin_prefetch(upcoming_);
  }

  /// Thousands of ranks often act in one instant, and each is cold. So those next in line are fetched in
  /// steps.
  void prefetch_following(const Event& event) const {
    constexpr std::size_t events_that_fit_cache = 512;
    if (events_made_ < events_that_fit_cache) return;
    const Event* later = event.next;
    for (int step = 2; step >= 0 && later != nullptr; --step, later = later->next)
      later->handler->prefetch(later->target, step);
    __builtin_prefetch(later);
  }

  void run(Event* event) {
    while (event != nullptr && !stopped_) {
      prefetch_upcoming();
      prefetch_following(*event);
      const Event due = *event;
      event->next = std::exchange(free_, event);
      due.handler->call(due.target);
      event = due.next;
    }
  }

  std::unique_ptr<Slots> slots_ = std::make_unique_for_overwrite<Slots>();
  // A bit for each slot, for each word of those, and for each wheel.
  std::array<std::uint64_t, wheels * slots_in_wheel / 64> slots_in_use_{};
  std::array<std::uint64_t, wheels> words_in_use_{};
  std::uint64_t wheels_in_use_ = 0;

  std::deque<Event> events_;
  std::size_t events_made_ = 0;
  Event* free_ = nullptr;
  const Event* upcoming_ = nullptr;
  Time base_{};
  Time now_{};
  bool stopped_ = false;
};

} // namespace twinrail::models
