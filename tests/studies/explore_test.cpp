#include "core/states.hpp"
#include "studies/explore/explore.hpp"
#include "studies/explore/variation.hpp"
#include "support.hpp"

namespace twinrail::test {
namespace {

using namespace scenarios;
using reports::Exploration;

// The search is made in the release build. Under the sanitizers a sample of it is enough, and ten times
// slower.
#ifdef __SANITIZE_ADDRESS__
constexpr std::uint64_t sampling = 5;
#else
constexpr std::uint64_t sampling = 1;
#endif

Exploration explore_text(std::string_view text, std::optional<std::uint64_t> runs,
                         const Settings& settings = {}) {
  return studies::explore(parse_scenario(text, {.settings = settings}), {.runs = runs, .jobs = 2});
}

Exploration check_finds_nothing(const std::filesystem::path& file, std::uint64_t runs) {
  Exploration exploration = studies::explore(load_scenario(file), {.runs = runs, .jobs = 2});
  CHECK_MESSAGE(!exploration.failure, to_json(exploration));
  CHECK(exploration.runs == runs);
  return exploration;
}

bool has(const std::vector<std::string>& names, std::string_view name) {
  return std::count(names.begin(), names.end(), name) > 0;
}

} // namespace

TEST_CASE("explore finds nothing wrong with the default protocol on the examples") {
  for (const auto& file : scenarios_in("scenarios/examples")) check_finds_nothing(file, 100 / sampling);
}

TEST_CASE("explore finds nothing wrong on a mixed script over two rails, and reaches the rare states") {
  const Exploration exploration =
      check_finds_nothing(source_path("tests/planted_bugs/scenario.json"), 2000 / sampling);
  if (sampling == 1) CHECK_MESSAGE(exploration.unreached_states.empty(), to_json(exploration));
  CHECK(exploration.unreached_states.size() < core::state_table.size() / 3);
}

TEST_CASE(
    "each failing design passes a run, is found by explore, and shrinks to a case that run reproduces") {
  for (const auto& file : scenarios_in("scenarios/examples/alternatives")) {
    INFO(file.string());
    for (const Backend backend : both_backends) passing(run_file(file, {}, backend));
    for (const char* seed : {"seed=1", "seed=1000", "seed=2000"}) {
      const Exploration exploration =
          studies::explore(load_scenario(file, {.settings = {seed}}), {.runs = 200, .jobs = 2});
      REQUIRE(exploration.failure);
      const Exploration::Failure& failure = *exploration.failure;
      CHECK(failure.result.faults.size() <= 6);
      CHECK(failure.messages <= 20);
      const Result again = run_text(failure.scenario_json);
      CHECK_FALSE(again.passed);
      CHECK(to_json(again) == to_json(failure.result));
      // The design is to blame, and not a workload that shrinking has broken.
      const Settings usual{"protocol.credit_return=null", "protocol.credit_encoding=null",
                           "protocol.rendezvous_ack=null"};
      CHECK(run_text(failure.scenario_json, usual).outcome == Outcome::completed);
    }
  }
}

TEST_CASE("what explore finds does not depend on the number of jobs") {
  const Scenario scenario = load_scenario(source_path("scenarios/examples/alternatives/increments.json"));
  CHECK(to_json(studies::explore(scenario, {.runs = 100, .jobs = 1})) ==
        to_json(studies::explore(scenario, {.runs = 100, .jobs = 5})));
}

TEST_CASE("a short scenario gets every single and double fault") {
  const Exploration exploration = explore_text(
      R"({"workload": {"script": {"0": [{"op": "send", "to": 1, "size": 8}], "1": [{"op": "recv", "from": 0}]}}})",
      300);
  CHECK_FALSE(exploration.failure);
  CHECK(exploration.frames == 2);
  CHECK(exploration.singles.runs == 2 * 4);
  // The 28 pairs among those, and more on the questions, answers and resends that they cause.
  CHECK(exploration.pairs.runs > 28);
  CHECK(exploration.pairs.runs == exploration.pairs.cases);
  CHECK(exploration.runs == 300);
  CHECK(has(exploration.unreached_counters, "failovers"));
  CHECK(has(exploration.unreached_states, "resend_on_another_rail"));
  CHECK_FALSE(has(exploration.unreached_counters, "retransmits"));
  CHECK_FALSE(has(exploration.unreached_states, "resend_lost"));
}

TEST_CASE("random faults shrink to the one frame that matters") {
  const Exploration exploration = explore_text(R"({"ranks": 6, "protocol": {"reliability": false},
      "workload": {"pattern": "alltoall", "size": "4KiB", "count": 50}, "faults": [{"action": "drop", "probability": 0.02}]})",
                                               10);
  REQUIRE(exploration.failure);
  const Scenario smallest = parse_scenario(exploration.failure->scenario_json);
  REQUIRE(smallest.faults.size() == 1);
  CHECK(smallest.faults[0].nth.has_value());
  CHECK(exploration.failure->messages <= 20);
}

