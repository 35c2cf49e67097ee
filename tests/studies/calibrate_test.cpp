#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <cmath>

#include "studies/calibrate/calibrate.hpp"
#include "support.hpp"

namespace twinrail::test {
namespace {

using namespace std::chrono_literals;
using nlohmann::json;
using reports::OsuTest;

constexpr std::string_view short_pingpong =
    R"({"workload": {"pattern": "pingpong", "size": 1000, "count": 10}})";

constexpr std::string_view known_profile =
    R"({"version": 1, "kind": "verbs", "latency": "800ns", "bandwidth": "50Gbps", "first_fragment_size": 0,
  "costs": {"copied": {"delay": [[0, "0s"], ["8KiB", "2us"]], "gap": [[0, "200ns"], ["8KiB", "1800ns"]], "processor": [[0, "200ns"], ["8KiB", "1800ns"]]},
            "direct": {"delay": [["16KiB", "3us"], ["64KiB", "3us"]]}}})";

/// As OSU would print it for a machine that is just as the known profile says.
std::string osu_output(const Scratch& scratch, const std::string& pattern, const std::string& sizes) {
  const auto scenario = scratch.write(
      "machine.json", fmt::format(R"({{"payload": "none", "rails": [{{"profile": "known.json"}}],
      "workload": {{"pattern": "{}", "count": 256, "warmup": 64}}}})",
                                  pattern));
  scratch.write("known.json", known_profile);
  return scratch.write(pattern + ".txt", Invocation({"run", scenario, "--sizes", sizes}).out);
}

/// OSU's table of a test whose time for each message, in microseconds, follows from the size.
std::string table_of(const Scratch& scratch, const std::string& title,
                     const std::function<double(double)>& microseconds) {
  std::string text = fmt::format("# OSU MPI {} Test\n", title);
  for (int power = 0; power <= 22; ++power) {
    const double size = std::ldexp(1, power);
    const double time = microseconds(size);
    text += fmt::format("{:.0f} {:.3f}\n", size,
                        title == "Latency" ? time : (title == "Bandwidth" ? 1 : 2) * size / time);
  }
  return scratch.write(title, text);
}

json calibrated(const Scratch& scratch, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {"calibrate", "--json", "--out", scratch / "fitted.json"});
  const Invocation fitted(arguments);
  REQUIRE_MESSAGE(fitted.status == 0, fitted.err);
  return json::parse(fitted.out);
}

} // namespace

TEST_CASE("profile: a curve is linear between its points, and tame beyond them") {
  const models::Curve curve{{{100, 100ns}, {200, 150ns}, {300, 900ns}}};
  CHECK(curve.at(150) == 125ns);
  CHECK(curve.at(300) == 900ns);
  CHECK(curve.at(0) == 50ns);
  CHECK(curve.at(600) == 1800ns);
  CHECK(models::Curve{{{100, 50ns}, {200, 20ns}}}.at(1000) == 20ns);
  CHECK(models::Curve().at(5) == 0ns);
}

TEST_CASE("profile: delay, gap and processor time each do what they say") {
  const auto takes = [](std::string_view cost, Settings settings) {
    settings.push_back(fmt::format(R"(rails.net.costs.copied.{}=[[0, "5us"], [9999, "5us"]])", cost));
    settings.insert(settings.end(), {"rails.net.latency=10us", "protocol.reliability=false"});
    return passing(run_text(short_pingpong, settings)).elapsed_ns / 5000 * 5;
  };
  const Settings stream{"workload.pattern=stream"};
  const Settings both_ways{"workload.pattern=stream", "workload.bidirectional=true"};
  CHECK(takes("delay", {}) == 20 * 15);
  CHECK(takes("delay", both_ways) == 15);
  CHECK(takes("gap", {}) == 20 * 10);
  CHECK(takes("gap", both_ways) == 9 * 5 + 10);
  CHECK(takes("processor", stream) == 9 * 5 + 2 * 10);
  CHECK(takes("processor", both_ways) == 20 * 5);
}

