// Loss that neither end is told of.

#include <fmt/core.h>

#include "real_backends.hpp"

namespace twinrail::test {

TEST_CASE("every pattern keeps its digest under silent loss, on sim and shm") {
  for (const Backend backend : both_backends) check_patterns_under_loss_on(backend);
}

TEST_CASE("the only frame in flight is resent no sooner than ack_timeout, whichever way it vanishes") {
  constexpr std::string_view text =
      R"({"protocol": {"ack_timeout": "20ms"}, "workload": {"pattern": "pingpong", "size": 8, "count": 30}})";
  // The fifth frame goes to a receive buffer, and the twenty-fifth to the ring.
  for (const std::string fault :
       {R"("lose", "to": 1, "frame": "eager", "nth": 5)", R"("lose", "to": 1, "frame": "eager", "nth": 25)",
        R"("corrupt", "part": "header", "to": 1, "frame": "eager", "nth": 25)",
        R"("rail_down", "rank": 0, "after_frames": 24, "for": "5ms")"}) {
    INFO(fault);
    for (const Backend backend : {Backend::sim, Backend::shm, Backend::udp}) {
      const Result result =
          passing(run_text(text, {fmt::format(R"(faults=[{{"action": {}}}])", fault)}, backend));
      CHECK(result.counters.retransmits == 1);
      CHECK(result.counters.written_off == 1);
      CHECK(result.elapsed_ns >= 20'000'000);
      if (backend == Backend::sim) CHECK(result.elapsed_ns < 20'100'000);
    }
  }
}

TEST_CASE("a host that drops a frame knows that its buffer is free, and one that loses it does not") {
  const auto elapsed_with = [](std::string_view action) {
    return passing(
               run_text(
                   R"({"protocol": {"ack_timeout": "10ms", "receive_credits": 1}, "workload": {"pattern": "pingpong", "size": 8, "count": 1}})",
                   {fmt::format(R"(faults=[{{"action": "{}", "to": 1, "nth": 1}}])", action)}))
        .elapsed_ns;
  };
  CHECK(elapsed_with("drop") < 5'000);
  CHECK(elapsed_with("lose") > 10'000'000);
}

TEST_CASE("nobody knows of packets that a switch has dropped until ack_timeout") {
  const Result result =
      passing(run_text(R"({"ranks": 33, "payload": "none", "rails": [{"model": "queue", "buffer": "16KiB"}],
      "protocol": {"ack_timeout": "10ms", "receive_credits": 1}, "workload": {"pattern": "incast", "size": 4000, "count": 1}})"));
  CHECK(result.rails[0].drops > 0);
  CHECK(result.counters.retransmits == result.rails[0].drops);
  CHECK(result.elapsed_ns > 10'000'000);
}

TEST_CASE("without a fault nothing is resent, however long the route or the peer's computation") {
  for (const std::string rail : {R"("latency": "80ms")", R"("latency": "80ms", "kind": "sctp")",
                                 R"("latency": "80ms", "kind": "ofi", "loss": 0.01)",
                                 R"("latency": "80ms", "model": "queue")", R"("bandwidth": "1Mbps")"}) {
    for (const char* size : {"8", "1MiB"}) {
      INFO(rail, " ", size);
      const Result result =
          passing(run_text(R"({"ranks": 3, "payload": "none", "protocol": {"ack_timeout": "10us"},
          "workload": {"pattern": "alltoall", "count": 20}})",
                           {"rails=[{" + rail + "}]", fmt::format("workload.size={}", size)}));
      CHECK(result.counters.probes > 0);
      CHECK(result.counters.retransmits + result.counters.written_off == 0);
    }
  }
  for (const Backend backend : {Backend::sim, Backend::shm, Backend::ofi}) {
    const Result result = passing(run_text(R"({"workload": {"script": {
        "0": [{"op": "isend", "to": 1, "size": 100, "repeat": 300}, {"op": "isend", "to": 1, "size": "1MiB", "repeat": 4}],
        "1": [{"op": "compute", "time": "300ms"}, {"op": "recv", "from": 0, "repeat": 304}]}}})",
                                           {}, backend));
    CHECK(result.counters.probes > 0);
    CHECK(result.counters.retransmits + result.counters.written_off == 0);
  }
}

TEST_CASE("a get does not cross a rail that is down at either end") {
  // The one fragment is announced after 3 us, and its bytes take 84 us more.
  constexpr std::string_view text =
      R"({"protocol": {"transfer": "get", "fragment_size": "1MiB", "first_fragment_size": 0},
      "workload": {"script": {"0": [{"op": "isend", "to": 1, "size": "1MiB"}], "1": [{"op": "recv", "from": 0, "expect": {"within": "1ms"}}]}}})";
  CHECK(passing(run_text(text)).counters.gets == 1);
  for (const int rank : {0, 1}) {
    const Result result = run_text(
        text, {fmt::format(R"(faults=[{{"action": "rail_down", "rank": {}, "at": "3500ns", "for": "5ms"}}])",
                           rank)});
    CHECK(diagnosis_of(result) == Containing{"took 5."});
    CHECK(result.counters.retransmits == 0);
  }
}

TEST_CASE("a simulated rail can be done at once, be full, and refuse") {
  constexpr std::string_view text =
      R"({"protocol": {"transfer": "alternate"}, "workload": {"pattern": "stream", "size": "512KiB", "count": 8}})";
  const Result plain = passing(run_text(text));
  const auto with = [&](const std::string& setting) {
    const Result result = passing(run_text(text, {"rails.net." + setting}));
    CHECK(result.digest == plain.digest);
    CHECK(result.goodput_bps <= 100e9);
    return result.counters;
  };
  CHECK(plain.counters.rail_full + plain.counters.single_copy_refusals == 0);
  CHECK(with("send_queue=1").rail_full > 0);
  CHECK(with("refuses_single_copy=true").single_copy_refusals > 0);
  CHECK(with("inline_size=64KiB").gets == plain.counters.gets);
  const Result within_node = passing(run_text(text, {R"(rails=[{"name": "shm", "inline_size": "64KiB"}])"}));
  CHECK(within_node.counters.gets > 0);
  CHECK(within_node.goodput_bps <= 80e9);
}

TEST_CASE("an ack that waits while its rank computes does not lengthen the next recovery") {
  const Result result = passing(run_text(R"({"rails": [{"inline_size": 256}], "workload": {"script": {
      "0": [{"op": "send", "to": 1, "size": 8}, {"op": "compute", "time": "5s"}, {"op": "send", "to": 1, "size": 8}],
      "1": [{"op": "recv", "from": 0, "size": 8, "repeat": 2}]}}, "faults": [{"action": "lose", "frame": "eager", "nth": 2}]})"));
  CHECK(result.counters.retransmits == 1);
  CHECK(result.elapsed_ns < 5'000'200'000);
}

} // namespace twinrail::test
