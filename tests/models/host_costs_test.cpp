// Each cost against arithmetic. A rail is so fast here that bytes take no time on it.

#include <fmt/core.h>

#include "support.hpp"

namespace twinrail::test {
namespace {

constexpr std::string_view on_fast_rail =
    R"({"payload": "none", "rails": [{"bandwidth": "100Tbps", "latency": "1us"}],
    "protocol": {"reliability": false, "ring_slots": 1000, "receive_credits": 1000},
    "workload": {"pattern": "pingpong", "size": 8, "count": 10, "warmup": 50}})";

/// In nanoseconds, beyond that of the same run without the cost.
double added_one_way(const Settings& costs, Settings settings = {}) {
  const Result without = passing(run_text(on_fast_rail, settings));
  for (const std::string& cost : costs) settings.push_back("rails.net." + cost);
  const Result with = passing(run_text(on_fast_rail, settings));
  return static_cast<double>(with.elapsed_ns - without.elapsed_ns) /
         static_cast<double>(with.messages.delivered);
}

doctest::Approx about(double value) { return doctest::Approx(value).epsilon(0.01); }

} // namespace

TEST_CASE("host costs: a ring has overheads of its own, and so a saving") {
  const Settings costs{"send_overhead=300ns", "receive_overhead=300ns", "ring_send_overhead=200ns",
                       "ring_receive_overhead=50ns"};
  CHECK(added_one_way(costs) == about(250));
  CHECK(added_one_way(costs, {"protocol.ring_slots=0"}) == about(600));
  CHECK(added_one_way({"send_overhead=300ns"}) == about(300));
}

TEST_CASE("host costs: an ack frame takes the usual overheads, unless it has its own") {
  const auto stream_with = [](const std::string& cost) {
    return passing(
        run_text(on_fast_rail, {"workload.pattern=stream", "workload.count=640", "workload.window=640",
                                "protocol.reliability=true", "protocol.ring_slots=0",
                                "rails.net.receive_overhead=1us", "rails.net.send_overhead=1us", cost}));
  };
  const Result usual = stream_with("seed=1");
  CHECK(usual.counters.ack_frames > 10);
  CHECK(stream_with("rails.net.ack_overhead=0s").elapsed_ns == about(642'000));
  CHECK(usual.elapsed_ns > 650'000);
}

TEST_CASE("host costs: a rank looks at each of its rings when frames have arrived") {
  CHECK(added_one_way({"ring_poll=40ns"}) == about(40));
  CHECK(added_one_way({"ring_poll=40ns"}, {"protocol.ring_slots=0"}) == 0);
  CHECK(added_one_way({"ring_poll=40ns"},
                      {"ranks=9", "workload.pattern=pairwise", "protocol.ring_threshold=1"}) *
            9 ==
        about(8 * 40));
}

TEST_CASE("host costs: reliability and checksums cost only while they are on") {
  const Settings costs{"reliability_overhead=100ns", "checksum_bandwidth=1GB/s"};
  CHECK(added_one_way(costs, {"workload.size=1000"}) == 0);
  CHECK(added_one_way(costs, {"workload.size=1000", "protocol.reliability=true"}) ==
        about(2 * 100 + 2 * 1000));
  CHECK(added_one_way(costs, {"workload.size=1000", "protocol.reliability=true",
                              "protocol.checksum=false"}) == about(2 * 100));
  // One fragment, whichever way its bytes travel.
  for (const char* movement :
       {"protocol.transfer=put", "protocol.transfer=get", "protocol.single_copy=false"}) {
    INFO(movement);
    CHECK(added_one_way({"checksum_bandwidth=1GB/s"},
                        {"workload.size=50000", "protocol.first_fragment_size=0", "protocol.checksum=true",
                         movement}) == about(2 * 50'000));
  }
}

TEST_CASE("host costs: a buffer is registered once, or for every message") {
  const Settings costs{"registration_overhead=5us", "registration_bandwidth=10GB/s"};
  const Settings large{"workload.size=1MB", "workload.warmup=0"};
  CHECK(added_one_way(costs, large) * 10 == about(105'000));
  CHECK(added_one_way({costs[0], costs[1], "registers_every_time=true"}, large) == about(105'000));
  CHECK(added_one_way(costs, {"workload.warmup=0"}) == 0);
}

TEST_CASE("host costs: two ranks connect once, and no timer takes that for a loss") {
  CHECK(added_one_way({"connect_time=1ms"}, {"workload.warmup=0"}) * 20 == about(1e6));
  CHECK(added_one_way({"connect_time=1ms"}) == 0);
  const Result slow = passing(run_text(on_fast_rail, {R"(rails=[{"connect_time": "1s"}, {"exclusivity": 1}])",
                                                      "workload.warmup=0", "protocol.reliability=true"}));
  CHECK(slow.counters.retransmits + slow.counters.failovers == 0);
  CHECK(slow.elapsed_ns == about(1e9));
}

TEST_CASE("the result has each rank's memory for rings and receive buffers") {
  constexpr std::string_view incast =
      R"({"ranks": 6, "protocol": {"ring_peers": 3, "ring_slots": 8, "eager_limit": 1000, "receive_credits": 10},
      "rails": [{"verbs": {"shared_receive_buffers": 0}}],
      "workload": {"pattern": "incast", "size": 8, "count": 100}})";
  constexpr std::uint64_t buffer = 65536;
  const reports::Memory memory = reports::result_from_json(to_json(passing(run_text(incast)))).memory;
  CHECK(memory.ring_bytes == 3 * 8 * 1000);
  CHECK(memory.receive_buffer_bytes == buffer * 5 * 10);
  REQUIRE(memory.ranks.size() == 2);
  CHECK((memory.ranks[1].first == 1 && memory.ranks[1].last == 5));
  CHECK(memory.ranks[1].receive_buffer_bytes == 10 * buffer);
  CHECK(run_text(incast, {"rails.net.verbs.shared_receive_buffers=7"}).memory.receive_buffer_bytes ==
        7 * buffer);
  // For each of five peers, a small buffer for each credit and slot, and sixteen of 4 KiB for each credit.
  CHECK(run_text(incast, {"rails.net.verbs.shared_receive_buffers=auto"}).memory.receive_buffer_bytes ==
        5 * (18 * 512 + 10 * buffer));
  CHECK(run_text(incast, {}, Backend::shm).memory == run_text(incast, {"rails.net.kind=shm"}).memory);
}

TEST_CASE("slow copies bring no ack timeout") {
  const Result result =
      passing(run_text(R"({"rails": [{"copy_bandwidth": "1GB/s"}], "protocol": {"single_copy": false},
      "workload": {"pattern": "stream", "size": "1MiB", "count": 20}})"));
  CHECK(result.counters.ack_timeouts == 0);
}

} // namespace twinrail::test
