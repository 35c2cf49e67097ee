// Dead and slow links. At 100 Gb/s a byte takes 0.08 ns.

#include "traffic.hpp"

namespace twinrail::test {
namespace {

constexpr std::array both_models{"rails.net.model=flow", "rails.net.model=queue"};

constexpr std::string_view dead_spine_link = R"({"ranks": 16,
    "rails": [{"routing": "ecmp", "reroute_after": "2ms", "topology": {"type": "fat_tree", "down": [8, 2], "up": [1, 4]}}],
    "faults": [{"action": "link_down", "link": ["switch1.0", "switch2.1"], "at": "20us"}]})";

} // namespace

TEST_CASE("when a spine link dies, only the connections on it stop, until the switches reroute") {
  const std::vector<Transfer> transfers = shift(8, 8, 16, 1 << 20);
  std::vector<bool> is_on_link;
  for (const Transfer& transfer : transfers) {
    const Result alone =
        passing(run_text(dead_spine_link, {jobs_for({transfer}), "faults=null", both_models[1]}));
    is_on_link.push_back(std::ranges::any_of(alone.rails[0].links, [](const reports::LinkUse& link) {
      return link.from == "switch2.1" && link.bytes > 1 << 20;
    }));
  }
  REQUIRE(std::ranges::count(is_on_link, true) > 0);
  REQUIRE(std::ranges::count(is_on_link, false) > 0);

  for (const char* model : both_models) {
    INFO(model);
    const Result result = passing(run_text(dead_spine_link, {jobs_for(transfers), model}));
    CHECK(result.digest == run_text(dead_spine_link, {jobs_for(transfers), "faults=null"}).digest);
    std::size_t unharmed = 0;
    for (std::size_t job = 0; job < transfers.size(); ++job) {
      const std::int64_t took = result.jobs[job].latency_ns->max;
      if (is_on_link[job]) CHECK(took > 2'020'000);
      // The ack timer has backed off meanwhile.
      CHECK(took < 5'000'000);
      unharmed += took < 700'000 ? 1 : 0;
    }
    // Acks take a path of their own, and are lost with the link too.
    CHECK(unharmed >= 3);
  }
}

TEST_CASE("a dead switch is gone round, and a link that never reroutes must come back") {
  for (const char* model : both_models) {
    INFO(model);
    const std::string work = script_for(shift(8, 8, 16, 1 << 20));
    const Result dead_switch =
        passing(run_text(dead_spine_link, {work, model, "faults.0.link=null", "faults.0.switch=switch2.1"}));
    CHECK(dead_switch.elapsed_ns > 2'020'000);
    CHECK(dead_switch.counters.retransmits > 0);
    CHECK(passing(
              run_text(dead_spine_link, {work, model, "rails.net.reroute_after=never", "faults.0.for=10ms"}))
              .elapsed_ns > 10'020'000);
    for (const char* recovery : {"protocol.reliability=true", "protocol.reliability=false"}) {
      const std::string cause =
          run_text(dead_spine_link, {work, model, recovery, "rails.net.reroute_after=never"}).diagnosis.at(0);
      CHECK(cause == Containing{"switch2.1"});
      CHECK(cause == Containing{"on rail net is dead"});
    }
  }
}

TEST_CASE("a torus and a dragonfly take a detour round a dead link") {
  const auto latency_with = [](const char* topology, const char* link, int to) {
    return passing(
               run_text(
                   dead_spine_link,
                   {topology, fmt::format("faults.0.link={}", link), "faults.0.at=0",
                    "rails.net.reroute_after=0",
                    fmt::format(
                        R"(workload={{"script": {{"0": [{{"op": "compute", "time": "1us"}}, {{"op": "send", "to": {0}, "size": 8}}], "{0}": [{{"op": "recv", "from": 0}}]}}}})",
                        to)}))
               .latency_ns->max /
           1000;
  };
  CHECK(latency_with(R"(rails.net.topology={"type": "torus", "dimensions": [16]})", R"(["node0", "node1"])",
                     1) == 15);
  CHECK(latency_with(R"(rails.net.topology={"type": "torus", "dimensions": [4, 4]})", R"(["node0", "node1"])",
                     1) == 3);
  CHECK(
      latency_with(
          R"(rails.net.topology={"type": "dragonfly", "groups": 2, "chassis": 1, "routers": 4, "nodes": 2})",
          R"(["switch1.0", "switch1.1"])", 2) == 4);
}

