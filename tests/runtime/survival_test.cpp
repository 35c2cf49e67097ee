#include <fmt/core.h>

#include "support.hpp"

namespace twinrail::test {
namespace {

/// Exactly 64 fragments.
constexpr std::string_view one_transfer = R"({"rails": [{"name": "a"}, {"name": "b"}],
    "protocol": {"first_fragment_size": 0, "fragment_size": "8KiB"},
    "workload": {"script": {"0": [{"op": "send", "to": 1, "size": "512KiB"}], "1": [{"op": "recv", "from": 0}]}}})";

constexpr std::array<const char*, 2> with_and_without_single_copy{"protocol.single_copy=true",
                                                                  "protocol.single_copy=false"};

std::uint64_t events_of(const Result& result, std::string_view type) {
  return static_cast<std::uint64_t>(std::count_if(result.events.begin(), result.events.end(),
                                                  [&](const auto& event) { return event.type == type; }));
}

} // namespace

TEST_CASE("the faults that production stacks shipped are survived, on both backends") {
  for (const auto& file : scenarios_in("tests/regression")) {
    CHECK(passing(run_file(file)).digest == passing(run_file(file, {}, Backend::shm)).digest);
  }
}

TEST_CASE("every pattern keeps its digest on a bad network") {
  const auto lossy = source_path("scenarios/examples/lossy.json");
  for (const std::string pattern : {"pingpong", "stream", "ring", "pairwise", "incast", "alltoall"}) {
    for (const char* work : {R"("size": 100, "count": 300)", R"("size": "300KiB", "count": 12)"}) {
      const std::string workload = fmt::format(R"(workload={{"pattern": "{}", {}}})", pattern, work);
      INFO(workload);
      const std::string digest = passing(run_file(lossy, {workload, "expect=null", "faults=null"})).digest;
      for (const Backend backend : both_backends) {
        for (const char* single_copy : with_and_without_single_copy) {
          const Result result = passing(
              run_file(lossy, {workload, "expect=null", "faults.3.probability=1", single_copy}, backend));
          CHECK(result.digest == digest);
          CHECK(result.faults_injected() > 0);
        }
      }
    }
  }
}

TEST_CASE("cutting one of two rails at any frame loses and repeats nothing") {
  const Result whole = passing(run_text(one_transfer));
  REQUIRE(whole.counters.fragments == 64);
  for (const char* single_copy : with_and_without_single_copy) {
    for (const char* rail : {"a", "b"}) {
      int cuts = 0;
      for (const int rank : {0, 1}) {
        for (int nth = 1;; ++nth, ++cuts) {
          const std::string fault = fmt::format(
              R"(faults=[{{"action": "rail_down", "rail": "{}", "to": {}, "nth": {}}}])", rail, rank, nth);
          INFO(fault);
          const Result result = run_text(one_transfer, {single_copy, fault});
          if (result.faults_injected() == 0) break;
          CHECK(passing(result).digest == whole.digest);
          if (nth % 8 == 1 && nth <= 32 && rank == 1)
            CHECK(passing(run_text(one_transfer, {single_copy, fault}, Backend::shm)).digest == whole.digest);
        }
      }
      CHECK(cuts > 32);
    }
  }
}

TEST_CASE("1% fragment loss costs little goodput, and only what is lost is resent") {
  for (const char* single_copy : with_and_without_single_copy) {
    const Result result = passing(
        run_text(R"({"payload": "none", "workload": {"pattern": "stream", "size": "4MiB", "count": 128},
        "faults": [{"action": "drop", "frame": "fragment", "probability": 0.01}]})",
                 {single_copy}));
    CHECK(result.goodput_bps > 97e9);
    CHECK(result.faults_injected() > 50);
    CHECK(result.counters.retransmits == result.faults_injected());
  }
}

