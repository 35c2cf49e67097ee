#include <numeric>

#include "reports/timeline/breakdown.hpp"
#include "reports/timeline/gauges.hpp"
#include "timeline.hpp"

namespace twinrail::test {
namespace {

using namespace std::chrono_literals;
using namespace reports::timeline;

constexpr std::string_view stream = R"({"workload": {"pattern": "stream", "size": 64, "count": 256}})";
constexpr std::string_view round_trips = R"({"workload": {"pattern": "pingpong", "count": 200}})";
constexpr std::string_view one_by_one = R"({"workload": {"script": {
  "0": [{"op": "isend", "to": 1, "size": 64, "repeat": 200}],
  "1": [{"op": "compute", "time": "0s"}, {"op": "recv", "from": 0, "repeat": 200}]}}})";

/// Also checks that the history is that of the result, and that each message's shares add up to its time.
Breakdown checked_breakdown(const studies::TraceAnalysis& seen) {
  const History& history = seen.history;
  const Result& result = seen.result;
  Breakdown breakdown = break_down(history, result);
  CHECK(breakdown.delivered == result.messages.delivered);
  std::uint64_t wrong = 0;
  for (std::size_t i = 0; i < history.messages.size(); ++i) {
    const Shares& shares = breakdown.shares[i];
    const Time whole = history.messages[i].is_delivered() ? history.messages[i].latency() : Time();
    wrong += std::reduce(shares.begin(), shares.end()) != whole || std::ranges::min(shares) < Time() ? 1 : 0;
  }
  CHECK(wrong == 0);
  if (result.backend != "sim" || breakdown.delivered == 0) return breakdown;
  const double mean = std::reduce(breakdown.total_ns.begin(), breakdown.total_ns.end()) /
                      static_cast<double>(breakdown.delivered);
  CHECK(std::abs(mean - static_cast<double>(result.latency_ns->mean)) <= 1);
  return breakdown;
}

std::string verdict_on(std::string_view scenario, const Settings& settings, Backend backend = Backend::sim) {
  const Breakdown breakdown = checked_breakdown(history_of(scenario, settings, backend));
  return std::string(cause_names[static_cast<std::size_t>(breakdown.largest)]) + " " + breakdown.parameter;
}

std::ptrdiff_t marks_in(const History& history, Mark::Type type) {
  return std::ranges::count(history.marks, type, &Mark::type);
}

} // namespace

TEST_CASE("time sets: intersection, difference, union and length") {
  const TimeSet one({{5ns, 9ns}, {0ns, 2ns}, {1ns, 3ns}, {20ns, 20ns}});
  const TimeSet other({{2ns, 6ns}, {8ns, never}});
  CHECK(one.length() == 7ns);
  CHECK((one & other).length() == 3ns);
  CHECK((one - other).length() == 4ns);
  CHECK((one | TimeSet({Span{3ns, 6ns}})).length() == 9ns);
  CHECK(one.length_within(other) == 3ns);
  CHECK(other.length_within(one) == 3ns);
}

TEST_CASE("breakdown: a run that is bound by credits says so") {
  const Settings few{"protocol.receive_credits=2", "protocol.ring_slots=0"};
  CHECK(verdict_on(stream, few) == "credits protocol.receive_credits");
  CHECK(verdict_on(one_by_one, few) == "credits protocol.receive_credits");
  CHECK(verdict_on(stream, {"protocol.receive_credits=2", "workload.size=4MiB", "workload.count=1",
                            "rails.net.latency=100us"}) == "credits protocol.receive_credits");
  // The same credits run out here too, but more would not help.
  CHECK(verdict_on(stream, {"protocol.receive_credits=8", "workload.size=12KiB"}) ==
        "wire rails.net.bandwidth");
}

TEST_CASE("breakdown: a run that is bound by a late receiver says so") {
  for (const Backend backend : both_backends) {
    for (const std::string size : {"64", "100000"}) {
      CHECK(verdict_on(one_by_one, {"workload.script.1.0.time=500ms", "workload.script.0.0.size=" + size},
                       backend) == "match workload");
    }
  }
  // Its receive is posted in time, and then it does not poll.
  CHECK(verdict_on(R"({"workload": {"script": {"0": [{"op": "send", "to": 1, "size": 8}],
    "1": [{"op": "irecv", "from": 0}, {"op": "compute", "time": "1ms"}]}}})",
                   {}) == "match workload");
}