TEST_CASE("a detour takes its own latency on a rail with loss too") {
  constexpr std::string_view text =
      R"({"ranks": 16, "rails": [{"loss": 0.000001, "reroute_after": 0, "topology": {"type": "torus", "dimensions": [4, 4]}}],
      "workload": {"pattern": "pingpong", "count": 100}, "faults": [{"action": "link_down", "link": ["node0", "node1"], "at": "10us"}]})";
  for (const char* model : both_models) CHECK(passing(run_text(text, {model})).latency_ns->p50 / 1000 == 3);
}

TEST_CASE("a slow rail is slow between the ranks of one node too") {
  CHECK(gigabits(
            passing(run_text(R"({"ranks_per_node": 2, "payload": "none", "rails": [{"exclusivity": 100000}],
      "workload": {"pattern": "incast", "size": "8MiB"}, "faults": [{"action": "rail_slow", "rail": "net", "at": 0}]})"))) ==
        doctest::Approx(10).epsilon(0.01));
}

TEST_CASE("a slow link is slow for all that share it, and for as long as the fault lasts") {
  constexpr std::string_view text = R"({"ranks": 16, "ranks_per_node": 8, "payload": "none"})";
  const std::string eight = script_for(shift(8, 8, 16, 1 << 20));
  for (const char* model : both_models) {
    for (const char* fault :
         {R"(faults=[{"action": "rail_slow", "rail": "net", "at": 0}])",
          R"(faults=[{"action": "link_slow", "rail": "net", "link": ["node1", "switch1.0"], "at": 0}])"}) {
      INFO(model, " ", fault);
      CHECK(gigabits(passing(run_text(text, {eight, model, fault}))) == doctest::Approx(10).epsilon(0.01));
      // In 1 ms the link carries what it would in 0.1 ms.
      CHECK(passing(run_text(text, {eight, model, fault, "faults.0.for=1ms"})).elapsed_ns ==
            doctest::Approx(900'000 + 0.08 * (8 << 20)).epsilon(0.01));
    }
  }
}

TEST_CASE("a link that is only very slow stalls no run") {
  constexpr std::string_view text =
      R"({"rails": [{"bandwidth": "1Gbps"}], "workload": {"pattern": "pingpong", "size": "64KiB"},
      "faults": [{"action": "rail_slow", "at": 0, "factor": 1000000}]})";
  CHECK(passing(run_text(text)).goodput_bps == doctest::Approx(995).epsilon(0.005));
  // No ack can interrupt a packet, so a packet must take well under `peer_timeout`.
  CHECK(passing(run_text(text, {"rails.net.model=queue", "faults.0.factor=100000"})).goodput_bps ==
        doctest::Approx(9700).epsilon(0.03));
}

TEST_CASE("a rank receives no faster than its node's memory rail") {
  CHECK(
      gigabits(passing(run_text(
          R"({"ranks": 8, "ranks_per_node": 8, "payload": "none", "workload": {"pattern": "incast", "size": "16MiB"}})"))) ==
      doctest::Approx(79.9).epsilon(0.002));
}

TEST_CASE("a platform's link is struck by its name, and the run has its report and replays") {
  const Scratch scratch;
  const std::string scenario =
      scratch.write("s.json", fmt::format(R"({{"ranks": 4, "rails": [{{"platform": "{}"}}], "payload": "none",
      "workload": {{"pattern": "ring", "size": "16MiB"}}, "faults": [{{"action": "link_slow", "link": "long-haul", "factor": 4}}]}})",
                                          source_path("scenarios/examples/two_sites.xml").string()));
  for (const char* model : both_models) {
    CHECK(passing(run_file(scenario, {model})).elapsed_ns >
          3 * run_file(scenario, {model, "faults=null"}).elapsed_ns / 2);
    CHECK(Invocation({"run", scenario, "--set", model, "--out", scratch / "out"}).status == 0);
    check_replays(scratch / "out/run.trace");
  }
}

TEST_CASE("a fault must name a link that exists, in a simulation") {
  const auto complaint = [](const char* setting, Backend backend = Backend::sim) {
    return complaint_of([&] { run_text(dead_spine_link, {script_for({{0, 1, 8}}), setting}, backend); });
  };
  CHECK(complaint(R"(faults.0.link=["switch1.0", "switch2.9"])") == Containing{"switch2.9"});
  CHECK(complaint(R"(faults.0.link=["switch1.0", "switch1.1"])") == Containing{"faults.0.link"});
  CHECK(complaint("seed=1", Backend::shm) == Containing{"run it on sim"});
}

} // namespace twinrail::test