TEST_CASE("a dead, stuck or lossy rail gives way to one in reserve") {
  for (const Backend backend : both_backends) {
    for (const std::string fault : {R"("rail_down")", R"("rail_down", "reported": true)", R"("rail_stall")",
                                    R"("drop", "frame": "fragment")"}) {
      for (const char* rank : {"0", "1"}) {
        if (fault.starts_with(R"("drop)") && *rank == '0') continue;
        INFO(fault, " at rank ", *rank);
        const Result result = passing(
            run_text(one_transfer,
                     {"rails.b.exclusivity=0", "protocol.receive_credits=4",
                      fmt::format(R"(faults=[{{"rail": "a", "to": {}, "after_frames": 5, "action": {}}}])",
                                  rank, fault)},
                     backend));
        CHECK(result.counters.failovers >= 1);
        CHECK(result.rails[1].payload_bytes > 0);
        if (backend == Backend::sim)
          CHECK(result.events.at(0).recovery_ns < (fault.ends_with("true") ? 10'000 : 3'000'000));
      }
    }
  }
}

TEST_CASE("a needless resend that is lost where frames overtake each other leaks no credits") {
  // Rail b fails just after the first frame has left on it. The copy on rail a is lost, and the fragment that
  // follows is the last frame there, so nothing ever writes the hole off.
  const Result result = passing(run_text(R"({"ranks": 4, "seed": 8404871,
    "rails": [
      {"name": "a", "model": "queue", "routing": "spray", "topology": {"type": "fat_tree", "down": [2, 2], "up": [1, 2]}},
      {"name": "b", "topology": {"type": "fat_tree", "down": [2, 2], "up": [1, 2]}}],
    "workload": {"pattern": "ring", "size": 12601, "count": 1},
    "faults": [{"action": "lose", "nth": 2, "to": 0}, {"action": "lose", "nth": 1, "to": 1},
               {"action": "rail_down", "after_frames": 1, "for": "15ms", "rail": "b", "rank": 3, "reported": true}]})"));
  CHECK(result.counters.retransmits == 2);
  CHECK(result.counters.written_off < result.counters.retransmits);
}

TEST_CASE("a rail that comes back is used again") {
  for (const Backend backend : both_backends) {
    const Result result = passing(run_text(R"({"rails": [{"name": "a"}, {"name": "b", "exclusivity": 0}],
        "workload": {"script": {
          "0": [{"op": "ssend", "to": 1, "size": 1}, {"op": "recv", "from": 2}, {"op": "ssend", "to": 1, "size": "1MiB"}],
          "1": [{"op": "recv", "from": 0, "repeat": 2}],
          "2": [{"op": "compute", "time": "1200ms"}, {"op": "send", "to": 0, "size": 0}]}},
        "ranks": 3, "faults": [{"action": "rail_down", "rail": "a", "to": 1, "at": 0, "for": "300ms"}]})",
                                           {}, backend));
    // Each end gives it up for itself, and the last message is all on it.
    CHECK(events_of(result, "failover") == 2);
    CHECK(events_of(result, "rail_restored") == 2);
    CHECK(result.rails[1].payload_bytes == 1);
  }
}

TEST_CASE("with no rail left, operations fail naming peer and rail, and other peers carry on") {
  constexpr std::string_view text =
      R"({"ranks": 3, "protocol": {"peer_timeout": "400ms"}, "workload": {"script": {
      "0": [{"op": "ssend", "to": 1, "size": 8, "expect": {"error": "peer_failed"}}, {"op": "send", "to": 2, "size": "1MiB", "expect": {}}],
      "1": [{"op": "recv", "from": 0, "expect": {"error": "peer_failed"}}],
      "2": [{"op": "recv", "from": 0, "expect": {}}]}},
      "faults": [{"action": "rail_down", "to": 1, "at": 0}], "expect": {"outcome": "failed"}})";
  for (const Backend backend : both_backends) {
    for (const char* setting :
         {"faults.0.reported=false", "faults.0.reported=true", "faults.0.action=rail_stall"}) {
      const Result result = passing(run_text(text, {setting}, backend));
      CHECK(result.messages.delivered == 1);
      CHECK(diagnosis_of(result) ==
            Containing{"Rank 0's send to rank 1 (tag 0), step 0 of its script, ended with peer_failed: "
                       "rank 1 cannot be reached on rail net"});
    }
  }
}

