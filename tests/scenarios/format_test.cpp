#include "scenarios/text/quantity.hpp"
#include "support.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::test {
namespace {

using namespace scenarios;
using namespace std::chrono_literals;

constexpr std::string_view minimal = R"({"workload": {"pattern": "pingpong"}})";

} // namespace

TEST_CASE("quantities as people type them") {
  CHECK(parse_bytes("64KiB") == 65536);
  CHECK(parse_bytes(" 1 MB ") == 1e6);
  CHECK(parse_bytes("1e6") == 1e6);
  CHECK(parse_bytes("1.5\u00a0GiB") == 0x1.8p30);
  for (const char* time : {"1.5us", "1.5 \u00b5s", "1.5\u03bcs", "1500ns", "1.5e-6 s"})
    CHECK(core::from_seconds(parse_seconds(time)) == 1500ns);
  for (const char* rate : {"100Gbps", "100 Gb/s", "12.5GB/s", "12.5GBps", "100Gbit/s", "1e11bps"})
    CHECK(parse_bytes_per_second(rate) == 12.5e9);
}

TEST_CASE("each mistake is named with its key and a fix") {
  const std::string send = R"(workload={"script": {"0": [{"op": "send", "size": 1, )";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"rnks=3", R"(rnks: unknown key; did you mean "ranks"?)"},
      {"protocol.eager_limt=1", R"(protocol.eager_limt: unknown key; did you mean "eager_limit"?)"},
      {"protocol.eager_limit=64K", R"(write "64KB" or "64KiB")"},
      {"protocol.eager_limit=64kb", "could be bits or bytes"},
      {"protocol.eager_limit=1GiB", "is too large; use a whole number from 0B to 8MiB"},
      {"protocol.receive_credits=0", "is too small"},
      {"protocol.scheduler=weigthed", R"(did you mean "weighted"?)"},
      {"protocol.reliability=no", "expected true or false"},
      {"protocol=3", "protocol: expected an object"},
      {"rails.net.bandwidth=100gbps",
       R"(could be bits or bytes; write "100Gb/s" for bits or "100GB/s" for bytes)"},
      {"rails.net.bandwidth=100", "needs a unit"},
      {"rails.net.bandwidth=0Gbps", "out of range"},
      {"rails.net.latency=5", "needs a unit"},
      {"rails.net.latency=1,5us", "has a comma"},
      {"rails.net.latency=-1us", "out of range"},
      {"rails.net.protocol.reliability=false", "rails.0.protocol.reliability: unknown key"},
      {"rails.nte.latency=1us", R"(rails has no "nte"; did you mean "net"?)"},
      {"rails=[]", "rails: is empty"},
      {"rails=[{}, {}, {}, {}, {}, {}, {}, {}, {}]", "at most 8"},
      {R"(rails=[{"name": "a"}, {"name": "a"}])", "two rails are called"},
      {"rails.net.platform=absent.xml", "there is no file absent.xml"},
      {R"(rails.net.topology={"type": "torus", "dimensions": [1]})", "has 1 nodes and the scenario needs 2"},
      {R"(rails.net.topology={"type": "torus", "dimensions": [4096, 4096]})", "has more than"},
      {R"(rails.net.topology={"type": "fat_tree", "down": [2, 2], "up": [1]})",
       "topology.up: needs 2 numbers"},
      {R"(rails.net.topology={"type": "dragonfly", "groups": 3})", R"(raise "routers" to 3)"},
      {"ranks=1", "needs at least 2 ranks"},
      {"ranks=-2", "is negative"},
      {"workload.count=1.5", "is a fraction"},
      {"workload.count=1e30", "is too large"},
      {"workload=null", R"("workload" is missing)"},
      {"workload.script={}", R"(has both "pattern" and "script")"},
      {send + R"("to": 2}]}})",
       R"(workload.script.0.0.to: rank 2 is out of range with 2 ranks; set "ranks" to 3)"},
      {send + R"("to": 1, "from": 1}]}})", R"(from: "send" does not take it)"},
      {send + R"("to": 1, "tag": "any"}]}})", "only a receive"},
      {send + R"("tag": 1}]}})", R"("send" needs "to")"},
      {R"(workload={"script": {"01": []}})", "is not a rank"},
      {"expect.counters.retransmit.max=0", R"(did you mean "retransmits"?)"},
      {"expect.rails.fast.frames=1", "the result has no such number"},
      {"expect.elapsed_ns.maximum=1", R"(unknown key)"},
      {"expect.latency_ns=1", "is not one number"},
      {"expect.on.smh.elapsed_ns=1", "is not a backend"},
      {"expect.on.shm.elapsed=1", R"(did you mean "elapsed_ns"?)"},
      {R"(faults=[{"action": "drop"}])", "needs exactly one of"},
      {R"(faults=[{"action": "drop", "nth": 1, "at": 0}])", "needs exactly one of"},
      {R"(faults=[{"action": "drop", "nth": 0}])", "faults.0.nth: 0 is too small"},
      {R"(faults=[{"action": "drop", "probability": 5}])", "use a number from 0 to 1"},
      {R"(faults=[{"action": "drop", "nth": 1, "to": 2}])", "from 0 to 1"},
      {R"(faults=[{"action": "drop", "nth": 1, "rail": "nat"}])", R"(did you mean "net"?)"},
      {R"(faults=[{"action": "drop", "nth": 1, "by": "1us"}])", "applies only to delay"},
      {R"(faults=[{"action": "delay", "nth": 1}])", R"(delay needs "by")"},
      {R"(faults=[{"action": "kill", "at": 0}])", R"(need "rank")"},
      {R"(faults=[{"action": "rail_down", "at": 0, "from": 1}])", R"("rank" says where)"},
      {"version=2", "reads version 1"},
      {"ranks", "write KEY=VALUE"}};
  for (const auto& entry : cases) {
    const std::string& setting = entry.first;
    const std::string complaint = complaint_of([&] { parse_scenario(minimal, {.settings = {setting}}); });
    CHECK(complaint == Containing{entry.second});
  }
  CHECK(complaint_of([] { parse_scenario(minimal, {.settings = {"seed=x"}}); }) ==
        R"(scenario.json with --set seed=x: seed: "x" does not start with a number)");
}

