// Congestion control against arithmetic. At 100 Gb/s a byte takes 0.08 ns.

#include <fmt/core.h>

#include "support.hpp"

namespace twinrail::test {
namespace {

constexpr std::string_view drop_tail_incast =
    R"({"ranks": 33, "payload": "none", "rails": [{"model": "queue", "buffer": "256KiB"}],
    "workload": {"pattern": "incast", "size": "1MiB", "count": 4}})";
constexpr const char* standby_rail =
    R"(rails=[{"model": "queue", "buffer": "256KiB"}, {"kind": "ofi", "bandwidth": "1Gbps", "latency": "30us"}])";

double over_ideal(const Result& result) {
  return static_cast<double>(result.elapsed_ns) / (0.08 * static_cast<double>(result.messages.bytes));
}

} // namespace

TEST_CASE("an incast into a drop-tail port takes little more than its bytes need, and condemns no rail") {
  for (const int senders : {8, 31, 127}) {
    for (const std::string buffer : {"64KiB", "256KiB", "1MiB"}) {
      for (int seed = 1; seed <= (senders == 8 ? 10 : 1); ++seed) {
        INFO(senders, " senders, ", buffer, ", seed ", seed);
        const Result result = passing(run_text(
            drop_tail_incast, {standby_rail, fmt::format("ranks={}", senders + 1),
                               fmt::format("rails.net.buffer={}", buffer), fmt::format("seed={}", seed)}));
        CHECK(result.rails[0].drops > 0);
        CHECK(over_ideal(result) > 1);
        CHECK(over_ideal(result) < 1.35);
        CHECK(result.counters.failovers == 0);
      }
    }
  }
}

TEST_CASE("dctcp and receiver_driven deliver everything under faults, on real rails too, and replay") {
  const Scratch scratch;
  const auto lossy = source_path("scenarios/examples/lossy.json");
  const std::string digest = run_file(lossy).digest;
  for (const std::string policy : {"dctcp", "receiver_driven"}) {
    for (const Backend backend : {Backend::sim, Backend::shm, Backend::udp}) {
      INFO(policy, " on ", name_of(backend));
      const Result result = passing(record(
          lossy, scratch / "trace", {"protocol.congestion_control=" + policy, "expect=null"}, backend));
      CHECK(result.digest == digest);
      CHECK(result.counters.retransmits > 0);
      CHECK((result.counters.paced_credits > 0) == (policy == "receiver_driven"));
      check_replays(scratch / "trace");
    }
  }
}

TEST_CASE("a standby rail does not slow an incast") {
  const Result alone = passing(run_text(drop_tail_incast, {"ranks=8"}));
  CHECK(passing(run_text(drop_tail_incast, {"ranks=8", standby_rail})).elapsed_ns <= alone.elapsed_ns * 1.05);
}

TEST_CASE("an incast's time is steady in ack_timeout, and varies with the seed") {
  for (const char* timeout : {"100us", "101us"})
    CHECK(over_ideal(passing(run_text(drop_tail_incast, {fmt::format("protocol.ack_timeout={}", timeout)}))) <
          1.1);
  CHECK(run_text(drop_tail_incast, {"ranks=8", "seed=1"}).elapsed_ns !=
        run_text(drop_tail_incast, {"ranks=8", "seed=2"}).elapsed_ns);
}

TEST_CASE("without congestion control an incast collapses, and with no loss the control changes nothing") {
  const Settings small{"ranks=9", "rails.net.buffer=128KiB", "workload.count=1",
                       "protocol.congestion_control=none"};
  const Result uncontrolled = passing(run_text(drop_tail_incast, small));
  CHECK(over_ideal(uncontrolled) > 2);
  CHECK(uncontrolled.counters.window_cuts + uncontrolled.counters.recuts == 0);

  const auto lossless = [](const std::string& control) {
    return to_json(run_text(drop_tail_incast,
                            {"ranks=9", "rails.net.buffer=1GiB", "protocol.congestion_control=" + control}));
  };
  CHECK(lossless("aimd") == lossless("none"));
}

TEST_CASE("a stream keeps 90% of its link while 1% of all frames are lost") {
  for (const int seed : {1, 2, 3}) {
    const Result result = passing(
        run_text(R"({"payload": "none", "workload": {"pattern": "stream", "size": "1MiB", "count": 64},
        "faults": [{"action": "lose", "probability": 0.01}]})",
                 {fmt::format("seed={}", seed)}));
    CHECK(result.goodput_bps > 90e9);
    CHECK(result.counters.window_cuts > 0);
  }
}

TEST_CASE("two long flows share a port within 65:35") {
  constexpr std::string_view text = R"({"ranks": 3, "payload": "none", "rails": [{"model": "queue"}],
      "workload": {"pattern": "incast", "size": "64MiB", "count": 1}})";
  for (const char* buffer : {"64KiB", "128KiB", "256KiB"}) {
    for (const int seed : {1, 2, 3}) {
      const auto latency =
          passing(run_text(text, {fmt::format("rails.net.buffer={}", buffer), fmt::format("seed={}", seed)}))
              .latency_ns.value();
      // The port is busy throughout, so the faster flow has had half of its bytes by the time that it ends.
      const double first_ends = 2 * static_cast<double>(latency.mean) - static_cast<double>(latency.max);
      CHECK_MESSAGE(static_cast<double>(latency.max) / 2 / first_ends < 0.65, buffer);
    }
  }
}

TEST_CASE("a lost fragment counts as one retransmission, into however many pieces it is recut") {
  const Result result = passing(
      run_text(R"({"rails": [{"model": "queue", "buffer": "1MiB"}], "protocol": {"first_fragment_size": 0},
      "workload": {"pattern": "stream", "size": "64KiB", "count": 1}, "faults": [{"action": "lose", "frame": "fragment", "nth": 1}]})"));
  CHECK(result.counters.recuts == 1);
  CHECK(result.counters.fragments > 2);
  CHECK(result.counters.retransmits == 1);
  CHECK(result.rails[0].payload_bytes == 2 * 65'536);
}

} // namespace twinrail::test
