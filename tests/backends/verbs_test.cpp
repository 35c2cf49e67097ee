#include "backends/factory/network_rails.hpp"
#include "conformance.hpp"
#include "guest.hpp"
#include "monitor.hpp"
#include "real_backends.hpp"

namespace twinrail::test {
namespace {

using backends::RailKind;

constexpr Abilities rdma{.put = true, .get = true};

constexpr std::string_view two_rails = R"({"rails": [{"name": "first"}, {"name": "second"}],
    "workload": {"pattern": "stream", "size": "256KiB", "count": 200, "window": 4}})";

void check_failed_over(const Result& result, std::string_view text = two_rails) {
  CHECK(passing(result).digest == run_text(text, {"payload=none"}).digest);
  REQUIRE(result.counters.failovers > 0);
  for (const reports::Event& event : result.events) CHECK(event.rail == "first");
}

/// Within one device, Soft-RoCE takes a short cut. These two are joined by a link that can lose packets.
Change joined_devices() {
  return {R"(ip link add near mtu 9000 type veth peer name far mtu 9000
             sysctl -q net.ipv4.conf.all.accept_local=1
             ip address add 198.18.2.1/32 dev near; ip address add 198.18.2.2/32 dev far
             for end in near far; do ip link set $end up; done
             until ip link show near | grep -q 'state UP' && ip link show far | grep -q 'state UP'; do sleep 0.1; done
             for end in near far; do rdma link add rxe_$end type rxe netdev $end; done)",
          "rdma link delete rxe_near; rdma link delete rxe_far; ip link delete near"};
}

constexpr const char* over_the_link = R"(rails.first.device={"ranks": {"0": "rxe_near", "1": "rxe_far"}})";

} // namespace

TEST_CASE("conformance: verbs, with rings by immediate" * doctest::test_suite("brief")) {
  check_clauses(contract({RailKind::verbs}, rdma));
}

TEST_CASE("conformance: verbs, with rings by stamp") {
  check_clauses(contract({RailKind::verbs, {.verbs = {.ring_notice = backends::RingNotice::stamp}}}, rdma));
}

TEST_CASE("conformance: verbs, with receive buffers for each peer, and with a few shared ones") {
  check_clauses(contract({RailKind::verbs, {.verbs = {.shared_receive_buffers = 0}}}, rdma));
  check_clauses(contract({RailKind::verbs, {.verbs = {.shared_receive_buffers = 3}}}, rdma));
}

TEST_CASE("verbs: every example has its digest, with and without faults") {
  check_examples_on(Backend::verbs, 8e6);
}

TEST_CASE("verbs: every pattern keeps its digest under silent loss") {
  check_patterns_under_loss_on(Backend::verbs, "100KiB");
}

TEST_CASE("verbs: the faults that production stacks shipped are survived") {
  check_known_faults_in_guest(Backend::verbs, {"ranks=13", "workload.size=512KiB"});
}

TEST_CASE("verbs: a third process joins two running ones, asks and leaves" * doctest::test_suite("brief")) {
  check_monitor_joins("verbs");
}

TEST_CASE("verbs: recordings replay exactly" * doctest::test_suite("brief")) {
  check_recordings_on(Backend::verbs);
}

TEST_CASE("verbs: stamps are polled only on request, since Soft-RoCE promises no order") {
  const auto file = source_path("tests/regression/early-stamp.json");
  CHECK(passing(run_file(file, {}, Backend::verbs)).placement[0].devices[0] ==
        "rxe0:1 (198.18.0.1, RoCE v2, GID 1, rings by immediate)");
  CHECK(passing(run_file(file, {"rails.net.verbs.ring_notice=stamp", "rails.net.verbs.gid_index=0"},
                         Backend::verbs))
            .placement[0]
            .devices[0] == Containing{"GID 0, rings by stamp"});
}

TEST_CASE("verbs: writes, reads and sends above the adapter's 8 MiB are split") {
  constexpr std::string_view text =
      R"({"protocol": {"fragment_size": "9MiB", "first_fragment_size": 0, "receive_credits": 1},
      "workload": {"pattern": "stream", "size": "9MiB", "count": 1}, "expect": {"counters": {"fragments": 1, "retransmits": 0}}})";
  CHECK(passing(run_text(text, {}, Backend::verbs)).counters.puts == 1);
  CHECK(passing(run_text(text, {"protocol.transfer=get"}, Backend::verbs)).counters.gets == 1);
  CHECK(passing(run_text(text, {"protocol.single_copy=false"}, Backend::verbs)).counters.puts == 0);
}

TEST_CASE("verbs: ports that cannot meet say why before anything is sent") {
  const std::string problem = message_of<Unavailable>([] {
    run_file(example("pingpong.json"),
             {R"(rails.net.device={"ranks": {"0": "rxe0", "1": {"subnet": "fe80::/10"}}})"}, Backend::verbs);
  });
  CHECK(problem == Containing{"RoCE v2 over IPv4"});
  CHECK(problem == Containing{"RoCE v2 over IPv6"});
}

