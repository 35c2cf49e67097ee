// Simulated times against arithmetic. At 100 Gb/s a byte takes 0.08 ns; an eager header has 44.

#include <fmt/core.h>

#include <set>

#include "timeline.hpp"
#include "traffic.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::test {
namespace {

constexpr std::string_view one_message = R"({"payload": "none", "protocol": {"eager_limit": "8MiB"},
    "workload": {"script": {"0": [{"op": "send", "to": 1, "size": 12456}], "1": [{"op": "recv", "from": 0}]}}})";

std::int64_t latency_between(int from, int to, const Settings& settings) {
  const std::string text = fmt::format(
      R"({{"ranks": {2}, "workload": {{"script": {{"{0}": [{{"op": "send", "to": {1}, "size": 6}}], "{1}": [{{"op": "recv", "from": {0}}}]}}}}}})",
      from, to, std::max(from, to) + 1);
  return passing(run_text(text, settings)).latency_ns->max;
}

std::string platform_with(std::string_view contents) {
  return fmt::format(R"(<?xml version="1.0"?><!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1"><zone id="world" routing="Full">{}</zone></platform>)",
                     contents);
}

} // namespace

TEST_CASE("a lone frame takes latency plus bytes over bandwidth") {
  CHECK(run_text(one_message).elapsed_ns == 1000 + 1000);
  CHECK(run_text(one_message, {"rails.net.bandwidth=25Gbps", "rails.net.latency=80ms"}).elapsed_ns ==
        80'000'000 + 4000);
  CHECK(run_text(one_message, {"rails.net.latency=0"}).elapsed_ns == 1000);
  CHECK(run_text(one_message, {"ranks_per_node=2"}).elapsed_ns == 200 + 1250);
}

TEST_CASE("host costs add up") {
  CHECK(run_text(one_message, {"rails.net.send_overhead=300ns"}).elapsed_ns == 2000 + 300);
  CHECK(run_text(one_message, {"rails.net.receive_overhead=500ns"}).elapsed_ns == 2000 + 500);
  CHECK(run_text(one_message, {"rails.net.copy_bandwidth=1GB/s"}).elapsed_ns == 2000 + 2 * 12456);
  const Settings five{"workload.script.0.0.repeat=5", "workload.script.1.0.repeat=5",
                      "protocol.reliability=false"};
  CHECK(run_text(one_message, five).elapsed_ns == 1000 + 5 * 1000);
  Settings with_gap = five;
  with_gap.emplace_back("rails.net.gap=3us");
  CHECK(run_text(one_message, with_gap).elapsed_ns == 2000 + 4 * 3000);
}

TEST_CASE("single copy spares the copy cost") {
  constexpr std::string_view text = R"({"payload": "none", "rails": [{"copy_bandwidth": "2GB/s"}],
      "workload": {"pattern": "stream", "size": "16MiB", "count": 4}})";
  CHECK(gigabits(run_text(text)) > 95);
  CHECK(gigabits(run_text(text, {"protocol.transfer=get"})) > 95);
  CHECK(gigabits(run_text(text, {"protocol.single_copy=false"})) == doctest::Approx(16).epsilon(0.1));
}

TEST_CASE("two senders into one receiver get half each") {
  // Each send must take nearly the whole run, and that is twice what it would take alone (2,684 us).
  const Result result = passing(run_text(R"({"ranks": 3, "payload": "none",
      "workload": {"pattern": "incast", "size": "32MiB", "count": 1}})"));
  CHECK(result.latency_ns->p50 == doctest::Approx(2 * 2'684'355).epsilon(0.005));
  CHECK(result.latency_ns->max == doctest::Approx(2 * 2'684'355).epsilon(0.005));
  CHECK(result.counters.retransmits == 0);
}

