#include "models/engine/event_queue.hpp"

#include <doctest/doctest.h>

#include <algorithm>

#include "models/engine/random.hpp"

namespace twinrail::test {
namespace {

using models::Time;

/// Each alarm sets a few more. Their delays are of every magnitude, and many are equal.
class Alarms {
public:
  static constexpr std::size_t count = 50'000;

  void add() {
    const std::uint64_t digits = random_.below(4);
    const Time delay(static_cast<Time::rep>(digits << random_.below(50)));
    Alarm& alarm = alarms_.emplace_back(Alarm{*this, events.now() + delay, alarms_.size()});
    events.schedule<&Alarm::ring>(alarm.due, alarm);
  }

  models::EventQueue events;
  std::vector<std::pair<Time, std::size_t>> rung;
  std::size_t untimely = 0;

private:
  struct Alarm {
    Alarms& all;
    Time due;
    std::size_t number;

    void ring() {
      all.untimely += due != all.events.now() ? 1 : 0;
      all.rung.emplace_back(due, number);
      for (std::uint64_t more = all.random_.below(4); more > 0 && all.alarms_.size() < count; --more)
        all.add();
    }
  };

  models::Random random_{1, "alarms"};
  std::deque<Alarm> alarms_;
};

} // namespace

TEST_CASE("events run at their times, and within one instant in the order of scheduling") {
  Alarms run;
  for (int i = 0; i < 100; ++i) run.add();
  while (run.events.next_time() != core::never) {
    // SimGrid also stops the clock between events.
    run.events.advance_to(run.events.now() + (run.events.next_time() - run.events.now()) / 2);
    run.events.run_due_events();
    if (run.events.next_time() != core::never) run.events.advance_to(run.events.next_time());
    run.events.run_due_events();
  }
  CHECK(run.rung.size() == Alarms::count);
  CHECK(run.untimely == 0);
  CHECK(std::ranges::is_sorted(run.rung));
}

} // namespace twinrail::test
