#include "runtime/workload/program_factory.hpp"

#include <fmt/core.h>

#include <cstring>

#include "backends/posix/child_process.hpp"
#include "models/simgrid/platform.hpp"
#include "scenarios/workloads/patterns.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::scenarios {
namespace {

using core::Rank;

constexpr double default_flop_rate = 1e9;

Program play(const std::vector<Step>& steps) {
  for (std::uint32_t position = 0; position < steps.size(); ++position) {
    const Step& step = steps[position];
    const Operation operation{
        .verb = step.verb,
        .envelope = {step.to.value_or(step.from.value_or(0)), step.tag.value_or(0), step.context.value_or(0)},
        .size = step.size.value_or(0),
        .time = step.time.value_or(core::Time()),
        .step = position,
        .expect = step.expect ? &*step.expect : nullptr,
        .repeat = step.repeat.value_or(1)};
    if (operation.repeat > 0) co_yield operation;
  }
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): a coroutine outlives its call.
Program slowed(Program program, std::vector<const Straggler*> stragglers, models::Random random) {
  while (const Operation* operation = program.next()) {
    if (operation->verb != Verb::compute) {
      co_yield *operation;
      continue;
    }
    for (std::uint64_t done = 0; done < operation->repeat; ++done) {
      double seconds = core::to_seconds(operation->time);
      for (const Straggler* straggler : stragglers) {
        if (random.chance(straggler->probability))
          seconds = seconds * straggler->slowdown + core::to_seconds(straggler->delay);
      }
      co_yield compute_for(core::from_seconds(seconds));
    }
  }
}

/// What the rails that carry traffic between nodes add up to.
double link_rate_of(const Scenario& scenario) {
  std::map<std::pair<bool, std::uint32_t>, double> by_precedence;
  for (const RailSpec& rail : scenario.rails)
    by_precedence[{rail.is_within_node() == (scenario.nodes() == 1), rail.exclusivity}] += rail.bandwidth;
  return by_precedence.rbegin()->second;
}

/// From a process of its own, since SimGrid can be started only once in each.
std::vector<double> host_speeds(const Scenario& scenario, std::size_t rail) {
  std::vector<double> speeds(scenario.nodes());
  backends::ChildProcess reader([&] {
    models::EventQueue events;
    const models::Platform platform(events, std::array<models::RailModel, 1>{scenario.rails[rail]},
                                    scenario.nodes());
    for (models::Node node = 0; node < speeds.size(); ++node) speeds[node] = platform.host_speed(0, node);
    backends::ChildProcess::finish(
        {reinterpret_cast<const char*>(speeds.data()), std::span(speeds).size_bytes()});
    return "";
  });
  reader.wait();
  if (!reader.succeeded()) {
    throw InputError(fmt::format("{}: rails.{}.platform: {}", scenario.source, rail,
                                 reader.output().empty() ? "SimGrid rejects the file" : reader.output()));
  }
  std::memcpy(speeds.data(), reader.output().data(), reader.output().size());
  return speeds;
}

std::vector<double> flop_rates_of(const Scenario& scenario, const WorkloadFile& file) {
  std::vector<double> rates(static_cast<std::size_t>(scenario.ranks),
                            file.flop_rate.value_or(default_flop_rate));
  const auto rail = std::ranges::find_if(scenario.rails, &RailSpec::has_platform);
  if (file.flop_rate || !file.schedule->counts_flops || rail == scenario.rails.end()) return rates;

  const std::vector<double> speeds =
      host_speeds(scenario, static_cast<std::size_t>(rail - scenario.rails.begin()));
  std::ranges::transform(scenario.node_of_each_rank(), rates.begin(),
                         [&](std::uint32_t node) { return speeds[node]; });
  return rates;
}

} // namespace

Cast::Cast(const Scenario& given) : scenario(given), demand(demand_of(given.workload, given.ranks)) {
  if (const auto* file = std::get_if<WorkloadFile>(&scenario.workload))
    flop_rates_ = flop_rates_of(scenario, *file);

  const auto* pattern = std::get_if<Pattern>(&scenario.workload);
  if (pattern == nullptr || pattern->kind != PatternKind::random) return;
  const double link_rate = pattern->link_rate.value_or(link_rate_of(scenario));
  random_.emplace_back(*pattern, pattern->warmup, scenario.ranks, link_rate, ~scenario.seed);
  random_.emplace_back(*pattern, pattern->count, scenario.ranks, link_rate, scenario.seed);
}

Program Cast::program(Stage stage, Performer& performer) const {
  const Rank rank = performer.rank;
  std::vector<const Straggler*> stragglers = stragglers_at(rank);
  if (stage == Stage::warmup || stragglers.empty()) return undisturbed(stage, performer);
  return slowed(undisturbed(stage, performer), std::move(stragglers),
                {scenario.seed, "stragglers", static_cast<std::uint64_t>(rank)});
}

Program Cast::undisturbed(Stage stage, Performer& performer) const {
  const Rank rank = performer.rank;
  if (!random_.empty()) return random_[static_cast<std::size_t>(stage)].program(rank, performer.clock);
  if (const auto* pattern = std::get_if<Pattern>(&scenario.workload)) {
    std::optional<core::Time> compute = pattern->compute.of(rank);
    // A straggler's delay needs a computation to lengthen.
    if (!compute && !stragglers_at(rank).empty()) compute.emplace();
    return play(Part{{rank, scenario.ranks},
                     *pattern,
                     stage == Stage::warmup ? pattern->warmup : pattern->count,
                     compute});
  }

  if (stage == Stage::warmup) return nothing();
  if (std::holds_alternative<ApplicationCall>(scenario.workload)) return perform(scenario, performer);
  if (const auto schedule = schedule_of(scenario.workload))
    return schedule->program(rank, performer.clock, flop_rates_[static_cast<std::size_t>(rank)]);
  const auto& script = std::get<Script>(scenario.workload);
  const auto steps = script.find(rank);
  return steps != script.end() ? play(steps->second) : nothing();
}

std::vector<const Straggler*> Cast::stragglers_at(Rank rank) const {
  std::vector<const Straggler*> own;
  for (const Straggler& straggler : scenario.stragglers) {
    if (straggler.rank.value_or(rank) == rank) own.push_back(&straggler);
  }
  return own;
}

std::string Cast::place_of(Rank rank, const Operation& operation) const {
  if (const auto schedule = schedule_of(scenario.workload))
    return fmt::format(" ({})", schedule->place_of(rank, operation.step));
  return std::holds_alternative<Script>(scenario.workload)
             ? fmt::format(", step {} of its script,", operation.step)
             : "";
}

} // namespace twinrail::scenarios