TEST_CASE("flows that wake up in one instant share every link of their routes") {
  // Each node's link down has four flows, of which some resume together with others from their own node.
  const studies::TraceAnalysis seen =
      history_of(R"({"ranks": 16, "ranks_per_node": 4, "payload": "none", "rails": [{"latency": "100ns"}],
      "protocol": {"transfer": "get"}, "workload": {"pattern": "permutation", "size": 150000, "count": 2}})");
  for (const reports::timeline::Message& message : seen.history.messages) {
    if (message.name.to < 4) CHECK(reports::nanoseconds(message.completed) > 0.08 * 4 * 150'000);
  }
}

TEST_CASE("links are full duplex, and rails are separate fabrics") {
  constexpr std::string_view text =
      R"({"payload": "none", "workload": {"pattern": "stream", "size": "4MiB", "count": 64}})";
  CHECK(gigabits(run_text(text)) == doctest::Approx(99.8).epsilon(0.002));
  CHECK(gigabits(run_text(text, {"workload.bidirectional=true"})) == doctest::Approx(199.6).epsilon(0.005));
  const std::string rails = R"(rails=[{"bandwidth": "100Gbps"}, {"bandwidth": "25Gbps"}])";
  CHECK(gigabits(run_text(text, {rails})) == doctest::Approx(124.7).epsilon(0.005));
  CHECK(gigabits(run_text(text, {rails, "protocol.scheduler=round_robin"})) ==
        doctest::Approx(50).epsilon(0.02));
}

TEST_CASE("a topology's latency is per link") {
  const Settings tree{R"(rails.net.topology={"type": "fat_tree", "down": [4, 2], "up": [1, 2]})"};
  CHECK(latency_between(0, 3, tree) == 2004);
  CHECK(latency_between(0, 4, tree) == 4004);
  const Settings torus{R"(rails.net.topology={"type": "torus", "dimensions": [4, 4]})"};
  CHECK(latency_between(0, 3, torus) == 1004);
  CHECK(latency_between(0, 10, torus) == 4004);
  const Settings dragonfly{
      R"(rails.net.topology={"type": "dragonfly", "groups": 2, "routers": 2, "nodes": 2})"};
  CHECK(latency_between(0, 1, dragonfly) == 2004);
  CHECK(latency_between(0, 2, dragonfly) == 3004);
}

TEST_CASE("a thin top level of a fat tree is shared") {
  const auto rate = [](int uplinks) {
    return gigabits(run_text(
        R"({"ranks": 4, "payload": "none", "workload": {"script": {
            "0": [{"op": "send", "to": 2, "size": "16MiB"}], "1": [{"op": "send", "to": 3, "size": "16MiB"}],
            "2": [{"op": "recv", "from": 0}], "3": [{"op": "recv", "from": 1}]}}})",
        {fmt::format(R"(rails.net.topology={{"type": "fat_tree", "down": [2, 2], "up": [1, {}]}})",
                     uplinks)}));
  };
  CHECK(rate(1) == doctest::Approx(100).epsilon(0.02));
  CHECK(rate(2) == doctest::Approx(200).epsilon(0.02));
}

TEST_CASE("every pair of nodes has a route, whatever the shape") {
  const std::vector<std::pair<int, std::string>> shapes{
      {2, R"("fat_tree", "down": [2], "up": [1])"},
      {12, R"("fat_tree", "down": [2, 3, 2], "up": [2, 1, 3], "links": [1, 2, 2])"},
      {3, R"("fat_tree", "down": [1, 3, 1], "up": [3, 5, 1])"},
      {2, R"("torus", "dimensions": [2])"},
      {12, R"("torus", "dimensions": [3, 1, 2, 2])"},
      {3, R"("dragonfly", "nodes": 3)"},
      {6, R"("dragonfly", "chassis": 3, "nodes": 2)"},
      {36, R"("dragonfly", "groups": 3, "chassis": 2, "routers": 3, "nodes": 2, "group_links": 2)"},
      {24, R"("dragonfly", "groups": 2, "chassis": 3, "routers": 4)"}};
  for (const auto& [ranks, shape] : shapes) {
    const std::string topology = fmt::format(R"(rails.net.topology={{"type": {}}})", shape);
    INFO(topology);
    passing(run_text(R"({"workload": {"pattern": "alltoall"}})", {fmt::format("ranks={}", ranks), topology}));
  }
}

