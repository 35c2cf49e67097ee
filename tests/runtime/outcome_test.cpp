#include "support.hpp"

namespace twinrail::test {

TEST_CASE("a deadlock says who waits for what") {
  for (const Backend backend : both_backends) {
    const Result result = run_text(R"({"stall_timeout": "300ms", "workload": {"script": {
        "0": [{"op": "ssend", "to": 1, "tag": 5, "size": "1KiB"}],
        "1": [{"op": "irecv", "from": 0, "tag": 6, "repeat": 3}]}}})",
                                   {}, backend);
    CHECK(result.outcome == Outcome::stalled);
    CHECK_FALSE(result.passed);
    CHECK(result.diagnosis ==
          std::vector<std::string>{"2 ranks wait for each other in a cycle: 0 → 1 → 0.",
                                   "Nothing completed and no new byte arrived for 300 ms.",
                                   "Rank 0 waits for rank 1 (tag 5) to post a receive for its send of 1 KiB.",
                                   "Rank 1 waits to receive a message from rank 0 (tag 6), 3 times over.",
                                   "Rank 1 has no receive for 1 KiB from rank 0 (tag 5)."});
  }
}

TEST_CASE("computing is no stall, but it counts against the time limit") {
  constexpr std::string_view text = R"({"stall_timeout": "200ms", "workload": {"script": {
      "0": [{"op": "compute", "time": "500ms"}, {"op": "send", "to": 1, "size": 1}], "1": [{"op": "recv", "from": 0}]}}})";
  for (const Backend backend : both_backends) {
    CHECK(passing(run_text(text, {}, backend)).elapsed_ns >= 500'000'000);
    const Result limited = run_text(text, {"time_limit=100ms"}, backend);
    CHECK(limited.outcome == Outcome::stalled);
    CHECK(diagnosis_of(limited) == Containing{"The time limit of 100 ms has passed."});
  }
}

TEST_CASE("a computing rank makes no protocol progress") {
  const Result result = passing(run_text(R"({"workload": {"script": {
      "0": [{"op": "send", "to": 1, "size": "1MiB"}],
      "1": [{"op": "irecv", "from": 0}, {"op": "compute", "time": "10ms"}, {"op": "waitall"}]}}})"));
  CHECK(result.elapsed_ns > 10'000'000 + 80'000);
  CHECK(result.counters.retransmits == 0);
}

TEST_CASE("a script goes on after an error, and its expectations are held to") {
  constexpr std::string_view text = R"({"workload": {"script": {
      "0": [{"op": "send", "to": 1, "tag": 3, "size": 100, "repeat": 2}],
      "1": [{"op": "recv", "from": 0, "tag": "any", "size": 10, "expect": {"error": "truncated"}},
            {"op": "recv", "from": "any", "tag": "any", "expect": {"from": 0, "tag": 3, "size": 100, "within": "10s"}}]}}})";
  for (const Backend backend : both_backends) {
    const Result result = run_text(text, {}, backend);
    CHECK(result.outcome == Outcome::failed);
    CHECK(result.messages.bytes == 110);
    CHECK(diagnosis_of(result) == Containing{"was truncated: the message has 100 bytes and the buffer 10."});
  }
  for (const auto& [setting, complaint] : std::map<std::string, std::string>{
           {"0.expect={}", "got truncated, expected no error"},
           {"0.expect.within=100ns", "expected within 100 ns"},
           {"1.expect.error=peer_failed", "got no error, expected peer_failed"},
           {"1.expect.from=1", "got sender 0, expected 1"},
           {"1.expect.tag=4", "got tag 3, expected 4"},
           {"1.expect.size=99", "got size 100, expected 99"}}) {
    const Result result = run_text(text, {"workload.script.1." + setting});
    CHECK(result.outcome == Outcome::violated);
    CHECK(diagnosis_of(result) == Containing{complaint});
  }
}

TEST_CASE("a message that nobody receives is a violation") {
  for (const Backend backend : both_backends) {
    const Result result = run_text(
        R"({"workload": {"script": {"0": [{"op": "send", "to": 1, "tag": 9, "size": 8}]}}})", {}, backend);
    CHECK(result.outcome == Outcome::violated);
    CHECK(result.diagnosis ==
          std::vector<std::string>{"Rank 1 never received the message of 8 B from rank 0 (tag 9)."});
  }
}

TEST_CASE("expectations bound any number, with units, for all backends or one") {
  const auto unmet = [](const std::string& expect) {
    return run_text(R"({"workload": {"pattern": "pingpong", "size": "1KiB"}})", {"expect=" + expect}).unmet;
  };
  using Sentences = std::vector<std::string>;
  CHECK(unmet(R"({"messages": {"bytes": "2KiB"}, "elapsed_ns": {"min": "2us", "max": 2200}})").empty());
  CHECK(unmet(R"({"elapsed_ns": {"max": "2us"}})") ==
        Sentences{"elapsed_ns is 2171 ns, expected at most 2000 ns"});
  CHECK(unmet(R"({"rails": {"net": {"payload_bytes": {"min": "1MB"}}}})") ==
        Sentences{"rails.net.payload_bytes is 2048 B, expected at least 1000000 B"});
  CHECK(unmet(R"({"outcome": "stalled"})") == Sentences{"outcome is completed, expected stalled"});
  CHECK(unmet(R"({"events": [{"at_ns": {"min": 0}}]})") == Sentences{"the result has no events.0.at_ns"});
  CHECK(unmet(R"({"diagnosis_contains": "x", "digest": "0"})").size() == 2);
  CHECK(unmet(R"({"on": {"shm": {"elapsed_ns": 1}}})").empty());
  CHECK(unmet(R"({"on": {"sim": {"elapsed_ns": 1}}})").size() == 1);
  CHECK(unmet(R"({"elapsed_ns": 1, "on": {"sim": {"elapsed_ns": 2171}}})").empty());
}

} // namespace twinrail::test
