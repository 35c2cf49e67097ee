#include <fmt/core.h>
#include <nlohmann/json.hpp>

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

TEST_CASE("calibrate: OSU's output is read as jobs leave it") {
  const auto rows = studies::parse_osu(
      "\ufeffloading modules\r\n# OSU MPI-CUDA Latency Test v7.1\r\n# Size\tLatency (us)\r\n0\t1.50\r\n\r\n"
      "# OSU MPI Bi-Directional Bandwidth Test\n8 20.5 9\nJob ended",
      "a");
  REQUIRE(rows.size() == 2);
  CHECK((rows[0].test == OsuTest::latency && rows[0].size == 0 && rows[0].value == 1.5));
  CHECK((rows[1].test == OsuTest::bibandwidth && rows[1].size == 8 && rows[1].value == 20.5));

  const auto about = [](std::string_view text) {
    return complaint_of([&] { studies::parse_osu(text, "a"); });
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
  CHECK(Invocation(command).out == Containing{"bidirectional (MB/s)"});
  const auto profile = scenarios::load_profile(scratch / "p.json");
  CHECK(profile.kind == scenarios::RailKind::shm);
  CHECK(profile.costs.direct.gap.points.size() == 1);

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
