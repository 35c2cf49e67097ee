// Open MPI's parameter files and hwloc's XML.

#include <fmt/core.h>

#include "scenarios/format/mca_export.hpp"
#include "support.hpp"

namespace twinrail::test {
namespace {

using scenarios::Scenario;

constexpr std::string_view two_kinds =
    R"({"ranks": 4, "ranks_per_node": 2, "workload": {"pattern": "pingpong"}})";

Scenario with_mca(std::string_view text, Settings settings = {}) {
  const Scratch scratch;
  settings.push_back("protocol.mca_file=" + scratch.write("mca.conf", text).string());
  return scenarios::parse_scenario(two_kinds, {.settings = settings});
}

/// Two sockets, each of two pairs of cores that share a cache.
std::string machine_xml() {
  const auto object = [](std::string_view type, unsigned first, unsigned count, const std::string& inside,
                         std::string_view more = "") {
    return fmt::format(
        R"(<object type="{0}" os_index="{1}" cpuset="{2:#x}" complete_cpuset="{2:#x}" nodeset="0x1" complete_nodeset="0x1" {3}>{4}</object>)"
        "\r\n",
        type, first / count, ((1U << count) - 1) << first, more, inside);
  };
  const auto core = [&](unsigned at) { return object("Core", at, 1, object("PU", at, 1, "")); };
  const auto cache = [&](unsigned at) {
    return object("L2Cache", at, 2, core(at) + core(at + 1), R"(cache_size="1024" depth="2" cache_type="0")");
  };
  const auto socket = [&](unsigned at) { return object("Package", at, 4, cache(at) + cache(at + 2)); };
  return "\ufeff<topology version=\"2.0\">" +
         object("Machine", 0, 8, object("NUMANode", 0, 8, "") + socket(0) + socket(4),
                R"(allowed_cpuset="0xff" allowed_nodeset="0x1")") +
         "</topology>";
}

} // namespace

TEST_CASE("mca: a file sets each kind's parameters, less the header, and lists the rest") {
  constexpr std::string_view text =
      "\ufeff# Tuned\r\nbtl_openib_eager_limit\t= 8k  # was 12k\r\n"
      "btl_openib_max_send_size=32800\r\nbtl_openib_receive_queues = P,128,200,192:S,65536,512\r\n"
      "btl_openib_use_eager_rdma = 0\r\nbtl_sm_eager_limit = 1080\r\nbtl_vader_fbox_max = 3\r\n"
      "btl_vader_single_copy_mechanism = none\r\nbtl_sctp_eager_limit = 99\r\npml = ob1";
  const Scenario scenario = with_mca(text);
  const core::RailParameters& verbs = scenario.rails[0].protocol;
  const core::RailParameters& shm = scenario.rails[1].protocol;
  CHECK(verbs.eager_limit == 8192 - 56);
  CHECK(verbs.fragment_size == 32768);
  CHECK(verbs.receive_credits == 200);
  CHECK(verbs.ring_slots == 0);
  CHECK(verbs.single_copy);
  CHECK(shm.eager_limit == 1024);
  CHECK(shm.ring_peers == 3);
  CHECK_FALSE(shm.single_copy);
  CHECK(passing(run_scenario(scenario).result).notes.at(0) ==
        Containing{"2 parameters were ignored: btl_sctp_eager_limit, pml"});

  CHECK(with_mca(text, {"protocol.eager_limit=7"}).rails[0].protocol.eager_limit == 7);
  CHECK(with_mca("btl_openib_receive_queues = S,4096,1024").rails[0].protocol.receive_credits == 192);
}

TEST_CASE("mca: block comments, -mca and -x lines, and Open MPI 5's names") {
  const Scenario scenario =
      with_mca("/* btl_openib_eager_limit = 1\n # */ btl_openib_eager_limit = 2kb\n// no\n"
               "-mca btl_sm_eager_limit 010000 -x A=b --mca smsc '^cma'\nbtl_openib_max_send_size =\n"
               "pml_ob1_recv_pipeline_depth = 9\npml_ob1_send_pipeline_depth = 2");
  CHECK(scenario.rails[0].protocol.eager_limit == 2048 - 80);
  CHECK(scenario.rails[1].protocol.eager_limit == 4096 - 80);
  CHECK(with_mca(to_mca(with_mca("", {"protocol.eager_limit=999"}), 5)).rails[1].protocol.eager_limit == 999);
  CHECK_FALSE(scenario.rails[1].protocol.single_copy);
  CHECK(scenario.rails[0].protocol.pipeline_depth == 9);
  CHECK(scenario.rails[1].protocol.pipeline_depth == 2);
  for (const std::string value : {"5", "+5", "5 // deep", "5 /* deep */"})
    CHECK(with_mca("pml_ob1_send_pipeline_depth = " + value).rails[0].protocol.pipeline_depth == 5);
  CHECK(scenario.notes.at(0) == Containing{"ignored: -x A=b, btl_openib_max_send_size"});
  CHECK(with_mca("btl_ofi_eager_limit = 99\nbtl_tcp_eager_limit = 156", {"rails.net.kind=ofi"})
            .rails[0]
            .protocol.eager_limit == 100);
}

TEST_CASE("mca: the adapter's settings are read unless the rail states them, and a round trip keeps the "
          "file's choices") {
  constexpr std::string_view text =
      "btl_openib_receive_queues = S,128,256,192,128:S,131072,1024,1008,64\nbtl_openib_ib_timeout = 20\n"
      "btl_openib_ib_service_level = 3\nbtl_openib_ib_retry_count = 7\n"
      "btl_vader_single_copy_mechanism = xpmem\ncoll = ^hcoll";
  const Scenario scenario = with_mca(text, {"rails.net.verbs.service_level=5"});
  CHECK(scenario.rails[0].settings.verbs.shared_receive_buffers == 1024);
  CHECK(core::to_seconds(scenario.rails[0].recovery.least_timeout) == doctest::Approx(4.295).epsilon(0.001));
  for (const char* line :
       {"btl_openib_receive_queues = S,128,256,192,128:S,131072,1024,1008,64", "btl_openib_ib_timeout = 20",
        "btl_openib_ib_service_level = 5", "btl_vader_single_copy_mechanism = xpmem",
        "# Not taken from the scenario's mca_file: btl_openib_ib_retry_count = 7",
        "# Not taken from the scenario's mca_file: coll = ^hcoll"})
    CHECK(to_mca(scenario) == Containing{fmt::format("\n{}\n", line)});
  CHECK(to_mca(scenario, 5) == Containing{"\nsmsc = xpmem\n"});
  CHECK(to_mca(with_mca("", {"protocol.eager_limit=3000"}), 5) ==
        Containing{"\nbtl_sm_eager_limit = 3080\n"});
  CHECK_FALSE(to_mca(scenario, 5) == Containing{"btl_sm_bandwidth"});
  CHECK(to_mca(scenario, 5) == Containing{"# Open MPI 5 has no component for verbs."});
  CHECK(to_mca(scenario, 5) == Containing{"# No equivalent: verbs.service_level = 5\n"});
  CHECK(to_mca(with_mca(text, {"protocol.receive_credits=9"})) ==
        Containing{"= S,12344,1024,768,9:S,65568,1024,768,9\n"});
}

TEST_CASE("mca: a mistake is named with its line") {
  const auto about = [](std::string_view text) { return complaint_of([&] { with_mca(text); }); };
  CHECK(about("\nbtl self") == Containing{"mca.conf:2: expected NAME = VALUE"});
  CHECK(about("btl_openib_eager_limit = lots") ==
        Containing{"mca.conf:1: btl_openib_eager_limit: \"lots\" is no whole number"});
  CHECK(about("\n/* and\nso on") == Containing{"mca.conf:2: this comment has no end"});
  CHECK(about("-mca btl") == Containing{"mca.conf:1: expected -mca NAME VALUE"});
  CHECK(about("btl_openib_eager_limit = 8") == Containing{"leaves no room for the header"});
  CHECK(about("btl_openib_eager_limit = 1g") ==
        Containing{"mca.conf:1: btl_openib_eager_limit: eager_limit: 1073741768 is too large"});
  CHECK(about("btl_openib_receive_queues = Q,1,2") == Containing{"is no list of queues"});
  CHECK(about("btl_vader_single_copy_mechanism = nonsense") == Containing{"is none of its values"});
  for (const std::string none : {"none", "None", "3"})
    CHECK_FALSE(with_mca("btl_vader_single_copy_mechanism = " + none).rails[1].protocol.single_copy);
}

TEST_CASE("mca: what export writes is read back the same, and the rest is listed") {
  const Settings tuned{"protocol.eager_limit=3000",
                       "protocol.fragment_size=20000",
                       "protocol.pipeline_depth=7",
                       "protocol.ring_peers=5",
                       "rails.net.protocol.receive_credits=33",
                       "rails.net.protocol.ring_slots=9",
                       "rails.shm.protocol.single_copy=false"};
  const Scenario scenario = scenarios::parse_scenario(two_kinds, {.settings = tuned});
  const std::string text = to_mca(scenario);
  CHECK(text == Containing{"\nbtl_openib_eager_limit = 3056\n"});
  CHECK(text == Containing{"\n# No equivalent: ack_batch = 16\n"});
  const Scenario again = with_mca(text);
  CHECK(to_mca(again) == text);
  CHECK(again.rails[0].protocol.eager_limit == 3000);
  CHECK(again.rails[0].protocol.receive_credits == 33);
  CHECK_FALSE(again.rails[1].protocol.single_copy);

  const Scenario unlike = scenarios::parse_scenario(
      two_kinds, {.settings = {R"(rails=[{}, {"protocol": {"eager_limit": 1}}])", "name=a\nb = c"}});
  CHECK(to_mca(unlike) == Containing{"# No equivalent: eager_limit = 1B"});
  CHECK(to_mca(unlike).find("\nb = c") == std::string::npos);
}

TEST_CASE("hwloc: ranks that share a cache, a socket or only the node see different costs") {
  const Scratch scratch;
  const std::string node = "node.hwloc=" + scratch.write("node.xml", machine_xml()).string();
  const auto scenario_to = [&](int peer, Settings settings) {
    settings.push_back(node);
    return scenarios::parse_scenario(fmt::format(R"({{"ranks": 9, "workload": {{"script": {{
        "0": [{{"op": "send", "to": {0}, "size": 0}}], "{0}": [{{"op": "recv", "from": 0}}]}}}}}})",
                                                 peer),
                                     {.settings = settings});
  };
  const auto latency_to = [&](int peer, const Settings& settings = {}) {
    return passing(run_scenario(scenario_to(peer, settings)).result).elapsed_ns / 10 * 10;
  };
  CHECK(latency_to(1) == 100);
  CHECK(latency_to(2) == 200);
  CHECK(latency_to(4) == 400);
  CHECK(latency_to(8) == 1000);
  CHECK(latency_to(1, {"node.bind=socket"}) == 400);
  CHECK(latency_to(4, {"node.same_node.latency=730ns"}) == 730);
  CHECK(run_text(resolved_json(scenario_to(4, {}))).elapsed_ns / 10 == 40);

  CHECK(complaint_of([&] { scenario_to(1, {"ranks_per_node=9"}); }) == Containing{"only 8 hardware threads"});
  const auto about = [&](std::string_view xml) {
    scratch.write("node.xml", xml);
    return complaint_of([&] { scenario_to(1, {}); });
  };
  CHECK(about(R"(<topology version="3.0"/>)") == Containing{"version 3"});
  CHECK(about("<topology>\n<object>") == Containing{"node.xml:2: "});
  CHECK(about("<platform/>") == Containing{"not hwloc's XML"});
  CHECK(about(R"(<topology version="2.0"><object type="PU"/></topology>)") ==
        Containing{"hwloc cannot load it"});
}

} // namespace twinrail::test
