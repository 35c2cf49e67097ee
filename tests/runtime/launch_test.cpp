#include <nlohmann/json.hpp>

#include "reports/cluster_checkup.hpp"
#include "runtime/launch/rank_sockets.hpp"
#include "studies/analysis/report.hpp"
#include "support.hpp"

namespace twinrail::test {
namespace {

/// Runs `command`, in which $twinrail is the program and $lossy an example for four ranks.
Finished launch(std::string_view launcher, const std::string& command) {
  return run_shell(R"(twinrail=$1 lossy=$2; shift 2; "$@" )" + command,
                   {TWINRAIL_PROGRAM, source_path("scenarios/examples/lossy.json"),
                    launcher.empty() ? "env" : source_path("tests/runtime/launchers") / launcher});
}

/// Rank 0 alone prints, so the whole of the output must be one result.
Result result_of(const Finished& job, int status = 0) {
  INFO(job.err);
  REQUIRE(job.status == status);
  return reports::result_from_json(job.out);
}

/// On four nodes, with those variables for the launcher.
Finished on_switch(const std::string& variables, const std::string& arguments) {
  return launch("", variables + " '" + source_path("tests/runtime/launchers/switched_nodes").string() +
                        R"(' -n 4 "$twinrail" )" + arguments + " </dev/null");
}

std::string simulated_digest() { return run_file(source_path("scenarios/examples/lossy.json")).digest; }

void check_refused(const Finished& job, int status, const std::string& message) {
  CHECK(job.status == status);
  CHECK(job.out.empty());
  CHECK(job.err == Containing{message});
  CHECK(job.err.find(message) == job.err.rfind(message));
}

} // namespace

TEST_CASE("under mpirun, four ranks give one result, on shm and on ofi") {
  for (const std::string backend : {"shm", "ofi"}) {
    const Result result =
        result_of(launch("one_node", R"(-n 4 "$twinrail" run "$lossy" --json --backend )" + backend));
    CHECK(result.digest == simulated_digest());
    CHECK(result.placement.size() == 4);
    CHECK(result.latency_ns.has_value());
    CHECK(result.counters.gets > 0);
  }
}

TEST_CASE("a job spans two network namespaces on ofi, with shm within each") {
  const Result result =
      result_of(launch("two_nodes", R"(-n 4 "$twinrail" run "$lossy" --json --backend ofi)"));
  CHECK(result.digest == simulated_digest());
  CHECK(result.placement.at(0).host == "left");
  CHECK(result.placement.at(3).host == "right");
  CHECK(result.placement.at(3).devices.at(0) == Containing{"to-left (198.18.9.2"});
  CHECK_FALSE(result.latency_ns.has_value());

  const Result mixed = result_of(
      launch("two_nodes", R"(-n 4 "$twinrail" run "$lossy" --json --backend real --set ranks_per_node=2 \
      --set rails.net.kind=ofi --set 'rails.net.device={"hosts": {"l*": "to-right", "*": {"subnet": "198.18.9.0/24"}}}')"));
  CHECK(mixed.digest == result.digest);
  CHECK(mixed.rails.at(0).payload_bytes >= 8 * 20 * 102'400);
  CHECK(mixed.rails.at(1).payload_bytes >= 4 * 20 * 102'400);
}

TEST_CASE("across nodes, a note says that two rails share a device") {
  const Result result =
      result_of(launch("two_nodes", R"(-n 4 "$twinrail" run "$lossy" --json --backend udp --set expect=null \
      --set faults=null --set 'rails=[{"name": "a"}, {"name": "b"}]')"));
  CHECK(result.notes.at(0) == Containing{"two rails share to-right on left"});
}

TEST_CASE("a run across nodes leaves one trace, which replays exactly") {
  const Scratch scratch;
  const std::string file = scratch / "a.trace";
  result_of(launch(
      "two_nodes",
      R"(-n 4 "$twinrail" run "$lossy" --json --backend ofi --set workload.size=8 --set workload.count=1000 --set expect=null --record ')" +
          file + "'"));
  check_replays(file);
  CHECK(reports::files_in(scratch / "").size() == 1);
  CHECK(run_shell(R"("$1" trace "$2" --kind send --rank 3 | wc -l)", {TWINRAIL_PROGRAM, file}).out ==
        "3000\n");
}

TEST_CASE("ofi: a link that goes down in the middle of a fragment is left, with nothing lost") {
  const Scratch scratch;
  const std::string file =
      scratch.write("cut.json", R"({"workload": {"pattern": "stream", "size": "1MiB", "count": 8},
      "rails": [{"name": "doomed", "device": "doomed"}, {"name": "spare", "device": {"subnet": "198.18.9.0/24"}}]})");
  const Result result = result_of(
      launch("two_nodes", "-n 2 --map-by node '" + source_path("tests/runtime/launchers/cut_link").string() +
                              R"(' "$twinrail" run --json --backend ofi ')" + file + "'"));
  CHECK(result.digest == run_file(file).digest);
  CHECK(result.counters.failovers > 0);
}

TEST_CASE("udp: all is delivered while each node's firewall drops 5% of the packets, and the trace replays "
          "exactly") {
  const Scratch scratch;
  const std::string file = scratch / "a.trace";
  const Result result = result_of(launch(
      "",
      "LOSS_PERCENT=5 '" + source_path("tests/runtime/launchers/switched_nodes").string() +
          R"(' -n 4 "$twinrail" run "$lossy" --json --backend udp --set faults=null --set expect=null --record ')" +
          file + "'"));
  CHECK(result.digest == simulated_digest());
  CHECK(result.placement.at(3).devices.at(0) == "eth0 (198.18.11.4, MTU 1500)");
  CHECK(result.faults_injected() == 0);
  CHECK(result.counters.retransmits > result.counters.fragments / 25);
  check_replays(file);
}

TEST_CASE("across nodes, a death and a stall are diagnosed as on one") {
  const Result death =
      result_of(launch("two_nodes", R"(-n 4 "$twinrail" run "$lossy" --json --backend ofi --set expect=null \
      --set 'faults=[{"action": "kill", "rank": 3, "after_frames": 20}]')"),
                1);
  CHECK(death.outcome == Outcome::failed);
  CHECK(death.counters.peers_failed == 3);

  const Result stall = result_of(
      launch("two_nodes",
             R"(-n 4 "$twinrail" run "$lossy" --json --backend ofi --set expect=null --set faults=null \
      --set stall_timeout=1s --set 'workload={"script": {"3": [{"op": "recv", "from": 0, "tag": 5}]}}')"),
      1);
  CHECK(stall.outcome == Outcome::stalled);
  CHECK(diagnosis_of(stall) == Containing{"Rank 3"});
}

TEST_CASE("across nodes, a rank that computes for longer than peer_timeout is not dead") {
  const Result result =
      result_of(on_switch("", R"(run "$lossy" --json --backend udp --set expect=null --set faults=null \
      --set protocol.peer_timeout=1s --set 'workload={"script": {"1": [{"op": "send", "to": 3, "size": "1MiB"}],
      "3": [{"op": "compute", "time": "3s"}, {"op": "recv", "from": 1}]}}')"));
  CHECK(result.counters.peers_failed == 0);
}

TEST_CASE("across nodes, a rail that falls silent is a failure after peer_timeout, and no stall") {
  const Result result =
      result_of(on_switch("LOSS_PERCENT=100", R"(run "$lossy" --json --backend udp --set expect=null \
      --set faults=null --set protocol.peer_timeout=1s --set stall_timeout=4s --set workload.pattern=pingpong)"),
                1);
  CHECK(result.outcome == Outcome::failed);
  CHECK(result.counters.peers_failed >= 2);
}

TEST_CASE("a node that is cut off is named, and the others' results are kept") {
  const Scratch scratch;
  const std::string trace = '"' + (scratch / "a.trace").string() + '"';
  const Result result = result_of(
      on_switch(
          "BESIDE='until [[ -e " + trace +
              " ]]; do sleep 0.1; done; sleep 1; ip link set port2 down; sleep 7; ip link set port2 up'",
          R"(run "$lossy" --json --backend udp --set expect=null --set faults=null --set protocol.peer_timeout=2s \
                --set 'workload={"pattern": "ring", "size": 8, "count": 100000, "compute": "5ms"}' --record )" +
              trace),
      1);
  CHECK(result.outcome == Outcome::failed);
  CHECK(result.diagnosis.at(0) == "Rank 2 was cut off: nothing has come from node2 for 4 s.");
  CHECK(result.counters.peers_failed >= 1);
  CHECK(result.messages.delivered > 0);
  CHECK(Invocation({"replay", scratch / "a.trace"}).out == Containing{"cut short"});
  CHECK(studies::time_spent_in(scratch / "a.trace") == "is unknown, since the trace is cut short");
}

TEST_CASE("ranks in sibling user namespaces run on shm and on udp") {
  for (const std::string backend : {"shm", "udp"}) {
    const Result result = result_of(launch(
        "one_node",
        R"(-n 4 unshare --map-current-user "$twinrail" run "$lossy" --set expect=null --json --backend )" +
            backend));
    CHECK(result.digest == simulated_digest());
    CHECK((result.counters.single_copy_refusals > 0) == (backend == "shm"));
  }
}

TEST_CASE("--launch-device chooses where rank 0 listens") {
  const std::string run =
      R"(-n 4 "$twinrail" run "$lossy" --json --backend udp --set expect=null --launch-device )";
  result_of(launch("two_nodes", run + "198.18.9.0/24"));
  check_refused(launch("two_nodes", run + "absent"), 3,
                R"(there is no device "absent"; set --launch-device to)");
}

TEST_CASE("doctor under a launcher times each pair, and names the node that is slow and the pair that cannot "
          "meet") {
  const Scratch scratch;
  const std::string saved = '"' + (scratch / "doctor.json").string() + '"';
  const Finished job = on_switch(R"(BESIDE='tc qdisc add dev port3 root tbf rate 10mbit burst 20k limit 200k
      ip netns exec node1 nft "add table ip cut; add chain ip cut input { type filter hook input priority 0; }
      add rule ip cut input ip saddr 198.18.11.1 meta l4proto udp drop"')",
                                 "doctor --backend udp --out " + saved);
  INFO(job.out, job.err);
  CHECK(job.status == 3);
  CHECK(job.out == Containing{"no answer  node0 and node1\n"});
  CHECK(job.out == Containing{"slow       node3, in each of its 3 pairs"});
  CHECK(job.out == Containing{"holds on every node"});
  const nlohmann::json pairs = nlohmann::json::parse(read_file(scratch / "doctor.json"))["rails"][0]["pairs"];
  CHECK(pairs.size() == 6);
  for (const nlohmann::json& pair : pairs) {
    if (pair["hosts"][1] == "node3") CHECK(pair["goodput_bps"] < 10e6);
  }
  CHECK(launch("two_nodes", R"(-n 4 "$twinrail" doctor "$lossy" --backend udp --out )" + saved).status == 0);
}

TEST_CASE("doctor under a launcher blames wrong bytes on their own pair") {
  const Scratch scratch;
  const Finished job = on_switch("", "doctor --plugin '" TWINRAIL_CORRUPTING_RAIL
                                     "' --backend corrupting --set protocol.checksum=false --out '" +
                                         (scratch / "doctor.json").string() + "'");
  INFO(job.out, job.err);
  CHECK(job.status == 3);
  CHECK(job.out == Containing{"no answer  node2 and node3\n"});
  CHECK(job.out.find("no answer") == job.out.rfind("no answer"));
}

TEST_CASE("doctor: the median of two pairs lies between them") {
  const reports::ClusterCheckup checkup{
      .nodes = {{0, "a"}, {1, "b"}, {2, "c"}},
      .rails = {{.devices = {"eth0", "eth0", "eth0"},
                 .pairs = {{0, 1, true, 2e-6, 1e9}, {0, 2, true, 3e-6, 1e9}}}}};
  CHECK(summarize(checkup) == Containing{"2.5 µs at the median"});
}

TEST_CASE("doctor: a rail that the cluster lacks fails only if it was asked for") {
  reports::ClusterCheckup checkup{
      .rails = {{.problem = "there is no RDMA device"}, {.pairs = {{0, 1, true}}}}};
  CHECK(checkup.passed());
  checkup.rails[0].pairs = {{0, 1, false}};
  CHECK_FALSE(checkup.passed());
  checkup.rails[0].pairs.clear();
  checkup.rails[0].is_required = true;
  CHECK_FALSE(checkup.passed());
  checkup.rails = {{.problem = "there is no RDMA device"}};
  CHECK_FALSE(checkup.passed());
}

TEST_CASE("ranks that do not belong together stop with one message") {
  check_refused(
      launch(
          "one_node",
          R"(-n 3 "$twinrail" run "$lossy" --backend shm : -n 1 "$twinrail" run "$lossy" "$lossy" --backend shm)"),
      2, "rank 0 has 1 scenario and rank 3 has 2 scenarios");
  check_refused(launch("one_node", R"(-n 3 "$twinrail" run "$lossy" --backend shm)"), 2,
                "the scenario has 4 and the launcher started 3; use -n 4");
  check_refused(
      launch(
          "one_node",
          R"(-n 3 "$twinrail" run "$lossy" --backend shm : -n 1 "$twinrail" run "$lossy" --backend shm --set protocol.ack_window=9)"),
      2, "rank 0 and rank 3 disagree on protocol.ack_window");
  check_refused(
      launch(
          "one_node",
          R"(-n 3 "$twinrail" run "$lossy" --backend shm : -n 1 "$twinrail" run absent.json --backend shm)"),
      2, "rank 3: cannot read absent.json");
  check_refused(launch("one_node",
                       R"(-n 3 "$twinrail" run "$lossy" --backend shm : -n 1 ')" TWINRAIL_OTHER_VERSION "'"),
                2, "rank 3 has twinrail 9.0.0 with wire format 7");
  check_refused(launch("two_nodes", R"(-n 4 "$twinrail" run "$lossy" --backend shm)"), 3,
                "rank 0 on left and rank 2 on right share no memory");
  check_refused(
      launch("two_nodes", R"(-n 4 "$twinrail" run "$lossy" --backend ofi --set rails.net.device=to-right)"),
      3, R"(rank 2 on right: rail net (ofi): there is no device "to-right")");
}

TEST_CASE("a rank that leaves in the middle of a step is named, and the others do not wait for an answer") {
  constexpr core::Time timeout = std::chrono::seconds(10);
  runtime::RankSockets lead(0, 3, timeout);
  runtime::RankSockets other(1, 3, timeout);
  const std::string invitation = lead.listen({"lo"});
  other.connect(invitation);
  runtime::RankSockets(2, 3, timeout).connect(invitation);
  lead.accept_all();

  other.gather("here");
  CHECK_THROWS_WITH_AS(lead.gather(""), "rank 2 has left the job", Unavailable);
  CHECK(lead.lost() == std::vector<core::Rank>{2});
  lead.scatter([](std::size_t /*rank*/) { return "of the next step"; });
  CHECK_THROWS_AS(other.scatter({}), Unavailable);
}

TEST_CASE("a rank that never arrives is named") {
  const Finished job = launch(
      "two_nodes", R"(-n 3 "$twinrail" run "$lossy" --backend ofi --launch-timeout 3s : -n 1 sleep 100)");
  CHECK(job.status == 3);
  CHECK(job.err == Containing{"twinrail: rank 3 did not arrive within 3 s"});
}

TEST_CASE("several tasks without PMIx do not each run alone") {
  const std::string run = R"( "$twinrail" run "$lossy" --backend shm)";
  check_refused(launch("", "SLURM_NTASKS=4" + run), 2, "srun --mpi=pmix");
  check_refused(launch("", "SLURM_STEP_NUM_TASKS=4" + run), 2, "srun --mpi=pmix");
  check_refused(launch("", "PMI_SIZE=4" + run), 2, "Open MPI's mpirun");
  CHECK(launch("", "SLURM_NTASKS=4 SLURM_STEP_NUM_TASKS=1" + run).status == 0);
  CHECK(launch("", R"(SLURM_NTASKS=4 "$twinrail" run "$lossy")").status == 0);
}

} // namespace twinrail::test
