#include <fmt/core.h>
#include <unistd.h>

#include <csignal>
#include <set>

#include "backends/posix/child_process.hpp"
#include "real_backends.hpp"
#include "studies/replay/replay.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::test {
namespace {

namespace fs = std::filesystem;
using reports::listing::Replay;
using studies::replay;
using studies::ReplayMode;
using Verdict = Replay::Verdict;

constexpr std::string_view endless = R"({"workload": {"pattern": "pingpong", "count": 1e9}})";

/// Records a run that never ends, and calls `interrupt` once it is well under way.
void record_until(Backend backend, const fs::path& file, const std::function<void()>& interrupt) {
  scenarios::Scenario scenario = scenarios::parse_scenario(endless, {backend});
  scenario.trace_file = file;
  bool is_done = false;
  run_scenario(scenario, [&](std::uint64_t delivered) {
    if (delivered > 10'000 && !std::exchange(is_done, true)) interrupt();
  });
}

} // namespace

TEST_CASE("the project's own traces replay exactly, and their outcomes hold") {
  std::set<std::string> backends;
  for (const fs::path& file : studies::traces_in(source_path("tests/regression"))) {
    const Replay exact = replay(file);
    CHECK_MESSAGE(exact.verdict == Verdict::identical, summarize(exact));
    const Replay outcome = replay(file, ReplayMode::outcome);
    CHECK_MESSAGE(outcome.verdict == Verdict::outcome_holds, summarize(outcome));
    backends.insert(exact.backend);
  }
  CHECK(backends == std::set<std::string>{"ofi", "sctp", "shm", "sim", "udp", "verbs"});
}

TEST_CASE("every example replays from sim and shm, and recording changes no simulation") {
  const Scratch scratch;
  for (const fs::path& file : scenarios_in("scenarios/examples")) {
    INFO(file.string());
    CHECK(to_json(record(file, scratch / "sim.trace")) == to_json(run_file(file)));
    check_replays(scratch / "sim.trace");
    record(file, scratch / "shm.trace", {}, Backend::shm);
    check_replays(scratch / "shm.trace");
    CHECK(replay(scratch / "shm.trace", ReplayMode::outcome).verdict == Verdict::outcome_holds);
  }
}

TEST_CASE("100 recordings of a lossy shm run all differ, and all replay exactly") {
  const Scratch scratch;
  for (int run = 0; run < 100; ++run) {
    const fs::path file = scratch / fmt::format("{}.trace", run);
    passing(record(example("lossy.json"), file, {"workload.count=4", "expect=null"}, Backend::shm));
    check_replays(file);
    if (run > 0)
      CHECK(studies::compare_traces(scratch / fmt::format("{}.trace", run - 1), file).difference.has_value());
  }
}

TEST_CASE("ofi: recordings replay exactly") { check_recordings_on(Backend::ofi); }

TEST_CASE("runs replay whatever their settings, and however they end") {
  const Scratch scratch;
  const std::vector<Settings> variants{{"protocol.checksum=false", "faults.2.part=header"},
                                       {"protocol.reliability=false", "stall_timeout=200ms"},
                                       {"protocol.transfer=get", "protocol.first_sequence=-20"},
                                       {"protocol.ack_delay=0", "protocol.on_ack_timeout=resend"},
                                       {"rails=[{}, {}]", "protocol.scheduler=adaptive", "ranks_per_node=2"},
                                       {R"(faults=[{"action": "kill", "rank": 1, "after_frames": 30}])"}};
  for (const Backend backend : both_backends) {
    for (Settings settings : variants) {
      INFO(settings.front());
      settings.insert(settings.begin(), {"workload.count=4", "stall_timeout=2s", "protocol.peer_timeout=2s"});
      record(example("lossy.json"), scratch / "a.trace", settings, backend);
      check_replays(scratch / "a.trace");
    }
  }
}

TEST_CASE("a simulation's trace is a function of scenario and seed, and tells nothing of the payload") {
  const Scratch scratch;
  record(example("lossy.json"), scratch / "a.trace");
  REQUIRE(run_shell(R"("$1" run "$2" --record "$3")",
                    {TWINRAIL_PROGRAM, example("lossy.json"), scratch / "b.trace"})
              .status == 0);
  CHECK(read_file(scratch / "a.trace") == read_file(scratch / "b.trace"));

  record(example("lossy.json"), scratch / "none.trace", {"payload=none"});
  const auto comparison = studies::compare_traces(scratch / "a.trace", scratch / "none.trace");
  CHECK(comparison.changes == std::vector<std::string>{"payload=none"});
  CHECK_FALSE(comparison.difference.has_value());
}

TEST_CASE("a changed parameter shows as the first decision that differs") {
  const Scratch scratch;
  const fs::path file = scratch / "a.trace";
  record(example("pingpong.json"), file, {"workload.warmup=0", "expect=null"});
  const Replay changed = replay(file, ReplayMode::exact, {"protocol.ring_threshold=3"});
  REQUIRE(changed.verdict == Verdict::diverged);
  // Rank 1's third message arrives five trips of 1.00416 us after the start.
  CHECK(summarize(changed) == Containing{"diverged at rank 1, 5.021 µs after the start"});
  CHECK(to_text(*changed.difference->expected, changed.setting) == Containing{"complete  request=0 peer=0"});
  CHECK(to_text(*changed.difference->actual, changed.setting) == Containing{"make_ring rail=net peer=0"});
  CHECK(changed.difference->before.back().message->text() == "0:1:2");
}

TEST_CASE("a timer that goes off earlier or later than recorded is a difference") {
  const Scratch scratch;
  const fs::path file = scratch / "a.trace";
  record(source_path("tests/regression/lost-ack.json"), file, {"protocol.ack_timeout=100us"});
  const Replay earlier = replay(file, ReplayMode::exact, {"protocol.ack_timeout=99us"});
  CHECK(summarize(earlier) == Containing{"diverged at rank 0, 99.01 µs after"});
  CHECK_FALSE(earlier.difference->expected.has_value());
  const Replay later = replay(file, ReplayMode::exact, {"protocol.ack_timeout=101us"});
  CHECK(summarize(later) == Containing{"diverged at rank 0, 100 µs after"});
  CHECK_FALSE(later.difference->actual.has_value());
}

TEST_CASE(
    "another ring threshold fails exact replay and keeps the outcome, and only then is a trace renewed") {
  const Scratch scratch;
  const fs::path file = scratch / "a.trace";
  const Settings harmless{"protocol.ring_threshold=3"};
  const Settings harmful{"protocol.checksum=false"};
  for (const Backend backend : both_backends) {
    passing(record(example("lossy.json"), file, {}, backend));
    const std::string original = read_file(file);
    CHECK(replay(file, ReplayMode::exact, harmless).verdict == Verdict::diverged);
    CHECK(replay(file, ReplayMode::outcome, harmless).verdict == Verdict::outcome_holds);
    CHECK(replay(file, ReplayMode::update).verdict == Verdict::identical);
    const Replay refused = replay(file, ReplayMode::update, harmful);
    CHECK(refused.verdict == Verdict::outcome_differs);
    CHECK(refused.diagnosis.at(0) == "The outcome is violated, and was completed.");
    CHECK(read_file(file) == original);

    CHECK(replay(file, ReplayMode::update, harmless).verdict == Verdict::updated);
    check_replays(file);
    CHECK(replay(file, ReplayMode::outcome).verdict == Verdict::outcome_holds);
    CHECK(reports::files_in(scratch / "").size() == 1);
  }
}

TEST_CASE("--outcome compares the digest and the expectations, under the faults as they fell") {
  const Scratch scratch;
  const fs::path file = scratch / "a.trace";
  // With these, the seed decides nothing but where the faults fall.
  const Settings unjittered{"faults.3.jitter=null", "protocol.congestion_control=none"};
  const Result recorded = record(example("lossy.json"), file, unjittered);
  CHECK(replay(file, ReplayMode::outcome, {"workload.size=99KiB"}).diagnosis.at(0) ==
        Containing{"The digest is"});
  CHECK(replay(file, ReplayMode::outcome, {"expect.counters.failovers=1"}).diagnosis.at(0) ==
        Containing{"Unmet: counters.failovers is 0"});
  // Left to chance, they would fall on other frames.
  const Settings pinned{fmt::format("expect.counters.retransmits={}", recorded.counters.retransmits),
                        "seed=99"};
  REQUIRE(run_file(example("lossy.json"), {unjittered[0], unjittered[1], "seed=99"}).counters.retransmits !=
          recorded.counters.retransmits);
  CHECK(replay(file, ReplayMode::outcome, pinned).verdict == Verdict::outcome_holds);
}

TEST_CASE("a timer after a rank's last event is a difference") {
  const Scratch scratch;
  const fs::path file = scratch / "a.trace";
  const auto scenario = scratch.write("s.json", R"({"protocol": {"ack_delay": "1ms"}, "workload": {"script": {
      "0": [{"op": "send", "to": 1, "size": 8}], "1": [{"op": "recv", "from": 0, "size": 8}]}}})");
  // Rank 1 takes the message and is then idle for as long as rank 0 computes.
  const Settings unacked{
      "protocol.ack_delay=10ms", "protocol.ack_timeout=1s", "time_limit=5ms",
      R"(workload.script.0=[{"op": "send", "to": 1, "size": 8}, {"op": "compute", "time": "1s"}])"};
  record(scenario, file, unacked);
  check_replays(file);
  CHECK(summarize(replay(file, ReplayMode::exact, {"protocol.ack_delay=2ms"})) ==
        Containing{"diverged at rank 1, 2.001 ms after"});
}

