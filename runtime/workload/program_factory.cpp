#include "runtime/workload/program_factory.hpp"

#include <fmt/core.h>

#include <cstring>

#include "backends/posix/child_process.hpp"
#include "models/simgrid/platform.hpp"
#include "runtime/workload/stragglers.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::runtime {
namespace {

using core::Rank;
using scenarios::Operation;
using scenarios::Program;
using scenarios::Scenario;

constexpr double default_flop_rate = 1e9;

Program play(const std::vector<scenarios::Step>& steps) {
  for (std::uint32_t position = 0; position < steps.size(); ++position) {
    const scenarios::Step& step = steps[position];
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

Program slowed(Program program, Stragglers stragglers) {
  while (const Operation* operation = program.next()) {
    if (operation->verb != scenarios::Verb::compute) {
      co_yield *operation;
      continue;
    }
    for (std::uint64_t done = 0; done < operation->repeat; ++done)
      co_yield scenarios::compute_for(stragglers.stretch(operation->time));
  }
}

/// What the rails that carry traffic between nodes add up to.
double link_rate_of(const Scenario& scenario) {
  std::map<std::pair<bool, std::uint32_t>, double> by_precedence;
  for (const scenarios::RailSpec& rail : scenario.rails)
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
    for (models::Node node = 0; node < speeds.size(); ++node) speeds[node] = platform.host_speed(node);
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

std::vector<double> flop_rates_of(const Scenario& scenario, const scenarios::WorkloadFile& file) {
  std::vector<double> rates(static_cast<std::size_t>(scenario.ranks),
                            file.flop_rate.value_or(default_flop_rate));
  const auto rail = std::ranges::find_if(scenario.rails, &scenarios::RailSpec::has_platform);
  if (file.flop_rate || !file.schedule->counts_flops || rail == scenario.rails.end()) return rates;

  const std::vector<double> speeds =
      host_speeds(scenario, static_cast<std::size_t>(rail - scenario.rails.begin()));
  std::ranges::transform(scenario.node_of_each_rank(), rates.begin(),
                         [&](std::uint32_t node) { return speeds[node]; });
  return rates;
}

} // namespace

ProgramFactory::ProgramFactory(const Scenario& given) : scenario(given), demand(given.demand()) {
  if (const auto* file = std::get_if<scenarios::WorkloadFile>(&scenario.workload))
    flop_rates_ = flop_rates_of(scenario, *file);

  const std::vector<std::uint32_t> node_of_rank = scenario.node_of_each_rank();
  const auto* jobs = std::get_if<scenarios::Jobs>(&scenario.workload);
  if (jobs == nullptr) {
    add_plan(scenario.workload, node_of_rank, scenario.seed);
    return;
  }
  job_of_ = job_of_each_rank(*jobs, scenario.ranks);
  member_numbers_.resize(job_of_.size());
  for (const scenarios::Job& job : *jobs) {
    std::vector<std::uint32_t> nodes;
    for (const Rank rank : job.ranks) {
      member_numbers_[static_cast<std::size_t>(rank)] = static_cast<Rank>(nodes.size());
      nodes.push_back(node_of_rank[static_cast<std::size_t>(rank)]);
    }
    // By name, so that adding a job leaves the others' traffic as it was.
    add_plan(job.workload, nodes, models::Random(scenario.seed, job.name).next());
  }
}

void ProgramFactory::add_plan(const scenarios::Workload& workload,
                              std::span<const std::uint32_t> node_of_rank, std::uint64_t seed) {
  Plan& plan = plans_.emplace_back(Plan{workload, static_cast<Rank>(node_of_rank.size())});
  const auto* pattern = std::get_if<scenarios::Pattern>(&workload);
  if (pattern == nullptr) return;
  plan.partners.emplace(*pattern, node_of_rank, seed);
  if (pattern->kind != scenarios::PatternKind::random) return;
  const double link_rate = pattern->link_rate.value_or(link_rate_of(scenario));
  plan.random.emplace_back(*pattern, pattern->warmup, plan.ranks, link_rate, ~seed);
  plan.random.emplace_back(*pattern, pattern->count, plan.ranks, link_rate, seed);
}

std::span<const Rank> ProgramFactory::members(Rank rank) const {
  if (job_of_.empty() || job_of(rank) == plans_.size()) return {};
  return std::get<scenarios::Jobs>(scenario.workload)[job_of(rank)].ranks;
}

bool ProgramFactory::runs_script(Rank rank) const {
  return job_of(rank) < plans_.size() &&
         std::holds_alternative<scenarios::Script>(plans_[job_of(rank)].workload);
}

Program ProgramFactory::program(RunPhase phase, Rank rank, scenarios::Clock& clock) const {
  Stragglers stragglers(scenario, rank);
  if (phase == RunPhase::warmup || stragglers.empty()) return without_stragglers(phase, rank, clock);
  return slowed(without_stragglers(phase, rank, clock), std::move(stragglers));
}

Program ProgramFactory::without_stragglers(RunPhase phase, Rank rank, scenarios::Clock& clock) const {
  if (job_of(rank) == plans_.size()) return scenarios::nothing();
  const Plan& plan = plans_[job_of(rank)];
  const Rank member = member_number(rank);
  if (!plan.random.empty()) return plan.random[static_cast<std::size_t>(phase)].program(member, clock);
  if (const auto* pattern = std::get_if<scenarios::Pattern>(&plan.workload)) {
    std::optional<core::Time> compute = pattern->compute.of(member);
    // A straggler's delay needs a computation to lengthen.
    if (!compute && !Stragglers(scenario, rank).empty()) compute.emplace();
    return play(scenarios::PatternRank{{member, plan.ranks},
                                       *pattern,
                                       *plan.partners,
                                       phase == RunPhase::warmup ? pattern->warmup : pattern->count,
                                       compute});
  }

  if (phase == RunPhase::warmup) return scenarios::nothing();
  if (const auto schedule = schedule_of(scenario.workload))
    return schedule->program(rank, clock, flop_rates_[static_cast<std::size_t>(rank)]);
  const auto& script = std::get<scenarios::Script>(plan.workload);
  const auto steps = script.find(member);
  return steps != script.end() ? play(steps->second) : scenarios::nothing();
}

std::string ProgramFactory::place_of(Rank rank, const Operation& operation) const {
  if (const auto schedule = schedule_of(scenario.workload))
    return fmt::format(" ({})", schedule->place_of(rank, operation.step));
  return runs_script(rank) ? fmt::format(", step {} of its script,", operation.step) : "";
}

} // namespace twinrail::runtime