TEST_CASE("profile: it supplies what a rail does not state, unless it is set later") {
  const Scratch scratch;
  const std::string profile = scratch.write("p.json", known_profile);
  const auto rail_of = [&](std::string_view keys, const Settings& settings = {}) {
    return scenarios::load_scenario(
        scratch.write("s.json",
                      fmt::format(R"({{"rails": [{{{}}}], "workload": {{"pattern": "ring"}}}})", keys)),
        {.settings = settings});
  };
  const auto stated = rail_of(R"("profile": "p.json", "latency": "5us")");
  CHECK(stated.rails[0].latency == 5us);
  CHECK(stated.rails[0].bandwidth == 6.25e9);
  CHECK(stated.rails[0].protocol.first_fragment_size == 0);
  CHECK(stated.notes == Settings{"rail net has its own latency, and not its profile's"});
  CHECK(rail_of(R"("latency": "5us")", {"rails.net.profile=" + profile}).rails[0].latency == 800ns);
  CHECK(
      rail_of(R"("profile": "p.json", "topology": {"type": "torus", "dimensions": [2]})").rails[0].latency ==
      400ns);

  // The saved scenario does not need the file.
  const auto plain = rail_of(R"("profile": "p.json")");
  scratch.write("p.json", R"({"version": 2})");
  CHECK(run_text(resolved_json(plain)).elapsed_ns == run_scenario(plain).result.elapsed_ns);
  CHECK(complaint_of([&] { rail_of(R"("profile": "p.json")"); }) ==
        Containing{"p.json: version: this twinrail reads version 1"});
}

TEST_CASE("calibrate: it finds a known machine again, also at sizes that it was not given") {
  const Scratch scratch;
  const std::string sizes = "8,512,2KiB,8KiB,16KiB,256KiB";
  const Invocation fitted({"calibrate", "--osu", osu_output(scratch, "pingpong", sizes),
                           osu_output(scratch, "stream", sizes), "--out", scratch / "fitted.json", "--json"});
  REQUIRE(fitted.status == 0);
  const json report = json::parse(fitted.out);
  CHECK(report["bandwidth_bps"] == doctest::Approx(50e9).epsilon(0.01));
  CHECK(report["latency_ns"] == doctest::Approx(800).epsilon(0.01));
  for (const char* test : {"latency", "bandwidth"}) {
    CHECK(report["tests"][test]["fitted_error_percent"]["worst"] < 1);
    CHECK(report["tests"][test]["unseen_error_percent"]["worst"] >
          report["tests"][test]["fitted_error_percent"]["worst"]);
  }

  // The protocol still runs on top, so other patterns, sizes and parameters follow.
  for (const char* change : {"workload.size=3000", "workload.size=1MB", "workload.pattern=allreduce",
                             "protocol.eager_limit=100"}) {
    const auto on = [&](const std::string& profile) {
      return static_cast<double>(
          run_text(short_pingpong, {"ranks=4", change, "rails.net.profile=" + (scratch / profile).string()})
              .elapsed_ns);
    };
    INFO(std::string(change));
    CHECK(on("fitted.json") == doctest::Approx(on("known.json")).epsilon(0.03));
  }
}

TEST_CASE("calibrate: without a bidirectional test it assumes full duplex, and says so") {
  const Scratch scratch;
  const auto period = [](double size) { return 0.05 + std::max(0.15, (size + 44) / 3000); };
  const json report = calibrated(
      scratch, {"--osu", table_of(scratch, "Latency", [](double size) { return 1.4 + size / 3000; }),
                table_of(scratch, "Bandwidth", period), "--check",
                table_of(scratch, "Bi-Directional Bandwidth", period)});
  for (const json& row : report["tests"]["bidirectional"]["sizes"]) {
    if (row["size"] >= 2048)
      CHECK(row["unseen"] == doctest::Approx(row["measured"].get<double>()).epsilon(0.05));
  }
  CHECK(report["tests"]["bidirectional"]["interpolated_error_percent"]["worst"] < 0.1);
  CHECK(report["tests"]["latency"]["fitted_error_percent"]["worst"] < 5);
  CHECK(report["undetermined"][0] == "send_overhead");
  CHECK(report["notes"].dump() == Containing{"full duplex is assumed"});
}