TEST_CASE("a setting that could not affect a replay is refused") {
  const Scratch scratch;
  const fs::path file = scratch / "a.trace";
  record(example("lossy.json"), file, {"workload.count=2", "expect=null"});
  CHECK_THROWS_WITH(replay(file, ReplayMode::exact, {"rails.0.latency=5us"}),
                    doctest::Contains("--set rails.0.latency: only the protocol's keys"));
  CHECK_THROWS_WITH(replay(file, ReplayMode::outcome, {"faults.0.probability=0"}),
                    doctest::Contains("replayed as recorded"));
  CHECK(replay(file, ReplayMode::exact, {"rails.0.protocol.ack_batch=1"}).verdict == Verdict::diverged);
}

TEST_CASE("a trace is not renewed if its fault would no longer fire") {
  const Scratch scratch;
  const fs::path file = scratch / "a.trace";
  record(source_path("tests/regression/lost-fragment.json"), file, {"expect=null"});
  const Settings all_eager{"protocol.eager_limit=1MiB"};
  CHECK(replay(file, ReplayMode::outcome, all_eager).verdict == Verdict::outcome_holds);
  CHECK(replay(file, ReplayMode::update, all_eager).diagnosis.at(0) == Containing{"no longer does"});
  check_replays(file);
}

TEST_CASE("a trace needs no other file") {
  const Scratch scratch;
  const auto platform = scratch.write("links.xml", read_file(example("two_sites.xml")));
  record(example("platform.json"), scratch / "a.trace", {"rails.wan.platform=" + platform.string()});
  fs::remove(platform);
  check_replays(scratch / "a.trace");
  CHECK(replay(scratch / "a.trace", ReplayMode::update, {"protocol.ack_batch=1"}).verdict ==
        Verdict::updated);
  CHECK(replay(scratch / "a.trace", ReplayMode::outcome).verdict == Verdict::outcome_holds);
}

