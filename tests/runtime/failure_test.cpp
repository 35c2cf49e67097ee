// What counts as a failure, and how a diagnosis explains one.

#include <fmt/core.h>

#include "support.hpp"

namespace twinrail::test {

TEST_CASE("two rails that each fail in one direction still carry a ping-pong") {
  for (const Backend backend : both_backends) {
    for (const char* action : {"drop", "lose"}) {
      for (const char* size : {"8", "200KiB"}) {
        const Result result = run_text(
            R"({"rails": [{"name": "a"}, {"name": "b"}], "workload": {"pattern": "pingpong", "count": 5}})",
            {fmt::format("workload.size={}", size),
             fmt::format(
                 R"(faults=[{{"action": "{0}", "rail": "a", "to": 1, "at": 0}}, {{"action": "{0}", "rail": "b", "to": 0, "at": 0}}])",
                 action)},
            backend);
        CHECK(passing(result).counters.failovers > 0);
      }
    }
  }
}

TEST_CASE("a short outage of all rails is survived, whether or not it is reported") {
  constexpr std::string_view text =
      R"({"rails": [{"name": "a"}, {"name": "b"}], "workload": {"pattern": "pingpong", "size": 8, "count": 1000},
      "faults": [{"action": "rail_down", "rail": "a", "rank": 0, "at": "100us", "for": "200us"},
                 {"action": "rail_down", "rail": "b", "rank": 0, "at": "290us", "for": "200us"}]})";
  CHECK(passing(run_text(text)).counters.peers_failed == 0);
  const Result reported = passing(run_text(text, {"faults.0.reported=true", "faults.1.reported=true"}));
  CHECK(reported.counters.outages == 1);
  CHECK(reported.elapsed_ns < 2'010'000 + 1'000'000);
  for (const Backend backend : both_backends)
    passing(run_text(
        text,
        {R"(faults=[{"action": "rail_down", "reported": true, "rank": 0, "after_frames": 50, "for": "20ms"}])"},
        backend));
}

TEST_CASE("a rail that is only slow is not given up") {
  for (const std::string scheduler : {"weighted", "round_robin"}) {
    const Result result = passing(run_text(
        R"({"ranks": 6, "rails": [{"bandwidth": "1Mbps"}, {}], "workload": {"pattern": "alltoall", "size": 12289, "count": 3}})",
        {"protocol.scheduler=" + scheduler}));
    CHECK(result.counters.failovers + result.counters.retransmits == 0);
  }
}

TEST_CASE("a clear-to-send does not wait behind data") {
  // Rank 0's credits and 3.4 ms of its link are taken by eager messages when rank 1's rendezvous matches.
  passing(run_text(
      R"({"payload": "none", "rails": [{"bandwidth": "10Gbps"}], "protocol": {"eager_limit": "64KiB"}, "workload": {"script": {
      "0": [{"op": "isend", "to": 1, "size": "64KiB", "repeat": 100}, {"op": "recv", "from": 1, "expect": {"within": "200us"}}],
      "1": [{"op": "isend", "to": 0, "size": "128KiB"}, {"op": "recv", "from": 0, "repeat": 100}]}}})"));
}

TEST_CASE("acks that are owed leave before a rank starts to compute") {
  constexpr std::string_view text = R"({"payload": "none",
      "rails": [{"name": "fast", "bandwidth": "100Gbps", "latency": "1us"}, {"name": "slow", "bandwidth": "25Gbps", "latency": "30us"}],
      "workload": {"script": {"0": [{"op": "send", "to": 1, "size": "2MiB", "expect": {"within": "1ms"}}],
                              "1": [{"op": "recv", "from": 0}, {"op": "compute", "time": "1s"}]}}})";
  for (const char* delay : {"20us", "0", "100ms"})
    passing(run_text(text, {fmt::format("protocol.ack_delay={}", delay)}));
}

TEST_CASE("after a death, a run that cannot go on has failed, unless it would have stalled anyway") {
  const auto after_death = [](std::string_view others, Backend backend) {
    return run_text(
        fmt::format(
            R"({{"ranks": 4, "stall_timeout": "300ms", "faults": [{{"action": "kill", "rank": 1, "at": "1ms"}}],
        "workload": {{"script": {{"1": [{{"op": "compute", "time": "100ms"}}, {{"op": "send", "to": 0, "size": 8}}], {}}}}}}})",
            others),
        {}, backend);
  };
  for (const Backend backend : both_backends) {
    const Result any_source = after_death(R"("0": [{"op": "recv", "from": "any"}])", backend);
    CHECK(any_source.outcome == Outcome::failed);
    CHECK(any_source.diagnosis.at(0) == "Rank 1 was killed by a fault.");
    CHECK(
        after_death(
            R"("0": [{"op": "recv", "from": "any"}, {"op": "send", "to": 2, "size": 8}], "2": [{"op": "recv", "from": 0}])",
            backend)
            .outcome == Outcome::failed);
    CHECK(after_death(R"("2": [{"op": "recv", "from": 3}], "3": [{"op": "recv", "from": 2}])", backend)
              .outcome == Outcome::stalled);
    CHECK(after_death(R"("2": [{"op": "recv", "from": 3}])", backend).outcome == Outcome::stalled);
  }
}

TEST_CASE("a diagnosis starts with the end of a chain, or with the cycle") {
  const auto diagnose_chain = [](std::string_view last_step) {
    std::string script = fmt::format(R"("15": [{}])", last_step);
    for (int rank = 0; rank < 15; ++rank)
      script += fmt::format(R"(, "{}": [{{"op": "recv", "from": {}}}])", rank, rank + 1);
    return run_text(R"({"ranks": 16, "workload": {"script": {)" + script + "}}}").diagnosis;
  };
  const auto chain = diagnose_chain(R"({"op": "compute", "time": "1us"})");
  CHECK(chain.at(0) == "Rank 15 has no request open, and rank 14 waits for it; it holds up 15 ranks in all.");
  CHECK(chain.at(2) == "Rank 14 waits to receive a message from rank 15 (tag 0).");
  CHECK(diagnose_chain(R"({"op": "recv", "from": 13})").at(0) ==
        "3 ranks wait for each other in a cycle: 13 → 14 → 15 → 13.");
}

TEST_CASE("a diagnosis says a repeated thing once, and an expectation may still quote each") {
  std::string script = R"("0": [{"op": "compute", "time": "1us"}])";
  for (const int rank : {1, 2, 3, 4, 6})
    script += fmt::format(R"(, "{}": [{{"op": "recv", "from": 0}}])", rank);
  const Result result = passing(run_text(R"({"ranks": 7, "workload": {"script": {)" + script + R"(}},
      "expect": {"outcome": "stalled", "diagnosis_contains": "Rank 3 waits to receive"}})"));
  CHECK(result.diagnosis.size() == 3);
  CHECK(result.diagnosis.back() ==
        "Rank 1 waits to receive a message from rank 0 (tag 0). The same holds for ranks 2 to 4, 6.");
}

} // namespace twinrail::test