TEST_CASE("calibrate: it finds the eager limit, and calls a fit with a wrong one poor") {
  const Scratch scratch;
  const std::string latency =
      table_of(scratch, "Latency", [](double size) { return (size > 65536 ? 45 : 15) + size / 1e4; });
  const std::string bandwidth =
      table_of(scratch, "Bandwidth", [](double size) { return std::max(1.3, size / 1e4 + 0.5); });
  const json report = calibrated(scratch, {"--osu", latency, bandwidth});
  CHECK(report["eager_limit"] == 65536);
  REQUIRE(report["steps"].size() == 1);
  CHECK(report["steps"][0]["latency_ns"] == doctest::Approx(30000).epsilon(0.01));
  CHECK(report["is_poor"] == false);
  for (const char* test : {"latency", "bandwidth"})
    CHECK(report["tests"][test]["fitted_error_percent"]["worst"] < 5);
  CHECK(run_text(short_pingpong,
                 {"workload.size=64KiB", "rails.net.profile=" + (scratch / "fitted.json").string()})
            .counters.rendezvous_sends == 0);

  const json forced =
      calibrated(scratch, {"--set", "protocol.eager_limit=8KiB", "--osu", latency, bandwidth});
  CHECK(forced["is_poor"] == true);
  CHECK(scenarios::load_profile(scratch / "fitted.json").eager_limit == 8192);
  CHECK(forced["notes"][0].get<std::string>() == Containing{"the fit is poor for latency at 16 KiB (+"});
}

TEST_CASE("calibrate: it finds a simulated machine's physical parameters, and what each mechanism costs") {
  const auto machine =
      scenarios::parse_profile(R"({"version": 1, "kind": "shm", "latency": "500ns", "bandwidth": "80Gbps",
      "send_overhead": "300ns", "receive_overhead": "300ns", "ring_send_overhead": "100ns", "ring_receive_overhead": "100ns",
      "copy_bandwidth": "8GB/s", "reliability_overhead": "60ns", "checksum_bandwidth": "20GB/s", "connect_time": "40us", "ack_overhead": "0s"})",
                               "machine");
  const studies::Testbed testbed(
      scenarios::parse_scenario(short_pingpong, {.settings = {"rails.net.kind=shm"}}), 0);
  using enum reports::Variant;
  studies::Measurements runs{{OsuTest::latency, 8, 0, first_message}};
  for (const std::uint64_t size : {8, 512, 4096, 1 << 20}) {
    for (const OsuTest test : {OsuTest::latency, OsuTest::bandwidth, OsuTest::bibandwidth}) {
      for (const reports::Variant variant : {as_stated, reliability_off, ring_off}) {
        if (variant != ring_off || size <= 4096) runs.push_back({test, size, 0, variant});
      }
    }
  }
  for (reports::Measurement& run : runs) run.value = testbed.predict(machine, run);

  const scenarios::Profile found = studies::fit(testbed, runs, {});
  const auto about = [](double value) { return doctest::Approx(value).epsilon(0.08).scale(0); };
  CHECK(core::to_seconds(found.latency) == about(500e-9));
  CHECK(core::to_seconds(found.send_overhead) == about(300e-9));
  CHECK(core::to_seconds(found.ring_send_overhead.value()) == about(100e-9));
  CHECK(core::to_seconds(found.reliability_overhead.value()) == about(60e-9));
  CHECK(core::to_seconds(found.connect_time.value()) == about(40e-6));
  CHECK(found.copy_bandwidth.value() == about(8e9));
  CHECK(found.checksum_bandwidth.value() == about(20e9));
}

TEST_CASE("calibrate: rounds that disagree are called disturbed") {
  studies::Measurements rounds;
  for (const double latency : {1.0, 1.1, 1.3, 1.0, 1.9}) rounds.push_back({OsuTest::latency, 8, latency});
  CHECK_FALSE(studies::note_on_spread(rounds));
  rounds.back().value = 2.1;
  CHECK(studies::note_on_spread(rounds).value() == Containing{"1 of its 5 runs took over twice"});
}