TEST_CASE("a run that crashed replays up to that point, and fails") {
  const Scratch scratch;
  for (const Backend backend : both_backends) {
    const fs::path file = scratch / "a.trace";
    try {
      record_until(backend, file, [] { kill(children_of(getpid()).back(), SIGABRT); });
    } catch (const std::runtime_error& crash) {
      CHECK(std::string(crash.what()) == Containing{"the simulation of"});
    }
    for (const ReplayMode mode : {ReplayMode::exact, ReplayMode::outcome, ReplayMode::update}) {
      const Replay cut = replay(file, mode);
      CHECK(cut.verdict == Verdict::cut_short);
      CHECK(cut.events > 50'000);
      CHECK(cut.diagnosis.at(0) == Containing{"was ended by signal 6"});
    }
  }
}

TEST_CASE("a run that was killed with its supervisor replays up to that point, and fails") {
  const Scratch scratch;
  for (const Backend backend : both_backends) {
    backends::ChildProcess job([&] {
      record_until(backend, scratch / "a.trace", [] { (void)raise(SIGKILL); });
      return std::string();
    });
    while (!job.ended()) backends::ChildProcess::wait_for_any(std::array{&job}, std::chrono::seconds(1));
    const Replay cut = replay(scratch / "a.trace");
    CHECK(cut.verdict == Verdict::cut_short);
    CHECK(cut.events > 10'000);
    CHECK(cut.diagnosis.at(0) == Containing{"its run was killed"});
  }
}

TEST_CASE("--record replaces nothing but a trace, and not even that for a run that is refused") {
  const Scratch scratch;
  const auto notes = scratch.write("notes.txt", "mine");
  CHECK_THROWS_AS(record(example("pingpong.json"), notes), InputError);
  CHECK(read_file(notes) == "mine");

  record(example("pingpong.json"), scratch / "a.trace");
  const std::string before = read_file(scratch / "a.trace");
  CHECK_THROWS_AS(
      record(example("pingpong.json"), scratch / "a.trace", {"rails.net.device=absent"}, Backend::verbs),
      Unavailable);
  CHECK(read_file(scratch / "a.trace") == before);
  CHECK(reports::files_in(scratch / "").size() == 2);
  CHECK_THROWS_WITH(record(example("pingpong.json"), "/dev/full"), doctest::Contains("No space left"));
}

} // namespace twinrail::test
