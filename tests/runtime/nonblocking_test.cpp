// The library's tests, probes, timed waits, borrowed buffers and collectives. A small message takes 1.004 us.

#include <numeric>

#include "job.hpp"

namespace twinrail::test {
namespace {

double microseconds_of(const Process& self) { return self.now().count() * 1e6; }

/// Rank 1 sends one number after 100 us, and rank 0 looks for it in the given way.
Result await_late_message(const std::function<Value(Process&)>& look, const std::string& backend = "sim") {
  return run_function(
      [&](Process& self) -> Value {
        if (self.rank() == 0) return look(self);
        self.compute(100us);
        return self.send(0, 0, 7).ok();
      },
      backend);
}

} // namespace

TEST_CASE("library: a loop of tests or probes advances simulated time, and ends when the message comes") {
  const auto by_test = [](Process& self) {
    int got = 0;
    int polls = 1;
    const Request receive = self.start_receive(1, 0, got);
    while (!self.test(receive)) ++polls;
    ensure(got == 7);
    return polls;
  };
  const auto by_probe = [](Process& self) {
    int got = 0;
    int polls = 1;
    while (!self.try_probe(any_source, any_tag)) ++polls;
    ensure(self.receive(1, 0, got).ok() && got == 7);
    return polls;
  };
  for (const auto& look : std::array<std::function<Value(Process&)>, 2>{by_test, by_probe}) {
    const Result result = await_late_message(look);
    CHECK(answers_of(result)[0] == 1011);
    CHECK(result.elapsed == 101'004ns);
    CHECK(await_late_message(look, "shm").passed);
  }
}

TEST_CASE("library: a loop that polls for ever ends at the time limit, or as a stall") {
  const auto poll_for_ever = [](Process& self) {
    while (!self.try_probe(any_source, 0)) {}
    return Value();
  };
  for (const char* backend : sim_and_shm) {
    CHECK(diagnosis_of(run_function(poll_for_ever, backend, {"time_limit=5ms"})) ==
          Containing{"The time limit of 5 ms has passed."});
  }
  const Result endless = run_function(poll_for_ever);
  CHECK(endless.outcome == "stalled");
  CHECK(endless.json == Containing{"polled in vain"});
}

TEST_CASE("library: a timed wait gives up on time, and its request goes on") {
  const Result result = await_late_message([](Process& self) {
    int got = 0;
    const Request receive = self.start_receive(1, 0, got);
    ensure(!self.wait_for(receive, 30us));
    const double gave_up_at = microseconds_of(self);
    ensure(self.wait_for(receive, 1s)->ok() && got == 7);
    return gave_up_at;
  });
  CHECK(answers_of(result)[0].as<double>() == doctest::Approx(30));
  CHECK(result.elapsed == 101'004ns);
}

TEST_CASE("library: a cancelled receive leaves its buffer and the message to others") {
  for (const char* backend : sim_and_shm) {
    const auto cancel_first = [](Process& self) {
      int untouched = 1;
      int got = 0;
      const Request cancelled = self.start_receive(1, 9, untouched);
      const Request matched = self.start_receive(1, 0, got);
      ensure(self.cancel(cancelled) && self.wait(cancelled).error == Status::Error::cancelled &&
             untouched == 1);
      self.wait_any(std::array{matched});
      ensure(!self.cancel(matched) && self.wait(matched).ok());
      return got;
    };
    CHECK(answers_of(await_late_message(cancel_first, backend))[0] == 7);
  }
}

TEST_CASE("library: a synchronous send returns only after its match") {
  const Answers answers = answers_of(run_function([](Process& self) {
    int got = 0;
    if (self.rank() == 1) self.compute(100us);
    self.rank() == 0 ? self.send_synchronously(1, 0, 7) : self.receive(0, 0, got);
    return microseconds_of(self);
  }));
  CHECK(answers[0].as<double>() == doctest::Approx(101).epsilon(0.001));
}

TEST_CASE("library: a borrowed buffer is filled in place, and must be waited for") {
  for (const char* backend : sim_and_shm) {
    const auto swap = [](Process& self) {
      const std::vector<int> own(100'000, self.rank() + 1);
      std::vector<int> theirs(own.size());
      const Request receive = self.start_receive_in_place(1 - self.rank(), 0, theirs);
      self.wait(self.start_send_in_place(1 - self.rank(), 0, own));
      self.wait_any(std::array{receive});
      const int before_the_wait = theirs.back();
      self.wait(receive);
      return before_the_wait;
    };
    CHECK(answers_of(run_function(swap, backend)) == Answers{2, 1});
  }
  const Result careless = run_function([](Process& self) {
    int room = 0;
    std::ignore = self.start_receive_in_place(any_source, 0, room);
    return Value();
  });
  CHECK(diagnosis_of(careless) ==
        Containing{"returned without waiting for a request that uses its buffer in place"});
}

TEST_CASE("library: many short computations let no more move than one long one") {
  const auto elapsed_with = [](int pieces) {
    const auto overlap = [=](Process& self) {
      std::vector<char> bytes(1U << 20U);
      const Request transfer =
          self.rank() == 0 ? self.start_send(1, 0, bytes) : self.start_receive(0, 0, bytes);
      for (int piece = 0; piece < pieces; ++piece) self.compute(1000us / pieces);
      return self.wait(transfer).ok();
    };
    return run_function(overlap).elapsed;
  };
  CHECK(elapsed_with(1) > 1083us);
  CHECK(elapsed_with(100) == elapsed_with(1));

  const auto script_with = [](int pieces) {
    const std::string computations =
        fmt::format(R"({{"op": "compute", "time": "{}us", "repeat": {}}})", 1000 / pieces, pieces);
    return run({.json = fmt::format(
                    R"({{"workload": {{"script": {{"0": [{{"op": "isend", "to": 1, "size": "1MiB"}}, {0}],
        "1": [{{"op": "irecv", "from": 0, "size": "1MiB"}}, {0}]}}}}}})",
                    computations)})
        .elapsed;
  };
  CHECK(script_with(100) == script_with(1));
}

TEST_CASE("library: collectives work for any number of ranks, beside a receive for any tag") {
  const auto collect = [](Process& self) {
    int stray = 0;
    const Request for_anything = self.start_receive(any_source, any_tag, stray);
    self.compute(self.rank() * 10us);
    ensure(self.barrier().ok() && self.now() >= (self.ranks() - 1) * 10us - 1ns);

    std::vector<int> values(5000, self.rank());
    ensure(self.broadcast(self.ranks() / 2, values).ok() && values.back() == self.ranks() / 2);
    std::iota(values.begin(), values.end(), self.rank());
    ensure(self.allreduce(values).ok() && values[1] == self.ranks() * (self.ranks() + 1) / 2);
    // Writing digits one after another shows the order.
    std::int64_t digits = self.rank() + 1;
    self.allreduce(digits, [](std::int64_t left, std::int64_t right) {
      return std::stol(fmt::format("{}{}", left, right));
    });
    ensure(self.cancel(for_anything));
    return digits;
  };
  for (std::size_t ranks = 1; ranks <= 9; ++ranks) {
    const Answers expected(ranks, std::stol(std::string("123456789", ranks)));
    CHECK(answers_of(run_function(collect, "sim", {fmt::format("ranks={}", ranks)})) == expected);
  }
  CHECK(answers_of(run_function(collect, "shm",
                                {"ranks=3", R"(faults=[{"action": "lose", "probability": 0.2}])"})) ==
        Answers(3, 123));
}

} // namespace twinrail::test