TEST_CASE("verbs: the search for a peer that nothing answers for goes on beside the rail's calls") {
  const Change devices = joined_devices();
  const backends::JobBoard board({2, 1});
  const auto open_on = [&](core::Rank rank, const char* device) {
    const backends::conformance::Subject subject{RailKind::verbs, {}, {{device}}};
    return open_network_rail(RailKind::verbs, board, subject.config_for(rank));
  };
  const auto near = open_on(0, "rxe_near");
  open_on(1, "rxe_far");
  Change::configure("ip address flush dev far; ip route add 198.18.2.2 dev near");
  CHECK(near->try_send({1, view(pattern(44, 0))}) == core::Posted::full);
  // The call has returned while the kernel is still waiting for an answer.
  CHECK(run_shell("sleep 0.1; cat /proc/$1/task/*/stack", {std::to_string(getpid())}).out ==
        Containing{"rdma_addr_find"});
}

TEST_CASE("verbs: a port that goes down in mid-transfer is left, and is used again when it is back") {
  const Change restore("true", "ip link set lab0 up");
  const Result result = run_disturbed(two_rails, {"workload.count=400"}, Backend::verbs,
                                      {{8, "ip link set lab0 down"}, {40, "ip link set lab0 up"}});
  CHECK(passing(result).digest == run_text(two_rails, {"workload.count=400", "payload=none"}).digest);
  CHECK(result.counters.failovers > 0);
  CHECK(result.counters.rails_restored > 0);
  CHECK(result.placement[0].devices[1] == Containing{"rxe1:1"});
}

TEST_CASE("verbs: a link that goes down or silently loses everything is left, with nothing lost") {
  for (const char* cut : {"ip link set far down", "tc qdisc add dev near root netem loss 100%"}) {
    const Change devices = joined_devices();
    check_failed_over(
        run_disturbed(two_rails, {over_the_link, "rails.second.device=rxe1"}, Backend::verbs, {{8, cut}}));
  }
}

TEST_CASE("verbs: completion errors on the only rail that last for peer_timeout are the end of the peer") {
  const Change devices = joined_devices();
  const Result result =
      run_disturbed(two_rails, {R"(rails=[{"name": "first"}])", over_the_link, "protocol.peer_timeout=4s"},
                    Backend::verbs, {{8, "tc qdisc add dev near root netem loss 100%"}});
  CHECK(result.outcome == Outcome::failed);
  CHECK(diagnosis_of(result) == Containing{"cannot be reached on rail first"});
}

TEST_CASE("a mixed run has shm within a node, and between nodes verbs that fails over to SCTP" *
          doctest::test_suite("brief")) {
  constexpr std::string_view text = R"({"ranks": 4, "ranks_per_node": 2,
      "rails": [{"name": "first", "kind": "verbs"}, {"name": "standby", "kind": "sctp"}],
      "workload": {"pattern": "ring", "size": "128KiB", "count": 100}})";
  const Change restore("true", "ip link set lab0 up");
  const Result result = run_disturbed(text, {}, Backend::real, {{16, "ip link set lab0 down"}});
  check_failed_over(result, text);
  for (const reports::RailUse& rail : result.rails) CHECK(rail.payload_bytes > 0);
  CHECK(result.rails[2].payload_bytes == 200 * 131'072);
}

TEST_CASE("a device of all makes a rail of each, up to max_devices") {
  constexpr std::string_view text =
      R"({"rails": [{"device": "all"}], "workload": {"pattern": "stream", "size": "1MiB", "count": 1}})";
  for (const Backend backend : {Backend::verbs, Backend::ofi}) {
    const Result result = passing(run_text(text, {}, backend));
    REQUIRE(result.rails.size() == 2);
    CHECK(result.rails[1].name == "net#2");
    CHECK(result.rails[1].payload_bytes > 0);
    CHECK(result.placement[0].devices[1] == Containing{"198.18.1.1"});
  }
  CHECK(passing(run_text(text, {"rails.net.max_devices=1"}, Backend::verbs)).rails.size() == 1);
}

TEST_CASE("doctor and run give the same advice on a port that is down and on locked memory") {
  const auto twinrail = [](const std::string& before, const std::string& command) {
    return run_shell(before + R"( "$1" )" + command + " --backend verbs",
                     {TWINRAIL_PROGRAM, source_path("scenarios/examples/pingpong.json")});
  };
  const auto check_advice = [&](const std::string& before, const std::string& advice) {
    const Finished doctor = twinrail(before, "doctor");
    const Finished run = twinrail(before, R"(run "$2")");
    CHECK(doctor.status == 3);
    CHECK(doctor.out == Containing{advice});
    CHECK(run.status == 3);
    CHECK(run.err == Containing{advice});
  };
  check_advice("ulimit -l 1024; setpriv --bounding-set -ipc_lock",
               "raise the locked-memory limit from 1024 KiB");
  const Change down("ip link set lab0 down; ip link set lab1 down",
                    "ip link set lab0 up; ip link set lab1 up");
  check_advice("", "rxe0:1 is down; check its cable");
}

} // namespace twinrail::test