TEST_CASE("messages that are lost with their peer fail the run, even if no operation notices") {
  for (const Backend backend : both_backends) {
    const Result result = run_text(R"({"protocol": {"peer_timeout": "200ms"},
        "workload": {"script": {"0": [{"op": "send", "to": 1, "size": 8, "repeat": 3}], "1": [{"op": "recv", "from": 0}]}},
        "faults": [{"action": "rail_down", "rank": 1, "after_frames": 1}]})",
                                   {}, backend);
    CHECK(result.outcome == Outcome::failed);
    CHECK(result.diagnosis ==
          std::vector<std::string>{
              "Rank 1 never got 2 messages from rank 0: they lost each other on rail net."});
  }
}

TEST_CASE("reported failures end a peer only if they cover every rail for peer_timeout") {
  constexpr std::string_view text = R"({"rails": [{"name": "a"}, {"name": "b"}], "workload": {"script": {
      "0": [{"op": "ssend", "to": 1, "size": 8}, {"op": "compute", "time": "300ms"}, {"op": "ssend", "to": 1, "size": 8, "expect": {"within": "5s"}}],
      "1": [{"op": "recv", "from": 0, "repeat": 2}]}},
      "faults": [{"action": "rail_down", "reported": true, "rail": "a", "at": "100ms", "for": "50ms"},
                 {"action": "rail_down", "reported": true, "rail": "b", "at": "200ms", "for": "50ms"}]})";
  for (const Backend backend : both_backends) {
    passing(run_text(text, {}, backend));
    const Result overlapping =
        run_text(text,
                 {"faults.0.for=null", "faults.1.for=null", "protocol.peer_timeout=400ms",
                  "workload.script.0.2.expect.error=peer_failed"},
                 backend);
    CHECK(overlapping.outcome == Outcome::failed);
    CHECK(events_of(overlapping, "peer_failed") == 2);
  }
}

TEST_CASE("a peer that pauses or computes for longer than peer_timeout is not dead") {
  for (const Backend backend : both_backends) {
    for (const char* absence :
         {R"(faults=[{"action": "pause", "rank": 1, "after_frames": 10, "for": "500ms"}])",
          R"(workload.script.1=[{"op": "compute", "time": "500ms"}, {"op": "recv", "from": 0}])"}) {
      const Result result =
          passing(run_text(one_transfer, {"protocol.peer_timeout=100ms", absence}, backend));
      CHECK(result.counters.failovers + result.counters.peers_failed + result.counters.retransmits == 0);
      CHECK(std::count(result.states.begin(), result.states.end(), "silence_excused") == 1);
    }
  }
}

TEST_CASE("the adaptive scheduler follows a rail that slows down and recovers") {
  const auto gigabits = [](const std::string& scheduler, const std::string& fault) {
    const Settings settings{"payload=none", "workload.count=128", "protocol.scheduler=" + scheduler,
                            "faults=[" + fault + "]"};
    return static_cast<double>(
               run_file(source_path("scenarios/examples/two_rails.json"), settings).goodput_bps) /
           1e9;
  };
  const std::string slow = R"({"action": "rail_slow", "rail": "fast", "at": 0)";
  CHECK(gigabits("adaptive", "") > 122);
  // Its fixed shares would give 12.5. It gains a little while the slowed rail has no room for a fragment.
  CHECK(gigabits("weighted", slow + "}") == doctest::Approx(13.7).epsilon(0.02));
  CHECK(gigabits("adaptive", slow + "}") == doctest::Approx(10 + 25).epsilon(0.02));
  CHECK(gigabits("adaptive", slow + R"(, "factor": 100, "for": "3ms"})") > 100);
}

} // namespace twinrail::test