TEST_CASE("breakdown: a run that is bound by loss says so") {
  const std::string drops = R"(faults=[{"action": "drop", "probability": 0.2}])";
  CHECK(verdict_on(round_trips, {drops}) == "recovery protocol.ack_timeout");
  CHECK(verdict_on(round_trips, {drops, "protocol.ack_timeout=20ms", "workload.count=30"}, Backend::shm) ==
        "recovery protocol.ack_timeout");
  CHECK(verdict_on(one_by_one, {drops, "protocol.ack_timeout=1ms"}) == "recovery protocol.ack_timeout");
  CHECK(verdict_on(round_trips, {"rails.net.loss=0.05"}) == "recovery rails.net.loss");
}

TEST_CASE("breakdown: buffers and the wire each have their parameter") {
  CHECK(verdict_on(stream, {"protocol.ack_window=2"}) == "buffer protocol.ack_window");
  CHECK(verdict_on(stream, {"protocol.fragment_pool=4"}) == "buffer protocol.fragment_pool");
  CHECK(verdict_on(round_trips, {}) == "wire rails.net.latency");
  CHECK(verdict_on(round_trips, {"workload.size=1MiB", "workload.count=3", "protocol.transfer=get"}) ==
        "wire rails.net.bandwidth");
}

TEST_CASE("breakdown: of several rails, it names the one that cost the time") {
  constexpr std::string_view nodes =
      R"({"ranks": 8, "ranks_per_node": 4, "workload": {"pattern": "ring", "size": 1024, "count": 5}})";
  CHECK(verdict_on(nodes, {"rails.net.latency=50us"}) == "wire rails.net.latency");
  CHECK(verdict_on(nodes, {"rails.net.bandwidth=1Gbps", "workload.size=256KiB"}) ==
        "wire rails.net.bandwidth");
  CHECK(verdict_on(stream, {R"(rails=[{"name": "a"}, {"name": "b", "bandwidth": "1Gbps"}])",
                            "protocol.scheduler=round_robin", "workload.size=1MiB", "workload.count=8"}) ==
        "wire rails.b.bandwidth");
  CHECK(verdict_on(stream, {"rails.net.protocol.receive_credits=2", "protocol.ring_slots=0"}) ==
        "credits rails.net.protocol.receive_credits");
}

TEST_CASE("breakdown: host costs and faults are not blamed on the bandwidth") {
  CHECK(verdict_on(round_trips, {"rails.net.send_overhead=10us"}) == "wire rails.net.send_overhead");
  CHECK(verdict_on(stream, {"rails.net.gap=5us"}) == "wire rails.net.gap");
  CHECK(verdict_on(round_trips, {"rails.net.ring_poll=10us", "protocol.ring_threshold=1"}) ==
        "wire rails.net.ring_poll");
  CHECK(verdict_on(round_trips, {"rails.net.connect_time=50ms", "workload.warmup=0"}) ==
        Containing{"rails.net.connect_time"});
  CHECK(verdict_on(round_trips, {"rails.net.registration_overhead=1ms", "rails.net.registers_every_time=true",
                                 "workload.size=256KiB"}) == Containing{"rails.net.registration_overhead"});
  CHECK(verdict_on(round_trips, {"rails.net.kind=sctp", "rails.net.latency=1ms", "rails.net.loss=0.001",
                                 "workload.size=1MiB", "workload.count=4"}) == Containing{"rails.net.loss"});
  for (const std::string fault : {R"({"action": "pause", "rank": 1, "at": "20us", "for": "5ms"})",
                                  R"({"action": "delay", "probability": 1, "by": "30us"})",
                                  R"({"action": "rail_stall", "at": "20us", "for": "5ms"})"})
    CHECK(verdict_on(round_trips, {"faults=[" + fault + "]"}) == "wire faults.0");
}

