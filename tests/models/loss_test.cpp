#include <fmt/core.h>

#include <cmath>
#include <set>

#include "support.hpp"

namespace twinrail::test {

TEST_CASE("each kind recovers from packet loss by itself, and the digest stays") {
  constexpr std::string_view text =
      R"({"ranks": 3, "workload": {"pattern": "alltoall", "size": "200KiB", "count": 10}})";
  const Result clean = passing(run_text(text));
  for (const std::string kind : {"verbs", "sctp", "ofi"}) {
    const Settings settings{"rails.net.kind=" + kind, "rails.net.loss=0.02"};
    const Result lossy = passing(run_text(text, settings));
    CHECK(lossy.digest == clean.digest);
    CHECK(lossy.counters.retransmits == 0);
    CHECK(lossy.elapsed_ns > clean.elapsed_ns);
    const double packets = static_cast<double>(lossy.messages.bytes) / (kind == "verbs" ? 4096 : 1450) +
                           static_cast<double>(lossy.frames() + lossy.counters.gets);
    CHECK(lossy.rails[0].packets_lost / packets == doctest::Approx(0.02).epsilon(0.3).scale(0));
    CHECK(to_json(run_text(text, settings)) == to_json(lossy));
  }
  CHECK_THROWS_WITH(run_text(text, {"rails.net.kind=shm", "rails.net.loss=0.1"}),
                    doctest::Contains("no packets to lose"));
}

TEST_CASE("a lost packet costs a round trip if others follow it, and otherwise the timer") {
  // The rail is so fast that a frame takes no time to leave.
  const auto delays = [](int messages) {
    std::set<std::int64_t> seen;
    for (int seed = 1; seed <= 60; ++seed) {
      const Result result =
          passing(run_text(fmt::format(R"({{"seed": {0}, "protocol": {{"reliability": false}},
          "rails": [{{"kind": "sctp", "loss": 0.05, "latency": "1ms", "bandwidth": "100Tbps"}}],
          "workload": {{"script": {{"0": [{{"op": "isend", "to": 1, "size": 8, "repeat": {1}}}],
                                   "1": [{{"op": "irecv", "from": 0, "repeat": {1}}}]}}}}}})",
                                       seed, messages)));
      seen.insert(result.latency_ns->max / 1000);
    }
    return seen;
  };
  CHECK(delays(1) == std::set<std::int64_t>{1000, 21'000});
  CHECK(delays(8).contains(3000));
}

TEST_CASE("under loss, SCTP's and TCP's throughput follows the square-root law") {
  constexpr std::string_view stream =
      R"({"payload": "none", "rails": [{"bandwidth": "1Gbps", "latency": "20ms"}],
      "workload": {"pattern": "stream", "size": "4MiB", "count": 64}})";
  for (const std::string kind : {"sctp", "ofi"}) {
    for (const double loss : {0.001, 0.01}) {
      const Result result =
          passing(run_text(stream, {"rails.net.kind=" + kind, fmt::format("rails.net.loss={}", loss)}));
      CHECK(result.goodput_bps == doctest::Approx(8 * 1450 / 0.04 * std::sqrt(1.5 / loss)).epsilon(0.15));
      CHECK(result.counters.retransmits == 0);
    }
    // A loss that never happens costs nothing.
    CHECK(run_text(stream, {"rails.net.kind=" + kind, "rails.net.loss=1e-12"}).elapsed_ns ==
          doctest::Approx(run_text(stream, {"rails.net.kind=" + kind}).elapsed_ns).epsilon(0.001));
  }
}

TEST_CASE("under heavy loss, timeouts bound a transport's throughput, and only some have a window") {
  constexpr std::string_view stream =
      R"({"payload": "none", "rails": [{"kind": "ofi", "latency": "1ms", "loss": 0.1}],
      "workload": {"pattern": "stream", "size": "1MiB", "count": 8}})";
  // One packet in a hundred is lost twice, and then nothing moves for 200 ms.
  const double tcp = passing(run_text(stream, {"stall_timeout=100s"})).goodput_bps;
  CHECK(tcp < 8 * 1448 * 100 / 0.2);
  // Padhye's formula, for a TCP without selective acks, gives 1448 B in 0.5 ms + 15.3 ms.
  CHECK(tcp > 8 * 1448 / 0.0158);
  CHECK(passing(run_text(stream, {"rails.net.ofi.provider=verbs"})).goodput_bps > 2 * tcp);
}

TEST_CASE("a farm's tasks wait less for each other's losses on ten streams than on one") {
  const auto farm = source_path("scenarios/examples/farm.json");
  const Result ten = passing(run_file(farm));
  const Result one = passing(run_file(farm, {"rails.net.sctp.streams=1"}));
  const Result ordered = passing(run_file(farm, {"contexts=[]"}));
  const std::int64_t lossless = passing(run_file(farm, {"rails.net.loss=0", "expect=null"})).latency_ns->mean;
  CHECK(one.counters.gaps == 0);
  CHECK(ten.counters.gaps > 50);
  CHECK(1.3 * (ten.latency_ns->mean - lossless) < one.latency_ns->mean - lossless);
  // Streams do not help where an any-tag receive could tell the difference.
  CHECK(1.3 * (ten.latency_ns->mean - lossless) < ordered.latency_ns->mean - lossless);
}

TEST_CASE("a farm goes on without a worker that dies, and ends") {
  for (const Backend backend : both_backends) {
    const Result result =
        run_file(source_path("scenarios/examples/farm.json"),
                 {R"(faults=[{"action": "kill", "rank": 2, "after_frames": 20}])"}, backend);
    CHECK(result.outcome == Outcome::failed);
    CHECK(result.messages.sent == 3000);
  }
}

TEST_CASE("a farm deals every task once, whatever their number and size") {
  for (const Backend backend : both_backends) {
    for (const int count : {0, 1, 29, 500}) {
      for (const int size : {0, 1, 100'000}) {
        const Result result = passing(run_text(
            fmt::format(
                R"({{"ranks": 4, "workload": {{"pattern": "farm", "count": {}, "size": {}, "warmup": 7}}}})",
                count, size),
            {}, backend));
        CHECK(result.messages.sent == count);
        CHECK(result.messages.delivered == count);
        CHECK(result.messages.bytes == count * size);
      }
    }
  }
}

} // namespace twinrail::test
