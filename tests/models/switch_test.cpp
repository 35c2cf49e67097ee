// Routing, pausing, marking and trimming. At 100 Gb/s a byte takes 0.08 ns.

#include <set>

#include "timeline.hpp"
#include "traffic.hpp"

namespace twinrail::test {
namespace {

constexpr std::string_view two_leaves = R"({"ranks": 16, "payload": "none",
    "rails": [{"model": "queue", "topology": {"type": "fat_tree", "down": [8, 2], "up": [1, 8]}}]})";

std::vector<std::uint64_t> bytes_on_uplinks(const Result& result) {
  std::vector<std::uint64_t> bytes;
  for (const reports::LinkUse& link : result.rails[0].links) {
    if (link.from == "switch1.0" && link.to.starts_with("switch2")) bytes.push_back(link.bytes);
  }
  return bytes;
}

/// The means of the median and the last completion over some seeds, in microseconds.
std::pair<double, double> mean_completions(const char* example, int seeds, Settings settings = {}) {
  std::pair<double, double> means;
  for (int seed = 1; seed <= seeds; ++seed) {
    settings.push_back(fmt::format("seed={}", seed));
    const Result result = passing(run_file(source_path("tests/bench/peers") / example, settings));
    means.first += static_cast<double>(result.latency_ns->p50) / 1000 / seeds;
    means.second += static_cast<double>(result.latency_ns->max) / 1000 / seeds;
  }
  return means;
}

} // namespace

TEST_CASE("ecmp: a connection keeps one path, and a run takes as long as the most that share one") {
  constexpr std::uint64_t size = 4 << 20;
  std::set<std::uint64_t> collisions;
  for (int seed = 1; seed <= 6; ++seed) {
    Settings settings{script_for(shift(8, 8, 16, size)), "rails.net.routing=ecmp",
                      fmt::format("seed={}", seed)};
    const Result queue = passing(run_text(two_leaves, settings));
    for (const std::uint64_t bytes : bytes_on_uplinks(queue)) CHECK(bytes % size < size / 100);
    const std::uint64_t most = std::ranges::max(bytes_on_uplinks(queue)) / size;
    collisions.insert(most);
    settings.emplace_back("rails.net.model=flow");
    for (const Result& result : {queue, passing(run_text(two_leaves, settings))})
      CHECK(result.elapsed_ns == doctest::Approx(12'000 + 0.08 * size * most).epsilon(0.02));
  }
  CHECK(collisions.size() > 1);
}

TEST_CASE("spraying and adaptive routing fill all uplinks evenly, and the disorder costs no resend") {
  for (const char* routing : {"rails.net.routing=spray", "rails.net.routing=adaptive"}) {
    INFO(routing);
    const Result result =
        passing(run_text(two_leaves, {script_for(shift(8, 8, 16, 4 << 20)), routing, "payload=checked"}));
    const std::vector<std::uint64_t> bytes = bytes_on_uplinks(result);
    CHECK(bytes.size() == 8);
    for (const std::uint64_t each : bytes) CHECK(each == doctest::Approx(4 << 20).epsilon(0.1));
    CHECK(gigabits(result) > 680);
    CHECK(result.counters.retransmits == 0);
  }
}

TEST_CASE("adaptive routing avoids a slow uplink, and spraying does not") {
  const auto rate_with = [](const char* routing) {
    return gigabits(passing(run_text(
        two_leaves,
        {script_for({{0, 8, 16 << 20}}), routing,
         R"(faults=[{"action": "link_slow", "link": ["switch1.0", "switch2.3"], "factor": 20, "at": 0}])"})));
  };
  CHECK(rate_with("rails.net.routing=adaptive") > 95);
  // An eighth of the packets go at 5 Gb/s.
  CHECK(rate_with("rails.net.routing=spray") == doctest::Approx(40).epsilon(0.15));
}

TEST_CASE("parallel cables carry as much as so many spines") {
  for (const char* model : {"rails.net.model=flow", "rails.net.model=queue"}) {
    for (const char* spines : {R"("up": [1, 4], "links": [1, 2])", R"("up": [1, 8])"}) {
      const std::string tree =
          fmt::format(R"(rails.net.topology={{"type": "fat_tree", "down": [8, 8], {}}})", spines);
      CHECK(passing(run_text(two_leaves, {"ranks=64", "rails.net.latency=500ns",
                                          script_for(shift(64, 8, 64, 4 << 20)), tree, model}))
                .elapsed_ns == doctest::Approx(344'000).epsilon(0.005));
    }
  }
}

TEST_CASE("adapters: each local rank has its own link, and wiring decides who shares a switch") {
  constexpr std::string_view text = R"({"ranks": 16, "ranks_per_node": 4, "payload": "none",
      "rails": [{"nics": 4, "topology": {"type": "fat_tree", "down": [4, 4], "up": [1, 4]}}]})";
  const std::string four = script_for({{0, 4, 8 << 20}, {1, 5, 8 << 20}, {2, 6, 8 << 20}, {3, 7, 8 << 20}});
  for (const char* model : {"rails.net.model=flow", "rails.net.model=queue"}) {
    CHECK(gigabits(passing(run_text(text, {four, model}))) == doctest::Approx(400).epsilon(0.03));
    CHECK(gigabits(passing(run_text(text, {four, model, "rails.net.nics=2"}))) ==
          doctest::Approx(200).epsilon(0.03));
  }
  const auto hops = [&](int to, const char* wiring) {
    return passing(run_text(text, {script_for({{0, to, 8}}), wiring})).latency_ns->max / 1000;
  };
  CHECK(hops(4, "rails.net.wiring=by_node") == 4);
  CHECK(hops(4, "rails.net.wiring=by_nic") == 2);
  CHECK(hops(5, "rails.net.wiring=by_nic") == 4);
}

TEST_CASE("pause: nothing is dropped, and a flow that only shares a paused uplink with an incast is slowed") {
  // Five senders have a fifth of rank 8's link each, so the one from the other leaf leaves 80 Gb/s of the
  // uplink.
  constexpr std::string_view text = R"({"ranks": 16, "payload": "none",
      "rails": [{"model": "queue", "topology": {"type": "fat_tree", "down": [8, 2], "up": [1, 1]}}],
      "workload": {"jobs": [{"name": "incast", "ranks": "8,0,9..15:2", "pattern": "incast", "size": "16MiB"},
                            {"name": "victim", "ranks": [10, 1], "pattern": "incast", "size": "8MiB"}]}})";
  const auto victim_gigabits = [](const Result& result) {
    return 8.0 * (8 << 20) / static_cast<double>(result.jobs[1].elapsed_ns);
  };
  CHECK(victim_gigabits(passing(run_text(text, {"rails.net.model=flow"}))) ==
        doctest::Approx(80).epsilon(0.03));

  const Result paused = passing(run_text(text, {"rails.net.on_full=pause"}));
  CHECK(paused.rails[0].drops == 0);
  CHECK(paused.counters.retransmits == 0);
  CHECK(victim_gigabits(paused) < 25);
  CHECK(link_of(paused, "switch1.0 → switch2.0").pauses > 0);
  CHECK(link_of(paused, "switch1.1 → node10").pauses == 0);
  // Each input holds its 64 KiB, and what a round trip and two packets add.
  CHECK(paused.rails[0].peak_queue_bytes <= 5 * (65'536 + 25'000 + 2 * 4096));
  CHECK(link_of(paused, "switch1.1 → node8").busy_ns == doctest::Approx(paused.elapsed_ns).epsilon(0.01));
}

