#include "scenarios/workloads/workload.hpp"

#include <algorithm>

#include "scenarios/workloads/patterns.hpp"

namespace twinrail::scenarios {
namespace {

bool is_farm(const Workload& workload) {
  const auto* pattern = std::get_if<Pattern>(&workload);
  return pattern != nullptr && pattern->kind == PatternKind::farm;
}

Demand script_demand(const Script& script) {
  Demand demand;
  for (const auto& [rank, steps] : script) {
    double open = 0;
    double peak = 0;
    double open_operations = 0;
    for (const Step& step : steps) {
      const auto repeat = static_cast<double>(step.repeat.value_or(1));
      const auto size = static_cast<double>(step.size.value_or(0));
      if (is_send(step.verb)) demand.messages += repeat;
      demand.largest_buffer = std::max(demand.largest_buffer, step.size.value_or(0));
      if (!is_blocking(step.verb)) open += repeat * size;
      if (!is_blocking(step.verb)) open_operations += repeat;
      demand.open_operations = std::max(demand.open_operations, open_operations);
      peak = std::max(peak, open + (is_blocking(step.verb) ? size : 0));
      if (step.verb == Verb::waitall) open = open_operations = 0;
    }
    demand.buffer_bytes += peak;
  }
  return demand;
}

bool holds_for_a_job(const Workload& workload, bool (*holds)(const Workload&)) {
  const auto* jobs = std::get_if<Jobs>(&workload);
  return jobs != nullptr && std::ranges::any_of(*jobs, holds, &Job::workload);
}

Demand jobs_demand(const Jobs& jobs, core::Rank ranks_per_node) {
  Demand all;
  for (const Job& job : jobs) {
    const Demand own = demand_of(job.workload, static_cast<core::Rank>(job.ranks.size()), ranks_per_node);
    all = {all.messages + own.messages, std::max(all.largest_buffer, own.largest_buffer),
           all.buffer_bytes + own.buffer_bytes, std::max(all.open_operations, own.open_operations),
           all.pairs + own.pairs};
  }
  return all;
}

} // namespace

std::vector<std::uint32_t> job_of_each_rank(const Jobs& jobs, core::Rank ranks) {
  std::vector<std::uint32_t> job_of(static_cast<std::size_t>(ranks), static_cast<std::uint32_t>(jobs.size()));
  for (std::uint32_t job = 0; job < jobs.size(); ++job) {
    for (const core::Rank rank : jobs[job].ranks) job_of[static_cast<std::size_t>(rank)] = job;
  }
  return job_of;
}

std::shared_ptr<const Schedule> schedule_of(const Workload& workload) {
  const auto* file = std::get_if<WorkloadFile>(&workload);
  return file != nullptr ? file->schedule : nullptr;
}

bool depends_on_timing(const Workload& workload) {
  if (const auto* call = std::get_if<ApplicationCall>(&workload)) return call->depends_on_timing;
  if (std::holds_alternative<MpiProgram>(workload) || holds_for_a_job(workload, depends_on_timing))
    return true;
  const auto schedule = schedule_of(workload);
  return schedule ? schedule->depends_on_timing : is_farm(workload);
}

bool is_ordered_by_tag(const Workload& workload) {
  // The jobs share context 0. A script may receive any tag, and no pattern does.
  if (const auto* jobs = std::get_if<Jobs>(&workload))
    return holds_for_a_job(workload, is_farm) && std::ranges::none_of(*jobs, [](const Job& job) {
             return std::holds_alternative<Script>(job.workload);
           });
  const auto schedule = schedule_of(workload);
  return schedule ? schedule->is_ordered_by_tag : is_farm(workload);
}

reports::OsuTest osu_test_of(const Pattern& pattern) {
  using enum reports::OsuTest;
  if (pattern.kind == PatternKind::stream) return pattern.bidirectional ? bibandwidth : bandwidth;
  return pattern.kind == PatternKind::pingpong ? latency : round_latency;
}

Demand demand_of(const Workload& workload, core::Rank ranks, core::Rank ranks_per_node) {
  if (std::holds_alternative<ApplicationCall>(workload) || std::holds_alternative<MpiProgram>(workload))
    return {};
  if (const auto* pattern = std::get_if<Pattern>(&workload))
    return pattern_demand(*pattern, ranks, ranks_per_node);
  if (const auto* jobs = std::get_if<Jobs>(&workload)) return jobs_demand(*jobs, ranks_per_node);
  const auto* script = std::get_if<Script>(&workload);
  return script != nullptr ? script_demand(*script) : schedule_of(workload)->demand;
}

} // namespace twinrail::scenarios
