#include <fmt/format.h>

#include "reports/units.hpp"
#include "studies/calibrate/calibrate.hpp"
#include "studies/pool/simulation_pool.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::studies {
namespace {

using reports::OsuTest;
using scenarios::Pattern;
using scenarios::Scenario;

constexpr std::uint64_t window = 64;
constexpr std::uint64_t mebibyte = 1U << 20U;

Pattern pattern_for(OsuTest test, std::uint64_t size, std::uint64_t count, std::uint64_t warmup) {
  return {.kind =
              test == OsuTest::latency ? scenarios::PatternKind::pingpong : scenarios::PatternKind::stream,
          .size = size,
          .count = count,
          .warmup = warmup,
          .window = window,
          .bidirectional = test == OsuTest::bibandwidth};
}

/// Enough for a few milliseconds on a fast rail. Every rank works out the same without talking.
Pattern real_pattern(OsuTest test, std::uint64_t size) {
  const std::uint64_t count =
      test == OsuTest::latency
          ? std::clamp<std::uint64_t>(32 * mebibyte / (size + 1), 16, 4000)
          : window * std::clamp<std::uint64_t>(96 * mebibyte / window / (size + 1), 1, 400);
  return pattern_for(test, size, count, count / 4);
}

/// The warm-up is just long enough for rings to be made and for the first acks to return.
Pattern simulated_pattern(OsuTest test, std::uint64_t size) {
  if (size > mebibyte / 8) return pattern_for(test, size, test == OsuTest::latency ? 4 : window, 2);
  return test == OsuTest::latency ? pattern_for(test, size, 32, 32)
                                  : pattern_for(test, size, 2 * window, window);
}

void require_completed(const reports::Result& result, std::uint64_t size) {
  if (result.passed) return;
  throw std::runtime_error(fmt::format("the test at {} on {} {}: {}", reports::format_size(size),
                                       result.backend, name_of(result.outcome),
                                       fmt::join(result.diagnosis, " ")));
}

} // namespace

Testbed::Testbed(Scenario scenario, std::size_t rail_index)
    : scenario_{.source = scenario.source,
                .backend = scenario.backend,
                .catalog = scenario.catalog,
                .name = "calibration",
                .payload = scenarios::PayloadMode::unchecked,
                .rails = {std::move(scenario.rails[rail_index])},
                .protocol = std::move(scenario.protocol)} {
  scenarios::RailSpec& rail = scenario_.rails.front();
  rail.topology = models::Switch();
  rail.link_model = models::LinkModel::flow;
  rail.buffer.reset();
  rail.on_full = models::OnFull::drop;
  rail.ecn.reset();
  rail.routing = models::Routing::fixed;
  rail.loss = 0;
  rail.max_devices = 1;
  scenario_.protocol.contexts_ordered_by_tag.clear();
}

std::vector<std::uint64_t> Testbed::Plan::usual_sizes() {
  std::vector<std::uint64_t> sizes{8};
  for (std::uint64_t size = 32; size <= 4 * mebibyte; size *= 2) sizes.push_back(size);
  return sizes;
}

Measurements Testbed::measure(const runtime::Launch& launch, Plan plan, const StepListener& on_step) const {
  if (plan.sizes.empty()) plan.sizes = Plan::usual_sizes();
  Measurements wanted;
  for (const std::uint64_t size : plan.sizes) {
    for (const OsuTest test : {OsuTest::latency, OsuTest::bandwidth, OsuTest::bibandwidth}) {
      if (size > 0 || test == OsuTest::latency) wanted.push_back({test, size});
    }
  }

  Scenario scenario = scenario_;
  if (launch.is_launched()) scenario.ranks = std::max(2, launch.ranks());
  Measurements taken;
  // In rounds, so that a slow spell of the machine's touches every size once and none in all its runs.
  for (std::size_t step = 0; step < plan.rounds * wanted.size(); ++step) {
    reports::Measurement measurement = wanted[step % wanted.size()];
    const Pattern pattern = real_pattern(measurement.test, measurement.size);
    scenario.workload = pattern;
    const reports::Result result = launch.run(scenario).result;
    launch.together([&] {
      if (launch.is_lead()) require_completed(result, pattern.size);
    });
    measurement.value = osu_value(measurement.test, result, pattern.count);
    if (launch.is_lead()) taken.push_back(measurement);
    if (on_step) on_step(step + 1, plan.rounds * wanted.size());
  }
  return taken;
}

reports::Result Testbed::simulate(const scenarios::Profile& profile, OsuTest test, std::uint64_t size) const {
  Scenario scenario = scenario_;
  scenario.backend = scenarios::Backend::sim;
  scenario.payload = scenarios::PayloadMode::none;
  scenario.workload = simulated_pattern(test, size);
  scenarios::RailSpec& simulated = scenario.rails.front();
  profile.apply_to(simulated);
  simulated.protocol.first_fragment_size =
      profile.first_fragment_size.value_or(simulated.protocol.first_fragment_size);

  reports::Result result = SimulationPool(1).run_one(std::move(scenario)).result;
  require_completed(result, size);
  return result;
}

double Testbed::predict(const scenarios::Profile& profile, OsuTest test, std::uint64_t size) const {
  return osu_value(test, simulate(profile, test, size), simulated_pattern(test, size).count);
}

} // namespace twinrail::studies
