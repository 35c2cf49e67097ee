#include "studies/calibrate/testbed.hpp"

#include <fmt/format.h>

#include "reports/units.hpp"
#include "studies/pool/simulation_pool.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::studies {
namespace {

using reports::Measurement;
using reports::OsuTest;
using reports::Variant;
using scenarios::Pattern;
using scenarios::RailKind;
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
Pattern real_pattern(const Measurement& run) {
  const auto& [test, size, value, variant] = run;
  if (variant == Variant::first_message) return pattern_for(test, size, 1, 0);
  const std::uint64_t count =
      test == OsuTest::latency
          ? std::clamp<std::uint64_t>(32 * mebibyte / (size + 1), 16, 4000)
          : window * std::clamp<std::uint64_t>(96 * mebibyte / window / (size + 1), 1, 400);
  return pattern_for(test, size, count, count / 4);
}

/// The warm-up is just long enough for rings to be made and for the first acks to return.
Pattern simulated_pattern(const Measurement& run) {
  const auto& [test, size, value, variant] = run;
  if (variant == Variant::first_message) return real_pattern(run);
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

core::RailParameters Testbed::limits_under(const scenarios::Profile& profile) const {
  core::RailParameters limits = rail().protocol;
  profile.apply_limits_to(limits);
  return limits;
}

/// The rail must lose nothing, and no policy may depend on acks.
bool Testbed::can_switch_reliability() const {
  const scenarios::Protocol& protocol = scenario_.protocol;
  const bool loses_nothing = rail().kind == RailKind::shm || rail().kind == RailKind::verbs ||
                             rail().kind == RailKind::sctp || rail().kind == RailKind::ofi;
  return loses_nothing && protocol.checksum == protocol.reliability &&
         protocol.retransmit_timer == "default" && !protocol.control_needs_acks();
}

Scenario Testbed::scenario_for(Variant variant) const {
  Scenario scenario = scenario_;
  scenarios::Protocol& protocol = scenario.protocol;
  if (variant == Variant::reliability_on) protocol.reliability = protocol.checksum = true;
  if (variant == Variant::reliability_off || (variant == Variant::ring_off && can_switch_reliability()))
    protocol.reliability = protocol.checksum = false;
  if (variant == Variant::ring_off) scenario.rails.front().protocol.ring_slots = 0;
  return scenario;
}

Measurements Testbed::runs_of(const Plan& plan) const {
  const core::RailParameters& limits = rail().protocol;
  const bool has_rings = (rail().kind == RailKind::shm || rail().kind == RailKind::verbs) &&
                         limits.ring_slots > 0 && limits.ring_peers > 0;
  Measurements runs;
  for (const std::uint64_t size : plan.sizes) {
    for (const OsuTest test : {OsuTest::latency, OsuTest::bandwidth, OsuTest::bibandwidth}) {
      if (size == 0 && test != OsuTest::latency) continue;
      runs.push_back({test, size});
      if (!plan.has_variants) continue;
      if (can_switch_reliability())
        runs.push_back({test, size, 0,
                        scenario_.protocol.reliability ? Variant::reliability_off : Variant::reliability_on});
      if (has_rings && size <= limits.eager_limit) runs.push_back({test, size, 0, Variant::ring_off});
    }
  }
  if (!plan.has_variants) return runs;
  // The first shows the time to connect, and the second that to register.
  const auto [smallest, largest] = std::ranges::minmax(plan.sizes);
  if (smallest <= limits.eager_limit) runs.push_back({OsuTest::latency, smallest, 0, Variant::first_message});
  if ((rail().kind == RailKind::verbs || rail().kind == RailKind::ofi) && limits.single_copy &&
      smallest <= limits.eager_limit && largest > limits.eager_limit)
    runs.push_back({OsuTest::latency, largest, 0, Variant::first_message});
  return runs;
}

Measurements Testbed::measure(const runtime::Launch& launch, Plan plan, const StepListener& on_step) const {
  if (plan.sizes.empty()) plan.sizes = Plan::usual_sizes();
  const Measurements runs = runs_of(plan);
  Measurements taken;
  // In rounds, so that a slow spell of the machine's touches every size once and none in all its runs.
  for (std::size_t step = 0; step < plan.rounds * runs.size(); ++step) {
    Measurement run = runs[step % runs.size()];
    Scenario scenario = scenario_for(run.variant);
    if (launch.is_launched()) scenario.ranks = std::max(2, launch.ranks());
    const Pattern pattern = real_pattern(run);
    scenario.workload = pattern;
    const reports::Result result = launch.run(scenario).result;
    launch.together([&] {
      if (launch.is_lead()) require_completed(result, pattern.size);
    });
    run.value = osu_value(run.test, result, pattern.count);
    if (launch.is_lead()) taken.push_back(run);
    if (on_step) on_step(step + 1, plan.rounds * runs.size());
  }
  return taken;
}

reports::Result Testbed::simulate(const scenarios::Profile& profile, const Measurement& run) const {
  Scenario scenario = scenario_for(run.variant);
  scenario.backend = scenarios::Backend::sim;
  scenario.payload = scenarios::PayloadMode::none;
  scenario.workload = simulated_pattern(run);
  profile.apply_costs_to(scenario.rails.front());
  profile.apply_limits_to(scenario.rails.front().protocol);

  reports::Result result = SimulationPool(1).run_one(std::move(scenario)).result;
  require_completed(result, run.size);
  return result;
}

double Testbed::predict(const scenarios::Profile& profile, const Measurement& run) const {
  return osu_value(run.test, simulate(profile, run), simulated_pattern(run).count);
}

double Testbed::error_in(const scenarios::Profile& profile, const Measurement& measured) const {
  const double ratio = predict(profile, measured) / measured.value;
  return std::log(measured.test == OsuTest::latency ? ratio : 1 / ratio);
}

} // namespace twinrail::studies