TEST_CASE("explore keeps the user's faults and parameters, and judges only the outcome") {
  const Scenario scenario =
      load_scenario(source_path("scenarios/examples/failover.json"),
                    {.settings = {"protocol.receive_credits=33", "rails.slow.protocol.ring_slots=7"}});
  std::set<std::uint32_t> windows;
  for (std::uint64_t seed = 0; seed < 50; ++seed) {
    const Scenario varied = studies::vary(studies::explorable(scenario), scenario.blank_result(), seed);
    CHECK(varied.faults.at(1).after_frames == 500);
    CHECK(varied.rails[0].protocol.receive_credits == 33);
    CHECK(varied.rails[1].protocol.ring_slots == 7);
    windows.insert(varied.protocol.ack_window);
  }
  CHECK(windows.size() > 3);
  CHECK_FALSE(
      explore_text(
          R"({"workload": {"pattern": "pingpong"}, "expect": {"elapsed_ns": 1}, "time_limit": "1ns"})", 20)
          .failure);
  check_finds_nothing(source_path("tests/regression/dead-receiver.json"), 100);
}

TEST_CASE("a script that deadlocks by itself is reported whole") {
  const Exploration exploration = explore_text(R"({"workload": {"script": {
      "0": [{"op": "ssend", "to": 1, "size": 8}, {"op": "recv", "from": 1}], "1": [{"op": "ssend", "to": 0, "size": 8}, {"op": "recv", "from": 0}]}}})",
                                               {});
  REQUIRE(exploration.failure);
  CHECK(exploration.runs == 1);
  CHECK(exploration.failure->settings.empty());
}

TEST_CASE(
    "explore: its runs strike links, vary switches and policies, and can each be saved and read again") {
  const scenarios::Scenario scenario = studies::explorable(scenarios::parse_scenario(R"({"ranks": 8,
      "rails": [{"topology": {"type": "fat_tree", "down": [4, 2], "up": [1, 2]}}], "workload": {"pattern": "alltoall", "size": 20000}})"));
  const Result baseline = passing(run_scenario(scenario).result);
  std::string all;
  for (std::uint64_t seed = 1; seed <= 300; ++seed) {
    const scenarios::Scenario varied =
        scenarios::parse_scenario(resolved_json(studies::vary(scenario, baseline, seed)));
    for (const std::string& setting : differences(varied, scenario)) all += setting + "\n";
  }
  for (const char* word : {"link_down", "link_slow", R"("switch":)", "=spray", "=pause", "=trim", ".ecn",
                           "=dctcp", "=receiver_driven"})
    CHECK_MESSAGE(all.find(word) != std::string::npos, word);
}

TEST_CASE("a leak of all 64 credits shrinks to one fault, in a case that passes once the cause is mended") {
  const Exploration exploration = explore_text(R"({"protocol": {"credit_encoding": "increments"},
      "workload": {"pattern": "stream", "size": "256KiB", "count": 50}, "faults": [{"action": "lose", "probability": 0.05}]})",
                                               std::nullopt);
  REQUIRE(exploration.failure);
  CHECK(exploration.failure->result.faults.size() == 1);
  CHECK_FALSE(run_text(exploration.failure->scenario_json).passed);
  passing(run_text(exploration.failure->scenario_json, {"protocol.credit_encoding=totals"}));
}

} // namespace twinrail::test