TEST_CASE("calibrate: it reads IMB's PingPong and perftest") {
  const auto imb = studies::parse_benchmarks(
      "# PingPong\n#-----\n# Benchmarking PingPong \n# #processes = 2\n#-----\n"
      "  #bytes #repetitions t[usec] Mbytes/sec\n  0 1000 2.25 0.00\n 64 1000 2.5 25.6\n"
      " 128 time-out.; Time limit\n# Benchmarking Barrier\n 1000 3.0 3.1 3.0\n",
      "a");
  REQUIRE(imb.rows.size() == 2);
  CHECK((imb.rows[1].test == OsuTest::latency && imb.rows[1].size == 64 && imb.rows[1].value == 2.5));
  CHECK(imb.notes == Settings{"a:9: that size did not run", "of a, only PingPong was read, and not Barrier"});

  const auto perftest = studies::parse_benchmarks(
      "    Send Latency Test\n Mtu : 4096[B]\n #bytes #iterations t_min[usec] t_max[usec] t_typical[usec] "
      "t_avg[usec]\n"
      "Conflicting CPU frequency values detected\n 2 1000 1.0 9.0 1.25 1.5\n-----\n"
      "    RDMA_Write BW Test\n #bytes #iterations BW peak[Gb/sec] BW average[Gb/sec] MsgRate[Mpps]\n"
      " 2 5000 0.07 0.06 4.000000\n 8388608 5000 97.0 96.0 0.001431\n"
      "    Send Bidirectional BW Test\n #bytes #iterations BW peak[MB/sec] BW average[MB/sec]\n 65536 1000 "
      "0.00 1000.00\n",
      "a");
  CHECK(perftest.are_of_bare_adapter);
  REQUIRE(perftest.rows.size() == 4);
  CHECK(perftest.rows[0].value == 1.25);
  CHECK(perftest.rows[1].value == 8);
  CHECK(perftest.rows[2].value == 12000);
  CHECK(
      (perftest.rows[3].test == OsuTest::bibandwidth && perftest.rows[3].value == doctest::Approx(1048.576)));
  CHECK(complaint_of([] { studies::parse_benchmarks(" RDMA_Read Latency Test", "a"); }) ==
        Containing{"a whole round trip"});
  CHECK(complaint_of([] {
          studies::parse_benchmarks(" Send Latency Test\n #bytes t_typical[cycles]", "a");
        }) == Containing{"not in microseconds"});
  const Scratch scratch;
  const std::string mixed = scratch.write(
      "mixed",
      " Send Latency Test\n #bytes #iterations t_avg[usec]\n 2 9 1.0\n# OSU MPI Bandwidth Test\n8 20");
  CHECK(Invocation({"calibrate", "--osu", mixed, "--out", scratch / "profile.json"}).err ==
        Containing{"give one kind"});
}

TEST_CASE("calibrate: OSU's output is read as jobs leave it") {
  const auto rows = studies::parse_benchmarks("\ufeffloading modules\r\n# OSU MPI-CUDA Latency Test "
                                              "v7.1\r\n# Size\tLatency (us)\r\n0\t1.50\r\n\r\n"
                                              "# OSU MPI Bi-Directional Bandwidth Test\n8 20.5 9\nJob ended",
                                              "a")
                        .rows;
  REQUIRE(rows.size() == 2);
  CHECK((rows[0].test == OsuTest::latency && rows[0].size == 0 && rows[0].value == 1.5));
  CHECK((rows[1].test == OsuTest::bibandwidth && rows[1].size == 8 && rows[1].value == 20.5));

  const auto about = [](std::string_view text) {
    return complaint_of([&] { studies::parse_benchmarks(text, "a"); });
  };
  CHECK(about("8 1.5") == Containing{"a:1: no line names the test"});
  CHECK(about("# OSU MPI Allreduce Latency Test") == Containing{"\"Allreduce Latency\" cannot be fitted"});
  CHECK(about("# OSU MPI Latency Test\n8 1,5") == Containing{"a:2: expected a latency or bandwidth"});
  CHECK(about("# OSU MPI Multiple Bandwidth / Message Rate Test\n# [ pairs: 2 ] [ window size: 64 ]") ==
        Containing{"a:2: a profile is of one pair"});
}