TEST_CASE("mapping decides who shares a node") {
  const auto shm_bytes = [](const std::string& mapping, int seed = 1) {
    return run_text(R"({"ranks": 16, "ranks_per_node": 4, "workload": {"pattern": "ring", "size": 1}})",
                    {"mapping=" + mapping, fmt::format("seed={}", seed)})
        .rails.at(1)
        .payload_bytes;
  };
  CHECK(shm_bytes("block") == 12);
  CHECK(shm_bytes("cyclic") == 0);
  std::set<std::uint64_t> seen;
  for (int seed = 1; seed <= 8; ++seed) seen.insert(shm_bytes("random", seed));
  CHECK(seen.size() > 1);
}

TEST_CASE("a platform's hosts are taken in the file's order, beside other rails") {
  const Scratch scratch;
  const std::string platform = "rails.0.platform=" + scratch
                                                         .write("p.xml", platform_with(R"(
      <host id="z" speed="1Gf"/><host id="m" speed="1Gf"/><host id="a" speed="1Gf"/>
      <link id="near" bandwidth="100Gbps" latency="5us"/><link id="far" bandwidth="100Gbps" latency="80ms"/>
      <route src="z" dst="m"><link_ctn id="near"/></route><route src="z" dst="a"><link_ctn id="far"/></route>)"))
                                                         .string();
  CHECK(latency_between(0, 1, {platform}) == 5004);
  CHECK(latency_between(0, 2, {platform}) == 80'000'004);
  CHECK(latency_between(
            0, 2, {R"(rails=[{}, {"topology": {"type": "torus", "dimensions": [3]}}])", platform}) == 1004);
}

TEST_CASE("a platform that cannot work is bad input, never an abort") {
  const Scratch scratch;
  scratch.write("outage.txt", "0.0000001 0\n");
  const std::string two_hosts = R"(<host id="a" speed="1Gf"/><host id="b" speed="1Gf"/>)";
  const std::string route = R"(<route src="a" dst="b"><link_ctn id="l"/></route>)";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"not XML", "SimGrid"},
      {platform_with(R"(<host id="a" speed="1Gf"/>)"), "has 1 hosts and the scenario needs 2"},
      {platform_with(two_hosts), R"(the route from host "a" to "b" is missing)"},
      {platform_with(two_hosts + two_hosts), "SimGrid"},
      {platform_with(two_hosts + route), "SimGrid"},
      {platform_with(two_hosts + R"(<link id="l" bandwidth="1furlong"/>)" + route), "furlong"},
      {platform_with(two_hosts + R"(<link id="l" bandwidth="0Bps" latency="1us"/>)" + route), "no bandwidth"},
      {platform_with(two_hosts + R"(<link id="l" bandwidth="1Gbps" latency="1us"/>)" + route + route),
       "SimGrid"},
      {platform_with(two_hosts + R"(<link id="l" bandwidth="1Gbps" latency="1us" state_file="outage.txt"/>)" +
                     route),
       R"(turns "l" off)"}};
  for (const auto& [xml, complaint] : cases) {
    std::string message;
    try {
      run_text(one_message, {"rails.net.platform=" + scratch.write("p.xml", xml).string()});
    } catch (const InputError& error) {
      message = error.what();
    }
    CHECK(message == Containing{"scenario.json: rails.0.platform: "});
    CHECK(message == Containing{complaint});
  }
}

TEST_CASE("times stay exact after hours of simulated computing") {
  const Result result = run_text(
      one_message,
      {R"(workload.script.0=[{"op": "compute", "time": "2h"}, {"op": "send", "to": 1, "size": 12456}])"});
  CHECK(result.elapsed_ns == 7'200'000'000'000 + 2000);
}

} // namespace twinrail::test
