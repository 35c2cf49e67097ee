#include <cmath>
#include <csignal>
#include <numeric>

#include "job.hpp"

namespace twinrail::test {
namespace {

constexpr const char* bad_network =
    R"(faults=[{"action": "drop", "probability": 0.1}, {"action": "corrupt", "probability": 0.1}])";

/// Passes a growing list around the ring. Each rank answers with the sum of what reached it.
Value pass_around(Process& self) {
  const Rank next = (self.rank() + 1) % self.ranks();
  std::int64_t sum = 0;
  for (const std::size_t count : {0, 1, 1000, 100'000}) {
    const Request sent = self.start_send(next, 7, std::vector<std::int32_t>(count, self.rank() + 1));
    const Status waiting = self.probe(any_source, any_tag);
    std::vector<std::int32_t> numbers(waiting.size / sizeof(std::int32_t));
    ensure(self.receive(waiting.peer, waiting.tag, numbers).ok() && waiting.tag == 7 && self.wait(sent).ok());
    sum = std::accumulate(numbers.begin(), numbers.end(), sum);
  }
  return sum;
}

/// Rank 0 takes it for granted that rank 1's message comes before rank 2's.
Value assume_an_order(Process& self) {
  int first = 0;
  int second = 0;
  if (self.rank() > 0) {
    self.compute(self.rank() * 1us);
    self.send(0, 0, self.rank());
  } else {
    self.receive(any_source, 0, first);
    self.receive(any_source, 0, second);
  }
  return first;
}

} // namespace

TEST_CASE("library: one function gives the same answers simulated, with faults, on shm and on ofi") {
  const Answers expected{303'003, 101'001, 202'002};
  const Result clean = run_function(pass_around, "sim", {"ranks=3"});
  CHECK(answers_of(clean) == expected);
  CHECK(clean.numbers.at("messages.delivered") == 12);
  for (const char* backend : {"sim", "shm", "ofi"}) {
    const Result faulty = run_function(pass_around, backend, {"ranks=3", bad_network});
    CHECK(answers_of(faulty) == expected);
    CHECK(faulty.digest == clean.digest);
    CHECK(faulty.numbers.at("counters.faults_injected") > 0);
  }
  CHECK(run_function(pass_around, "sim", {"ranks=3"}).json == clean.json);
}

TEST_CASE("library: an answer of each type comes back as it was") {
  const Answers given{Value(), INT64_MIN, UINT64_MAX, 0.1, 2.0, "<grüß>\n\"", true};
  for (const char* backend : sim_and_shm) {
    CHECK(answers_of(run_function([&](Process& self) { return given[self.rank()]; }, backend, {"ranks=7"})) ==
          given);
  }
  CHECK(answers_of(run_function([](Process& self) { return self.rank() == 0 ? NAN : -INFINITY; })) ==
        Answers{"nan", "-inf"});
  CHECK(Value("-inf").as<double>() == -INFINITY);
  for (const char* backend : sim_and_shm)
    CHECK(answers_of(run_function([](Process& /*self*/) { return "a\xff"; }, backend)).at(0) ==
          Value("a\ufffd"));
  CHECK_THROWS_AS(Value(300).as<std::uint8_t>(), std::invalid_argument);
  CHECK_THROWS_AS(Value(-1).as<std::size_t>(), std::invalid_argument);
  CHECK_THROWS_AS(Value("1").as<int>(), std::invalid_argument);
}

TEST_CASE("library: a scenario can expect answers") {
  const auto rank_of = [](Process& self) { return self.rank(); };
  CHECK(run_function(rank_of, "sim", {"expect.answers=[0, 1]"}).passed);
  CHECK(run_function(rank_of, "sim", {R"(expect.answers={"1": {"min": 1}})"}).passed);
  const Result wrong = run_function(rank_of, "sim", {"expect.answers=[0, 5]"});
  CHECK_FALSE(wrong.passed);
  CHECK(diagnosis_of(wrong) == Containing{"5"});
}

TEST_CASE("library: simulated time is that of computing and of the wire") {
  const auto timed = [](Process& self) -> Value {
    if (self.rank() == 0) self.compute(3ms);
    self.rank() == 0 ? self.send(1, 0, {}) : self.receive(0, 0, {});
    return std::llround(self.now() / 1us);
  };
  CHECK(answers_of(run_function(timed, "sim", {"rails.net.latency=40us"})).at(1) == 3040);
}

TEST_CASE("library: wait_any names each request once, in the order of arrival") {
  const auto gather = [](Process& self) -> Value {
    if (self.rank() > 0) {
      self.compute((4 - self.rank()) * 1ms);
      return self.send(0, 0, self.rank()).ok();
    }
    std::array<int, 3> values{};
    std::vector<Request> requests;
    for (Rank from = 1; from <= 3; ++from) requests.push_back(self.start_receive(from, 0, values[from - 1]));
    int order = 0;
    for (int left = 3; left > 0; --left) {
      const std::size_t ready = self.wait_any(requests);
      self.wait(requests[ready]);
      order = order * 10 + values[ready];
    }
    return order;
  };
  CHECK(answers_of(run_function(gather, "sim", {"ranks=4"})).at(0) == 321);
}

TEST_CASE("library: a message that does not fit is a status, and fills the buffer") {
  const auto cramped = [](Process& self) -> Value {
    if (self.rank() == 0) return self.send(1, 0, std::string_view("abcdef")).ok();
    std::string room(3, ' ');
    const Status status = self.receive(0, 0, room);
    ensure(status.error == Status::Error::truncated && status.size == 6);
    return room;
  };
  for (const char* backend : sim_and_shm) {
    const Result result = run_function(cramped, backend);
    CHECK(result.outcome == "failed");
    CHECK(result.answers == Answers{true, "abc"});
  }
}

TEST_CASE("library: misuse throws in the rank, which can go on") {
  const auto misuse = [](Process& self) -> Value {
    const auto refused = message_of<std::invalid_argument>;
    ensure(refused([&] { self.send(2, 0, 1); }) == "rank 2 is out of range with 2 ranks");
    ensure(refused([&] { self.send(any_source, 0, 1); }) == Containing{"out of range"});
    ensure(refused([&] { self.send(0, any_tag, 1); }) == "tag -1 is negative");
    ensure(refused([&] { self.wait({}); }) == Containing{"never started"});
    ensure(refused([&] { self.wait_any({}); }) == Containing{"none of the requests"});
    ensure(refused([&] { self.compute(-1s); }) == Containing{"negative"});
    ensure(refused([&] { self.argument("size"); }) == R"(app declares no argument "size")");
    const Request sent = self.start_send(self.rank(), 0, 5);
    int back = 0;
    self.receive(self.rank(), 0, back);
    self.wait(sent);
    ensure(refused([&] { self.wait(sent); }) == Containing{"has been waited for"});
    return back;
  };
  for (const char* backend : sim_and_shm) CHECK(answers_of(run_function(misuse, backend)) == Answers{5, 5});
}

TEST_CASE("library: a rank that throws has died, and its peer is told") {
  const auto fragile = [](Process& self) -> Value {
    if (self.rank() == 0) throw std::runtime_error("the mesh is inside out");
    return self.receive(0, 0, {}).error == Status::Error::peer_failed;
  };
  for (const char* backend : sim_and_shm) {
    const Result result = run_function(fragile, backend);
    CHECK(result.outcome == "failed");
    CHECK(diagnosis_of(result) == Containing{"the mesh is inside out"});
    CHECK(result.answers == Answers{Value(), true});
  }
}

TEST_CASE("library: a deadlock is a stall that says who waits") {
  const auto deadlock = [](Process& self) { return self.receive(1 - self.rank(), 3, {}).ok(); };
  for (const char* backend : sim_and_shm) {
    const Result result = run_function(deadlock, backend, {"stall_timeout=200ms"});
    CHECK(result.outcome == "stalled");
    CHECK(diagnosis_of(result) == Containing{"tag 3"});
  }
}

TEST_CASE("library: a rank that exits or crashes does not take the caller with it") {
  const auto quitter = [](Process& /*self*/) -> Value { std::_Exit(0); };
  CHECK_THROWS_AS(run_function(quitter), std::runtime_error);
  CHECK(run_function(quitter, "shm").outcome == "failed");
}

TEST_CASE("library: a caller may ignore SIGCHLD") {
  const auto before = std::signal(SIGCHLD, SIG_IGN);
  for (const char* backend : sim_and_shm)
    CHECK(answers_of(run_function([](Process& self) { return self.rank(); }, backend)) == Answers{0, 1});
  (void)std::signal(SIGCHLD, before);
}

TEST_CASE("library: under mpirun, runs of one program are independent, even of a crash") {
  const Finished job = run_shell(R"(timeout -k 1 200 mpirun --allow-run-as-root --oversubscribe -n 2 "$1")",
                                 {TWINRAIL_BINARY_DIR "/tests/twinrail_repeated_runs"});
  CHECK_MESSAGE(job.status == 0, job.err);
  CHECK(job.out == "1 0\n21 20\n31 30\n");
}

TEST_CASE("library: bad input and a missing backend are exceptions") {
  const auto complaint = [](const Source& source) { return message_of<InputError>([&] { run(source); }); };
  CHECK(complaint({}) == "a Source needs either a file or json");
  CHECK(complaint({.file = "absent.json"}) == Containing{"No such file"});
  CHECK(complaint({.json = app_scenario}) == Containing{"run the one that registers it"});
  CHECK(complaint({.file = example("pingpong.json"), .backend = "smh"}) == Containing{"is not a backend"});
  CHECK_THROWS_AS(
      run({.file = example("pingpong.json"), .settings = {"rails.net.ofi.provider=none"}, .backend = "ofi"}),
      Unavailable);
}

TEST_CASE("library: arguments have defaults, types and units") {
  const auto echo = [](Process& self) { return self.argument(self.rank() == 0 ? "size" : "name"); };
  const Registry registry{.applications = {{"app", {echo, {{"size", 1}, {"name", Value()}}}}}};
  const auto with = [&](const Settings& settings) {
    return run({.json = app_scenario, .settings = settings}, registry);
  };
  CHECK(answers_of(with({"workload.arguments.name=x"})) == Answers{1, "x"});
  CHECK(answers_of(with({"workload.arguments.name=7", "workload.arguments.size=2KiB"})) == Answers{2048, 7});
  CHECK(message_of<InputError>([&] { with({}); }) == Containing{R"(app needs "name")"});
  CHECK(message_of<InputError>([&] { with({"workload.arguments.sise=1"}); }) == Containing{R"("size")"});
  CHECK(message_of<InputError>([&] { with({"workload.arguments.size=1.5"}); }) == Containing{"whole"});
}

TEST_CASE("library: explore finds an answer that depends on timing, and run reproduces it") {
  const Source source{.json = app_scenario, .settings = {"ranks=3"}};
  const Exploration sound = explore(source, {.applications = {{"app", {pass_around}}}}, 40);
  CHECK(sound.runs == 40);
  CHECK_FALSE(sound.failure);

  Registry registry{.applications = {{"app", {assume_an_order}}}};
  const Exploration found = explore(source, registry, 200);
  REQUIRE(found.failure);
  CHECK(found.failure->result.answers.at(0) == 2);
  const Result again = run({.json = found.failure->scenario}, registry);
  CHECK_FALSE(again.passed);
  CHECK(again.answers == found.failure->result.answers);

  registry.applications["app"].depends_on_timing = true;
  CHECK_FALSE(explore(source, registry, 200).failure);
}

TEST_CASE("application: wrong bytes are found although another message of the same sender was truncated") {
  const auto function = [](Process& self) -> Value {
    std::array<char, 64> bytes{};
    if (self.rank() == 0) return self.send(1, 0, bytes).ok() && self.send(1, 0, bytes).ok();
    return !self.receive(0, 0, bytes[0]).ok() && self.receive(0, 0, bytes).ok();
  };
  CHECK(run_function(function).outcome == "failed");
  const Result corrupted = run_function(
      function, "sim",
      {"protocol.checksum=false", R"(faults=[{"action": "corrupt", "frame": "eager", "nth": 2}])"});
  CHECK(corrupted.outcome == "violated");
  CHECK(diagnosis_of(corrupted) == Containing{"from rank 0 reached rank 1 with wrong bytes"});
}

} // namespace twinrail::test