TEST_CASE("history: a send to a dead rank waits no longer") {
  const auto seen =
      history_of(R"({"ranks": 4, "workload": {"pattern": "alltoall", "size": "64KiB", "count": 20},
    "faults": [{"action": "kill", "rank": 2, "at": "100us"}]})");
  const std::vector<Level> waiting = levels_of(Gauge::waiting_sends, seen.history, Owner::rank);
  CHECK(std::ranges::count_if(seen.history.messages,
                              [](const Message& message) { return message.first_sent == never; }) > 0);
  CHECK(std::ranges::none_of(waiting, [](const Level& level) { return level.span.until == never; }));
}

TEST_CASE("breakdown: a lost message's shares are what arithmetic says") {
  const auto seen = history_of(
      R"({"workload": {"script": {"0": [{"op": "send", "to": 1, "size": 8}], "1": [{"op": "recv", "from": 0}]}},
    "protocol": {"ack_timeout": "100us"}, "faults": [{"action": "drop", "frame": "eager", "nth": 1}]})");
  const Shares shares = checked_breakdown(seen).shares.at(0);
  // The timeout and a question's round trip; then one way.
  CHECK(core::to_seconds(shares[static_cast<std::size_t>(Cause::recovery)]) * 1e6 ==
        doctest::Approx(102).epsilon(0.001));
  CHECK(core::to_seconds(shares[static_cast<std::size_t>(Cause::wire)]) * 1e6 ==
        doctest::Approx(1).epsilon(0.01));
}

TEST_CASE("breakdown: it adds up for every example, with host costs and warm-up too") {
  const Scratch scratch;
  for (const auto& example : scenarios_in("scenarios/examples")) {
    INFO(example);
    record(example, scratch / "trace",
           {"payload=none", "rails.0.send_overhead=50ns", "rails.0.receive_overhead=70ns"});
    checked_breakdown(studies::analyse_trace(scratch / "trace", {core::Time()}));
  }
  checked_breakdown(history_of(stream, {"workload.warmup=100"}));
  checked_breakdown(history_of(stream, {"workload.warmup=100"}, Backend::shm));
}

TEST_CASE("history: what became of the frames is what the counters say") {
  for (const Backend backend : both_backends) {
    const auto [history, result, why_cut_short, idle_network, lacks_past] =
        history_of(stream, {"workload.size=100000", "workload.count=64", R"(faults=[
      {"action": "drop", "frame": "fragment", "nth": 5, "burst": 3}, {"action": "duplicate", "frame": "rendezvous", "nth": 9},
      {"action": "corrupt", "frame": "fragment", "nth": 40}, {"action": "corrupt", "frame": "rendezvous", "part": "header", "nth": 20}])"},
                   backend);
    CHECK(std::ranges::count_if(history.flights, &Flight::is_resend) == result.counters.retransmits);
    CHECK(std::ranges::count_if(history.flights, &Flight::has_failed) == 5);
    CHECK(marks_in(history, Mark::Type::duplicate) == 1);
    CHECK(marks_in(history, Mark::Type::bad_checksum) == 2);
    CHECK(marks_in(history, Mark::Type::fault) == 6);
    if (backend == Backend::sim) CHECK(history.flights.size() == result.frames());
  }
  const auto lossy =
      history_of(round_trips, {R"(faults=[{"action": "drop", "frame": "eager", "probability": 0.1}])"});
  CHECK(marks_in(lossy.history, Mark::Type::timeout) == lossy.result.counters.ack_timeouts);
}

TEST_CASE("history: the clocks of two hosts are brought together") {
  History history{
      .setup = {.ranks = 2},
      .flights = {{.from = 0, .to = 1, .fate = Flight::Fate::arrived, .sent = 0us, .landed = 5003us},
                  {.from = 1, .to = 0, .fate = Flight::Fate::arrived, .sent = 5010us, .landed = 13us}}};
  align_clocks(history, {{0, "a"}, {1, "a"}});
  CHECK(history.flights[0].landed == 5003us);
  align_clocks(history, {{0, "a"}, {1, "b"}});
  CHECK(history.flights[0].landed == 3us);
  CHECK(history.flights[1].sent == 10us);
}

} // namespace twinrail::test