TEST_CASE("text that is no scenario is refused with the place") {
  const auto complaint = [](const std::string& text) { return complaint_of([&] { parse_scenario(text); }); };
  CHECK(complaint("") == Containing{"scenario.json: parse error at line 1"});
  CHECK(complaint("{\n\"ranks\": 2,\n}") == Containing{"line 3"});
  CHECK(complaint("[]") == Containing{"a scenario is a JSON object"});
  CHECK(complaint(R"({"protocol": {"checksum": true, "checksum": false}})") ==
        Containing{"protocol.checksum: duplicate key"});
  CHECK(complaint(std::string(100'000, '[')) == Containing{"nested more than 32 deep"});
  CHECK(complaint_of([] { load_scenario("absent.json"); }) ==
        Containing{"cannot read absent.json: No such file"});
  CHECK(complaint_of([] { load_scenario("/"); }) == Containing{"Is a directory"});
}

TEST_CASE("comments, CRLF and a byte-order mark change nothing") {
  CHECK(resolved_json(parse_scenario(
            "\xef\xbb\xbf// note\r\n{\"workload\": /* why */\r\n\t{\"pattern\": \"pingpong\"}}")) ==
        resolved_json(parse_scenario(minimal)));
}

TEST_CASE("extends merges objects, replaces lists, and keeps paths and blame with their file") {
  const Scratch scratch;
  const auto platform = scratch.write("bäse/p.xml", "");
  scratch.write("bäse/root.json",
                R"({"ranks": 4, "rails": [{"name": "a", "platform": "p.xml"}, {"name": "b"}]})");
  scratch.write("bäse/mid.json",
                R"({"extends": "root.json", "protocol": {"eager_limit": 1, "ring_slots": 2}})");
  const auto top = scratch.write(
      "top.json",
      R"({"extends": "bäse/mid.json", "protocol": {"ring_slots": 3}, "workload": {"pattern": "ring"}})");

  const Scenario scenario = load_scenario(top);
  CHECK(scenario.name == "top");
  CHECK(scenario.ranks == 4);
  CHECK(scenario.rails.at(1).protocol.eager_limit == 1);
  CHECK(scenario.rails.at(1).protocol.ring_slots == 3);
  CHECK(std::get<models::PlatformFile>(scenario.rails[0].topology).path == platform);
  CHECK(load_scenario(scratch.write("one.json", R"({"extends": "top.json", "rails": [{}]})")).rails.size() ==
        1);

  scratch.write("bäse/root.json", R"({"protocol": {"ring_peers": -1}})");
  CHECK(complaint_of([&] { load_scenario(top); }) ==
        Containing{"root.json: protocol.ring_peers: -1 is negative"});
  scratch.write("bäse/root.json", R"({"extends": "mid.json"})");
  CHECK(complaint_of([&] { load_scenario(top); }) == Containing{"in a circle"});
}

TEST_CASE("parameters follow the rail's kind, then the protocol, then the rail") {
  constexpr std::string_view text = R"({"ranks": 4, "ranks_per_node": 2, "workload": {"pattern": "ring"},
      "rails": [{"name": "a"}, {"name": "b", "kind": "sctp", "protocol": {"receive_credits": 5}}],
      "protocol": {"receive_credits": 9, "reliability": false, "first_sequence": -2}})";
  const Scenario simulated = parse_scenario(
      text, {.settings = {"rails.b.latency=2us", "rails.0.gap=1ns", "rails.shm.latency=50ns"}});
  REQUIRE(simulated.rails.size() == 3);
  CHECK(simulated.rails[0].protocol.eager_limit == 12 * 1024);
  CHECK(simulated.rails[1].protocol.eager_limit == 64 * 1024);
  CHECK(simulated.rails[2].protocol.eager_limit == 4 * 1024);
  CHECK(simulated.rails[0].protocol.receive_credits == 9);
  CHECK(simulated.rails[1].protocol.receive_credits == 5);
  CHECK(simulated.rails[0].gap == 1ns);
  CHECK(simulated.rails[1].latency == 2us);
  CHECK(simulated.rails[2].latency == 50ns);
  CHECK_FALSE(simulated.protocol.checksum);
  CHECK(simulated.protocol.first_sequence == 0xfffffffe);

  const Scenario real = parse_scenario(text, {Backend::shm});
  CHECK(real.rails[1].kind == RailKind::shm);
  CHECK(real.rails[1].protocol.eager_limit == 4 * 1024);
  CHECK(real.rails[1].exclusivity == simulated.rails[1].exclusivity);
}

TEST_CASE("buffers that cannot fit in memory are refused at once") {
  CHECK(complaint_of([] { run_text(minimal, {"workload.size=16TiB"}); }) ==
        Containing{R"(set "payload" to "none")"});
}

} // namespace twinrail::test
