#include <nlohmann/json.hpp>

#include "reports/tuning.hpp"
#include "studies/tune/optimizer.hpp"
#include "support.hpp"

namespace twinrail::test {
namespace {

using nlohmann::json;
using studies::Optimizer;
using studies::Point;

/// 2,400 points. Two keys interact, one has no order, one does nothing, and a corner fails.
std::optional<double> made_up_cost(const Point& point) {
  constexpr std::array by_word{30.0, 0.0, 45.0, 12.0};
  if (point[0] > 7 && point[1] < 3) return std::nullopt;
  return 100 + 3 * std::pow(point[0] - 6.0, 2) + 4 * std::abs(point[1] + 2.0 - point[0]) + by_word[point[2]];
}

double cost_of_winner(std::uint64_t seed, double noise) {
  std::uint64_t runs = 0;
  Optimizer optimizer({10, 10, 4, 6}, 240, seed, [&](std::span<const Optimizer::Run> batch) {
    std::vector<std::optional<double>> costs;
    for (const Optimizer::Run& run : batch) {
      costs.push_back(made_up_cost(run.point));
      if (costs.back())
        *costs.back() *= 1 + noise * (2 * models::Random(seed, "noise", ++runs).fraction() - 1);
    }
    return costs;
  });
  const Point winner = optimizer.run().at(0);
  CHECK(optimizer.runs() <= 240);
  CHECK(optimizer.is_noisy() == (noise > 0));
  return made_up_cost(winner).value();
}

class Tuned {
public:
  json run(Settings flags, int status = 0) const {
    flags.insert(flags.begin(), {"tune", scenario, "--json"});
    const Invocation done(flags);
    REQUIRE_MESSAGE(done.status == status, done.out, done.err);
    return json::parse(done.out);
  }

  Scratch scratch;
  /// Each message needs a credit, and a credit takes a round trip to come back.
  std::string scenario = scratch.write("s.json", R"({"rails": [{"name": "net", "latency": "10us"}],
      "protocol": {"receive_credits": 1, "ring_slots": 0}, "workload": {"pattern": "stream", "size": 8, "count": 32}})");
};

} // namespace

TEST_CASE("tune: a tenth of the runs finds the best point, and near it through noise") {
  for (std::uint64_t seed = 1; seed <= 3; ++seed) {
    CHECK(cost_of_winner(seed, 0) == 100);
    CHECK(cost_of_winner(seed, 0.08) <= 104);
  }
}

TEST_CASE("tune: the winner, its value and the baseline are those of plain runs, and the keys' effects too") {
  const Tuned tuned;
  const Settings flags{"--vary", "protocol.receive_credits=1..32",
                       "--vary", "protocol.max_retries=2,9",
                       "--out",  tuned.scratch / "out"};
  const json result = tuned.run(flags);
  CHECK(result["best"]["protocol.receive_credits"] == "32");
  CHECK(result["value"] == run_file(tuned.scratch / "out/best.json").elapsed_ns);
  CHECK(result["baseline"] == run_file(tuned.scenario).elapsed_ns);
  CHECK(result["without"]["protocol.receive_credits"] == result["baseline"]);
  CHECK(result["without"]["protocol.max_retries"] == result["value"]);
  CHECK(result["has_gain"] == true);
  CHECK(result["explored_runs"] == 200);
  CHECK(
      Invocation({"tune", tuned.scratch / "out/best.json", flags[0], flags[1], flags[4], flags[5]}).status ==
      2);
}

TEST_CASE("tune: it keeps to its runs and to the expectations, in either direction, whatever --jobs") {
  const Tuned tuned;
  const Settings flags{"--vary",     "protocol.receive_credits=1..64:1",
                       "--runs",     "30",
                       "--maximize", "goodput_bps",
                       "--set",      R"(expect={"counters": {"credit_stalls": {"min": 1}}})",
                       "--jobs"};
  const auto with_jobs = [&](const char* jobs) {
    Settings all = flags;
    all.emplace_back(jobs);
    return tuned.run(all);
  };
  const json result = with_jobs("2");
  CHECK(result["runs"] <= 30);
  const int credits = std::stoi(result["best"]["protocol.receive_credits"].get<std::string>());
  CHECK(credits >= 16);
  CHECK(credits < 32);
  CHECK(with_jobs("1") == result);
}

TEST_CASE("tune: a small grid is judged over seeds too, and a winner below the baseline is called that") {
  const Tuned tuned;
  const json noisy = tuned.run({"--set", R"(faults=[{"action": "lose", "probability": 0.1}])", "--vary",
                                "protocol.max_retries=20,30,40"});
  CHECK(noisy["fresh_seeds"] == 16);
  CHECK(noisy["tried"][0]["runs"] > 4);
  CHECK(Invocation({"tune", tuned.scenario, "--vary", "rails.net.latency=20us,30us"}).out ==
        Containing{"% more; keep the scenario's own values"});
}

TEST_CASE("tune: a point that is fastest but fails in explore does not win") {
  const Tuned tuned;
  const json result = tuned.run({"--set", "protocol.receive_credits=64", "--vary",
                                 "protocol.credit_return=piggyback_only,alone_if_needed", "--minimize",
                                 "counters.credit_frames", "--set", "workload.count=60"});
  CHECK(result["best"]["protocol.credit_return"] == "alone_if_needed");
  CHECK(result["rejected"].at(0).get<std::string>() == Containing{"of explore"});
}

TEST_CASE("tune: no passing point is a failure, and a wrong path or key is refused") {
  const Tuned tuned;
  const json result =
      tuned.run({"--vary", "protocol.ack_batch=1,2", "--set", R"(expect={"elapsed_ns": {"max": 1}})"}, 1);
  CHECK(result["best"].is_null());
  CHECK(result["unmet"][0].get<std::string>() == Containing{"elapsed_ns is"});
  CHECK(Invocation({"tune", tuned.scenario, "--vary", "ranks=2", "--minimize", "elapsed"}).err ==
        Containing{R"("elapsed_ns")"});
  CHECK(Invocation({"tune", tuned.scenario, "--vary", "protocol.ack_bach=1,2"}).status == 2);
  CHECK(Invocation({"tune", tuned.scenario}).status == 2);
}

TEST_CASE("tune: --confirm says whether a gain holds on a real backend") {
  const Tuned tuned;
  const json held = tuned.run({"--vary", "protocol.receive_credits=1,64", "--minimize",
                               "counters.credit_stalls", "--confirm", "shm"});
  CHECK(held["confirm"]["held"] == true);
  CHECK(held["confirm"]["value"] == 0);

  // Only a simulated rail has a loss.
  const json lost = tuned.run({"--set", "rails.net.loss=0.3", "--vary", "rails.net.loss=0,0.3", "--minimize",
                               "rails.net.packets_lost", "--confirm", "shm"},
                              1);
  CHECK(lost["has_gain"] == true);
  CHECK(lost["unmet"][0] == "The gain did not hold on shm.");
}

TEST_CASE("tune: twelve wins in fifteen rounds are a gain, and eleven could be chance") {
  for (const std::size_t wins : {11U, 12U}) {
    reports::Tuning::Confirmation real{"shm", std::vector(15, 2.0), std::vector(15, 1.0)};
    std::fill_n(real.values.begin(), wins, 0.5);
    CHECK(real.held(false) == (wins == 12));
    CHECK_FALSE(real.held(true));
  }
}

} // namespace twinrail::test
