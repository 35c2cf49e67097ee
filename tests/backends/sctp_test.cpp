#include <fmt/core.h>

#include "conformance.hpp"
#include "guest.hpp"
#include "monitor.hpp"
#include "real_backends.hpp"

namespace twinrail::test {
namespace {

using backends::RailKind;

constexpr std::string_view stream =
    R"({"workload": {"pattern": "stream", "size": "64KiB", "count": 300, "window": 8}})";

Change netem(const std::string& settings) {
  return {"ip link set lo mtu 1500; tc qdisc add dev lo root netem " + settings,
          "tc qdisc delete dev lo root; ip link set lo mtu 65536"};
}

} // namespace

TEST_CASE("conformance: sctp" * doctest::test_suite("brief")) {
  check_clauses(contract({RailKind::sctp}, {.lanes = 10}));
}

TEST_CASE("conformance: sctp, with small socket buffers and packet loss") {
  const Change loss = netem("loss 1%");
  const Subject subject{RailKind::sctp, {.sctp = {.streams = 3, .socket_buffer = 16384}}};
  check_clauses(contract([&] { return std::make_unique<RealRig>(subject); }, {.lanes = 3}));
}

TEST_CASE("sctp: every example has its digest, with and without faults") {
  check_examples_on(Backend::sctp, 8e6);
}

TEST_CASE("sctp: every pattern keeps its digest under silent loss") {
  check_patterns_under_loss_on(Backend::sctp, "100KiB");
}

TEST_CASE("sctp: the faults that production stacks shipped are survived") {
  // As the manual advises for larger jobs; one of these has 25 ranks.
  const Change buffers("sysctl net.core.rmem_max=4194304 net.core.wmem_max=4194304",
                       "sysctl net.core.rmem_max=212992 net.core.wmem_max=212992");
  check_known_faults_in_guest(Backend::sctp, {"workload.size=256KiB"});
}

TEST_CASE("sctp: a third process joins two running ones, asks and leaves" * doctest::test_suite("brief")) {
  check_monitor_joins("sctp");
}

TEST_CASE("sctp: recordings replay exactly" * doctest::test_suite("brief")) {
  check_recordings_on(Backend::sctp);
}

TEST_CASE("sctp: a receiver that computes while many send to it loses no association") {
  std::string script =
      R"("0": [{"op": "compute", "time": "1s"}, {"op": "recv", "from": "any", "repeat": 60}])";
  for (int rank = 1; rank < 16; ++rank)
    script += fmt::format(R"(, "{}": [{{"op": "send", "to": 0, "size": "64KiB", "repeat": 4}}])", rank);
  const std::string text =
      R"({"ranks": 16, "rails": [{"sctp": {"rto_max": "100ms", "association_retries": 5}}], "workload": {"script": {)" +
      script + "}}}";
  CHECK(passing(run_text(text, {}, Backend::sctp)).notes.empty());
  CHECK(run_text(stream, {"ranks=8", "workload.count=1", "rails.net.sctp.socket_buffer=8KiB"}, Backend::sctp)
            .notes.at(0) == Containing{"raise net.core.rmem_max"});
}

TEST_CASE("sctp: under 2% loss the transport recovers, and the protocol resends nothing") {
  const Change loss = netem("loss 2%");
  const Settings shorter{"workload.count=60"};
  const Result result = passing(run_text(stream, shorter, Backend::sctp));
  CHECK(result.digest == run_text(stream, shorter).digest);
  CHECK(result.counters.retransmits == 0);
  CHECK(run_shell("tc -s qdisc show dev lo | grep 'dropped [1-9]'").status == 0);
}

TEST_CASE("sctp: a farm's tasks pass a lost one on ten streams, and wait for it on one") {
  const Change loss = netem("delay 5ms loss 2%");
  const auto gaps = [](const std::string& streams) {
    return passing(run_file(source_path("scenarios/examples/farm.json"),
                            {"workload.count=600", "expect=null", streams}, Backend::sctp))
        .counters.gaps;
  };
  CHECK(gaps("rails.net.sctp.streams=10") > 0);
  CHECK(gaps("rails.net.sctp.streams=1") == 0);
}

TEST_CASE("sctp: an association survives the loss of one of two addresses, and its end is the peer's") {
  const auto run_on = [](const std::string& device) {
    const Change rules("ip rule add pref 20 lookup local; ip rule delete pref 0",
                       "ip rule add pref 0 lookup local; ip rule delete pref 20; ip rule delete pref 10");
    return run_disturbed(
        stream, {"rails.net.device=" + device, "rails.net.sctp.rto_max=200ms", "protocol.peer_timeout=8s"},
        Backend::sctp, {{8, "ip rule add pref 10 to 198.18.0.1 blackhole; ip route flush cache"}});
  };
  const Result multihomed = passing(run_on(R"(["lab0", "lab1"])"));
  CHECK(multihomed.rails[0].connections == 2);
  CHECK(multihomed.counters.retransmits == 0);

  const Result cut_off = run_on("lab0");
  CHECK(cut_off.outcome == Outcome::failed);
  CHECK(diagnosis_of(cut_off) == Containing{"cannot be reached on rail net"});
}

TEST_CASE("sctp: over IPv6") {
  const Result result =
      passing(run_text(stream, {"workload.count=4", "rails.net.device.subnet=::1/128"}, Backend::sctp));
  CHECK(result.placement[0].devices[0] == "lo (::1)");
}

} // namespace twinrail::test