TEST_CASE("pause: a deadlock is diagnosed, with its cycle") {
  const Settings ring{"ranks=32", "ranks_per_node=4", "rails.net.buffer=16KiB",
                      script_for(shift(32, 12, 32, 1 << 20)),
                      R"(rails.net.topology={"type": "torus", "dimensions": [8]})"};
  passing(run_text(two_leaves, ring));
  Settings with_pauses = ring;
  with_pauses.emplace_back("rails.net.on_full=pause");
  const Result result = run_text(two_leaves, with_pauses);
  CHECK(result.outcome == Outcome::stalled);
  CHECK(result.diagnosis.at(0) == Containing{"Pauses have deadlocked on rail net"});
  CHECK(result.diagnosis.at(0) == Containing{"node2 → node3 → node4"});
}

TEST_CASE("dctcp: two long flows fill the link and keep its queue near the marking threshold") {
  constexpr std::string_view text = R"({"ranks": 3, "payload": "none",
      "rails": [{"model": "queue", "buffer": "1MiB", "latency": "5us", "ecn": {"from": "64KiB", "to": "64KiB"}}],
      "workload": {"pattern": "incast", "size": "64MiB"}})";
  const auto mean_queue = [](const studies::TraceAnalysis& seen) {
    double seconds = 0;
    double frames = 0;
    for (const reports::timeline::Flight& flight : seen.history.flights) {
      seconds += flight.size > 0 ? core::to_seconds(flight.queued) : 0;
      frames += flight.size > 0 ? 1 : 0;
    }
    return 12.5e9 * seconds / frames;
  };
  const studies::TraceAnalysis seen = history_of(text, {"protocol.congestion_control=dctcp"});
  CHECK(seen.result.rails[0].drops == 0);
  CHECK(gigabits(seen.result) > 95);
  CHECK(mean_queue(seen) == doctest::Approx(65'536).epsilon(0.25));
  CHECK(seen.result.latency_ns->p50 == doctest::Approx(seen.result.latency_ns->max).epsilon(0.05));
  CHECK(mean_queue(history_of(text)) > 4 * 65'536);
}

TEST_CASE("trim: the receiver hears of each loss at once") {
  constexpr std::string_view text = R"({"ranks": 9, "rails": [{"model": "queue", "on_full": "trim"}],
      "workload": {"pattern": "incast", "size": "1MiB"}})";
  for (const char* policy :
       {"protocol.congestion_control=aimd", "protocol.congestion_control=receiver_driven"}) {
    INFO(policy);
    const Result result = passing(run_text(text, {policy}));
    CHECK(result.rails[0].trims > 0);
    CHECK(result.rails[0].drops == 0);
    CHECK(result.counters.written_off == 0);
    CHECK(result.rails[0].peak_queue_bytes <= 65'536);
  }
  CHECK(gigabits(run_text(text, {"protocol.congestion_control=receiver_driven"})) > 95);
}

TEST_CASE(
    "trim: senders whose frames cannot all fit the queue fall out of step, with no congestion control too") {
  constexpr std::string_view text =
      R"({"ranks": 17, "payload": "none", "rails": [{"model": "queue", "on_full": "trim"}],
      "workload": {"pattern": "incast", "size": "256KiB"}})";
  for (const char* setting : {"protocol.congestion_control=none", "rails.net.buffer=100"})
    CHECK_MESSAGE(passing(run_text(text, {setting})).elapsed_ns < 100'000'000, setting);
}

