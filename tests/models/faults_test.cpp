#include <fmt/core.h>

#include "support.hpp"

namespace twinrail::test {
namespace {

constexpr std::string_view ten_messages = R"({"workload": {"script": {
    "0": [{"op": "isend", "to": 1, "size": 100, "repeat": 10}], "1": [{"op": "irecv", "from": 0, "repeat": 10}]}}})";

Result with_fault(std::string_view fault, Backend backend = Backend::sim, Settings settings = {}) {
  settings.push_back(fmt::format("faults=[{{{}}}]", fault));
  return run_text(ten_messages, settings, backend);
}

} // namespace

TEST_CASE("each trigger hits the frames that it says, on both backends") {
  for (const Backend backend : both_backends) {
    const auto fired = [&](std::string_view trigger) {
      const Result result =
          with_fault(fmt::format(R"("action": "duplicate", "frame": "eager", {})", trigger), backend);
      CHECK(result.counters.duplicates == result.faults_injected());
      return result.faults.at(0).fired;
    };
    CHECK(fired(R"("nth": 10)") == 1);
    CHECK(fired(R"("nth": 8, "burst": 5)") == 3);
    CHECK(fired(R"("after_frames": 3)") == 7);
    CHECK(fired(R"("after_frames": 0, "limit": 4)") == 4);
    CHECK(fired(R"("at": "0s")") == 10);
    CHECK(fired(R"("probability": 1, "from": 0, "to": 1, "rail": "net")") == 10);
    CHECK(fired(R"("probability": 1, "from": 1)") == 0);
    CHECK(fired(R"("probability": 1, "to": 0)") == 0);
    CHECK(fired(R"("probability": 0)") == 0);
  }
  // The frames arrive 11.52 ns apart, from 1011.52 ns on.
  CHECK(with_fault(R"("action": "duplicate", "frame": "eager", "at": "1030ns", "for": "30ns")")
            .faults_injected() == 3);
}

TEST_CASE("resends are counted and warm-up is not") {
  for (const Backend backend : both_backends) {
    CHECK(passing(with_fault(R"("action": "drop", "frame": "eager", "nth": 10, "burst": 3)", backend))
              .counters.retransmits == 3);
    const Result result = run_text(R"({"workload": {"pattern": "pingpong", "count": 5, "warmup": 500},
        "faults": [{"action": "duplicate", "frame": "eager", "probability": 1}]})",
                                   {}, backend);
    CHECK(result.faults_injected() == 10);
  }
}

TEST_CASE("a probability is met, and follows the seed") {
  const auto fired = [](int seed) {
    return run_text(R"({"workload": {"pattern": "stream", "count": 20000},
        "faults": [{"action": "duplicate", "frame": "eager", "to": 1, "probability": 0.1}]})",
                    {fmt::format("seed={}", seed)})
        .faults_injected();
  };
  CHECK(fired(1) == doctest::Approx(2000).epsilon(0.07));
  CHECK(fired(1) == fired(1));
  CHECK(fired(1) != fired(2));
}

TEST_CASE("a fault that never fires fails the run, unless it is optional") {
  for (const std::string trigger : {R"("nth": 99)", R"("after_frames": 99)", R"("at": "1h")"}) {
    const Result result = with_fault(R"("action": "rail_down", )" + trigger);
    CHECK(result.outcome == Outcome::completed);
    CHECK(result.unmet.at(0) == Containing{"faults.0 never fired"});
    passing(with_fault(R"("action": "rail_down", "optional": true, )" + trigger));
  }
}

TEST_CASE("what is corrupted is caught by the checksum, or else by the checker") {
  for (const Backend backend : both_backends) {
    for (const char* setting :
         {"payload=checked", "payload=none", "protocol.transfer=get", "protocol.single_copy=false"}) {
      const Settings large{"workload.script.0.0.size=100KiB", setting};
      const std::string_view fault = R"("action": "corrupt", "frame": "fragment", "nth": 2)";
      CHECK(passing(with_fault(fault, backend, large)).counters.checksum_errors == 1);
      const Result unsummed = with_fault(fault, backend, {large[0], setting, "protocol.checksum=false"});
      CHECK(unsummed.outcome == Outcome::violated);
      CHECK(diagnosis_of(unsummed) == Containing{"wrong bytes"});
    }
  }
}

TEST_CASE("without reliability a lost frame is a stall") {
  const Result result =
      with_fault(R"("action": "drop", "nth": 4, "to": 1)", Backend::sim, {"protocol.reliability=false"});
  CHECK(result.outcome == Outcome::stalled);
  CHECK(diagnosis_of(result) == Containing{"Rank 1 holds 6 messages behind one that has not arrived."});
}

TEST_CASE("delays, pauses, stalls and outages take their time, and are no stall of the run") {
  for (const Backend backend : both_backends) {
    for (const char* fault : {R"("action": "delay", "at": 0, "by": "300ms", "to": 1, "frame": "eager")",
                              R"("action": "pause", "rank": 1, "at": 0, "for": "300ms")",
                              R"("action": "pause", "rank": 1, "nth": 5, "for": "300ms")",
                              R"("action": "rail_stall", "to": 0, "at": 0, "for": "300ms")",
                              R"("action": "rail_down", "to": 0, "at": 0, "for": "300ms")"}) {
      const std::string text = fault;
      INFO(text);
      const Result result =
          passing(with_fault(fault, backend, {"stall_timeout=250ms", "protocol.peer_timeout=1s"}));
      CHECK(result.elapsed_ns >= 300'000'000);
      CHECK((result.counters.retransmits > 0) ==
            (text.find("delay") != std::string::npos || text.find("down") != std::string::npos));
    }
  }
}

TEST_CASE("a slow rail delivers at its share of the bandwidth, whatever other faults do") {
  for (const char* other :
       {"", R"(, {"action": "delay", "probability": 1, "by": "1ns", "frame": "rendezvous"})",
        R"(, {"action": "rail_slow", "at": "10us", "for": "10us", "factor": 100})"}) {
    const Result result =
        run_text(R"({"payload": "none", "workload": {"pattern": "stream", "size": "4MiB", "count": 8}})",
                 {fmt::format(R"(faults=[{{"action": "rail_slow", "at": 0, "factor": 4}}{}])", other)});
    CHECK(result.goodput_bps == doctest::Approx(25e9).epsilon(0.01));
  }
  const Result delayed =
      run_text(R"({"payload": "none", "workload": {"pattern": "stream", "size": "4MiB", "count": 8},
      "faults": [{"action": "rail_slow", "at": 0, "factor": 4}, {"action": "delay", "probability": 1, "by": "1ns"}]})");
  CHECK(delayed.goodput_bps <= 25e9);
}

TEST_CASE("a fault that keeps firing does not hide a stall") {
  for (const Backend backend : both_backends) {
    for (const char* fault :
         {R"("action": "delay", "by": "10us")", R"("action": "pause", "rank": 1, "for": "10us")",
          R"("action": "rail_slow", "for": "1h")"}) {
      const Result result = run_text(
          ten_messages,
          {"stall_timeout=300ms", "protocol.peer_timeout=200ms", "time_limit=10s",
           fmt::format(
               R"(faults=[{{"action": "corrupt", "frame": "eager", "probability": 1}}, {{"probability": 1, {}}}])",
               fault)},
          backend);
      CHECK(diagnosis_of(result) == Containing{"Nothing completed"});
    }
  }
}

} // namespace twinrail::test
