// The queue model against the flow model and against arithmetic. At 100 Gb/s a byte takes 0.08 ns.

#include <fmt/core.h>

#include "support.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::test {
namespace {

constexpr std::string_view incast = R"({"ranks": 9, "rails": [{"model": "queue"}],
    "workload": {"pattern": "incast", "size": "256KiB", "count": 4}})";

const reports::LinkUse& busiest_link(const Result& result) {
  return *std::ranges::max_element(result.rails[0].links, {}, &reports::LinkUse::bytes);
}

} // namespace

TEST_CASE("queue: uncontended transfers take within 2% of the flow model's time") {
  for (const char* topology : {"null", R"({"type": "fat_tree", "down": [1, 2], "up": [1, 1]})",
                               R"({"type": "torus", "dimensions": [4, 4]})"}) {
    for (const char* pattern : {"pingpong", "stream"}) {
      for (const int size : {0, 8, 4096, 4097, 100'000, 4 << 20}) {
        INFO(topology, " ", pattern, " ", size);
        const std::string text = fmt::format(R"({{"payload": "none", "rails": [{{"topology": {}}}],
            "workload": {{"pattern": "{}", "size": {}, "count": 20}}}})",
                                             topology, pattern, size);
        const Result flow = passing(run_text(text));
        for (const char* packet : {"rails.net.packet_size=256", "rails.net.packet_size=9000"}) {
          const Result queue = passing(run_text(text, {"rails.net.model=queue", packet}));
          CHECK(queue.elapsed_ns == doctest::Approx(flow.elapsed_ns).epsilon(0.02).scale(0));
          CHECK(queue.digest == flow.digest);
        }
      }
    }
  }
}

TEST_CASE("queue: a small message waits behind what is queued before it, which no flow does") {
  // Two senders fill the link to rank 0 at twice its rate, so after 40 us as much again is waiting there.
  constexpr std::string_view text = R"({"ranks": 4, "payload": "none", "protocol": {"eager_limit": "1MiB"},
      "workload": {"script": {
        "0": [{"op": "irecv", "from": 1}, {"op": "irecv", "from": 2},
              {"op": "recv", "from": 3, "expect": {"within": "42us"}}],
        "1": [{"op": "send", "to": 0, "size": "1MiB"}],
        "2": [{"op": "send", "to": 0, "size": "1MiB"}],
        "3": [{"op": "compute", "time": "40us"}, {"op": "send", "to": 0, "size": 8}]}}})";
  CHECK(run_text(text).passed);
  CHECK(diagnosis_of(run_text(text, {"rails.net.model=queue"})) == Containing{"took 81."});
}

TEST_CASE("queue: a lossless incast fills one queue, and its link's figures add up") {
  const Result result = passing(run_text(incast));
  const reports::LinkUse& link = busiest_link(result);
  CHECK(result.rails[0].links.size() == 2 * 9);
  CHECK(result.rails[0].drops == 0);
  CHECK(result.counters.retransmits == 0);
  CHECK(link.bytes == doctest::Approx(8 * 4 * 256 * 1024).epsilon(0.002));
  CHECK(link.busy_ns == doctest::Approx(0.08 * static_cast<double>(link.bytes)).epsilon(0.001));
  CHECK(link.busy_ns == doctest::Approx(result.elapsed_ns).epsilon(0.02));
  CHECK(link.peak_queue_bytes == result.rails[0].peak_queue_bytes);
  CHECK(link.peak_queue_bytes > 1'000'000);

  const std::string bound =
      fmt::format(R"(expect={{"rails": {{"net": {{"links": {{"{}": {{"drops": 1}}}}}}}}}})", link.name);
  CHECK(run_text(incast, {bound}).unmet.at(0) == Containing{link.name + ".drops is 0, expected at least 1"});
}

TEST_CASE("queue: an incast into small buffers loses frames, and the ack timers recover them") {
  const Result lossless = passing(run_text(incast));
  for (const char* way : {"protocol.transfer=put", "protocol.transfer=get", "protocol.single_copy=false"}) {
    INFO(way);
    const Result result = passing(run_text(incast, {"rails.net.buffer=128KiB", way}));
    CHECK(result.digest == lossless.digest);
    CHECK(result.elapsed_ns > lossless.elapsed_ns);
    CHECK(result.rails[0].drops > 0);
    CHECK(result.rails[0].drops == busiest_link(result).drops);
    CHECK(result.rails[0].peak_queue_bytes <= 128 * 1024);
  }
  const Result result = run_text(incast, {"rails.net.buffer=128KiB"});
  CHECK(result.counters.retransmits > 0);
  CHECK(result.counters.ack_timeouts > 0);
  CHECK(run_text(incast, {"rails.net.buffer=128KiB", "protocol.reliability=false"}).outcome ==
        Outcome::stalled);
}

TEST_CASE("queue: every example keeps its deliveries") {
  for (const auto& file : scenarios_in("scenarios/examples")) {
    INFO(file.string());
    const Settings any_time{"payload=none", "expect=null"};
    Settings on_queues = any_time;
    on_queues.emplace_back("rails.0.model=queue");
    check_same_deliveries(file, passing(run_file(file, on_queues)), run_file(file, any_time));
  }
}

TEST_CASE("queue: only this model has buffers") {
  CHECK_THROWS_WITH_AS(run_text(incast, {"rails.net.model=flow", "rails.net.buffer=1MiB"}),
                       doctest::Contains("only queues have buffers"), InputError);
}

} // namespace twinrail::test