TEST_CASE("calibrate: a live backend gives a profile, and no other file is replaced") {
  const Scratch scratch;
  const std::vector<std::string> command{"calibrate", "--backend", "shm",   "--sizes",         "64,128KiB",
                                         "--rounds",  "1",         "--out", scratch / "p.json"};
  CHECK(Invocation(command).out == Containing{"bidirectional (MB/s), ring off"});
  const auto profile = scenarios::load_profile(scratch / "p.json");
  CHECK(profile.kind == scenarios::RailKind::shm);
  CHECK(profile.costs.direct.gap.points.size() == 1);
  CHECK((profile.ring_send_overhead && profile.reliability_overhead && profile.connect_time));

  CHECK(Invocation(command).status == 0);
  scratch.write("p.json", "precious");
  CHECK(Invocation(command).status == 2);
  CHECK(read_file(scratch / "p.json") == "precious");
  CHECK(Invocation({"calibrate", "--out", scratch / "q.json"}).status == 2);
}

TEST_CASE("compare: deliveries decide, and timing only with a tolerance") {
  const Scratch scratch;
  const std::string scenario = scratch.write(
      "s.json",
      R"({"rails": [{"latency": "3us"}], "workload": {"pattern": "stream", "size": "100kB", "count": 4}})");
  const std::string slow = scratch.write(
      "slow.json",
      R"({"version": 1, "kind": "shm", "latency": "1s", "bandwidth": "1Gbps", "costs": {"copied": {"gap": [[0, "1ns"]]}}})");
  std::vector<std::string> command{"compare", scenario, "--backend", "shm",   "--profile",
                                   slow,      "--runs", "2",         "--json"};

  const Invocation lenient(command);
  CHECK(lenient.status == 0);
  const json report = json::parse(lenient.out);
  CHECK(report["deliveries_agree"] == true);
  CHECK(report["timed_runs"].size() == 2);
  CHECK(report["simulated"]["rails"][0]["kind"] == "shm");
  CHECK(report["simulated"]["elapsed_ns"] > 4e9);
  CHECK(report["counters"]["fragments"]["simulated"] == report["counters"]["fragments"]["real"]["median"]);

  command.back() = "--tolerance=10%";
  const Invocation strict(command);
  CHECK(strict.status == 1);
  CHECK(strict.out == Containing{"the tolerance is 10%"});
  CHECK(Invocation({"compare", scenario}).status == 2);
  CHECK(Invocation({"compare", scenario, "--backend", "ofi", "--profile", slow}).err ==
        Containing{"no rail is opened as that"});
}

TEST_CASE("compare: against a saved run, another digest or outcome fails") {
  const Scratch scratch;
  const std::string scenario = scratch.write("s.json", short_pingpong);
  REQUIRE(Invocation({"run", scenario, "--backend", "shm", "--out", scratch / "real"}).status == 0);
  const auto against = [&](const std::string& setting) {
    return Invocation({"compare", scenario, "--against", scratch / "real", "--set", setting});
  };
  CHECK(against("seed=2").status == 0);
  CHECK(against("seed=2").out == Containing{"has no profile"});
  CHECK(against("workload.size=9").status == 1);
  CHECK(against("protocol.ack_batch=3").out ==
        Containing{"differs from this scenario in protocol.ack_batch=16"});
  CHECK(against("time_limit=1ns").out ==
        Containing{"The outcome is stalled in simulation and completed on shm"});

  REQUIRE(Invocation({"run", scenario, "--out", scratch / "real"}).status == 0);
  CHECK(against("seed=2").err == Containing{"this run was on sim"});
}

} // namespace twinrail::test