TEST_CASE("receiver_driven keeps an idle link full where gets are preferred") {
  CHECK(gigabits(passing(run_text(
            R"({"payload": "none", "protocol": {"congestion_control": "receiver_driven", "transfer": "get"},
      "workload": {"pattern": "pingpong", "size": "4MiB"}})"))) > 95);
}

TEST_CASE("adaptive routing does as well as spraying on a healthy tree") {
  constexpr std::string_view text =
      R"({"ranks": 16, "payload": "none", "workload": {"pattern": "permutation", "size": "4MiB"},
      "rails": [{"model": "queue", "routing": "adaptive", "topology": {"type": "fat_tree", "down": [4, 4], "up": [1, 4]}}]})";
  for (int seed = 1; seed <= 4; ++seed)
    CHECK(passing(run_text(text, {fmt::format("seed={}", seed)})).elapsed_ns < 385'000);
}

TEST_CASE("of two equal senders into a full queue, neither is favoured over seeds") {
  constexpr std::string_view text =
      R"({"ranks": 3, "payload": "none", "rails": [{"model": "queue", "buffer": "1MiB"}],
      "workload": {"pattern": "incast", "size": "8MiB"}})";
  int first_wins = 0;
  for (int seed = 1; seed <= 30; ++seed) {
    const studies::TraceAnalysis seen = history_of(text, {fmt::format("seed={}", seed)});
    first_wins +=
        std::ranges::min(seen.history.messages, {}, &reports::timeline::Message::completed).name.from == 1
            ? 1
            : 0;
  }
  CHECK(first_wins >= 8);
  CHECK(first_wins <= 22);
}

// htsim's figures are in docs/accuracy.md.
TEST_CASE("permutations and incasts take about as long as in htsim") {
  const auto [roce_median, roce_last] = mean_completions("roce.json", 5);
  CHECK(roce_median == doctest::Approx(450).epsilon(0.25).scale(0));
  CHECK(roce_last == doctest::Approx(850).epsilon(0.25).scale(0));
  const auto [ndp_median, ndp_last] = mean_completions("ndp.json", 2);
  CHECK(ndp_median == doctest::Approx(200).epsilon(0.05).scale(0));
  CHECK(ndp_last == doctest::Approx(206).epsilon(0.05).scale(0));

  const std::string incast = R"(workload={"pattern": "incast", "size": "1MiB"})";
  CHECK(mean_completions("roce.json", 1, {incast}).second == doctest::Approx(10'828).epsilon(0.03));
  CHECK(mean_completions("ndp.json", 1, {incast, "rails.net.buffer=64KiB"}).second ==
        doctest::Approx(10'986).epsilon(0.03));
}

} // namespace twinrail::test
