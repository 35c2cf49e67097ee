#include "studies/sweep/sweep.hpp"

#include <fmt/core.h>

#include "backends/posix/child_process.hpp"
#include "reports/units.hpp"
#include "runtime/launch/run.hpp"
#include "scenarios/text/quantity.hpp"
#include "twinrail/errors.hpp"
#include "twinrail/version.hpp"

namespace twinrail::studies {
namespace {

using scenarios::Scenario;

reports::SweepPlan within_limit(reports::SweepPlan plan) {
  if (plan.runs() <= reports::most_sweep_runs) return plan;
  throw InputError(fmt::format("a sweep has at most {} runs; vary fewer values, or lower --seeds",
                               reports::format_count(reports::most_sweep_runs)));
}

} // namespace

Shard parse_shard(std::string_view text) {
  const std::size_t slash = text.find('/');
  const auto index = scenarios::whole_number_in(scenarios::trim(text.substr(0, slash)));
  const auto count = slash != std::string_view::npos
                         ? scenarios::whole_number_in(scenarios::trim(text.substr(slash + 1)))
                         : std::nullopt;
  if (!index || !count || *index >= *count)
    throw std::invalid_argument("write it as I/N, with I from 0 to N - 1");
  return {*index, *count};
}

std::optional<Shard> shard_from_slurm() {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(fmt::format("SLURM_ARRAY_TASK_{}", name).c_str());
    return value != nullptr ? scenarios::whole_number_in(value) : std::nullopt;
  };
  const auto id = variable("ID");
  if (!id) return std::nullopt;

  const std::uint64_t first = variable("MIN").value_or(0);
  const std::uint64_t step = std::max<std::uint64_t>(1, variable("STEP").value_or(1));
  const Shard shard{(*id - first) / step, variable("COUNT").value_or(0)};
  const std::uint64_t last = first + (shard.count - 1) * step;
  if (shard.index >= shard.count || variable("MAX").value_or(last) != last)
    throw InputError(
        "the tasks of this Slurm array are not evenly spaced, so their shards are unknown; give --shard I/N");
  return shard;
}

Sweep::Sweep(std::filesystem::path file, scenarios::LoadOptions load, std::vector<Axis> axes,
             std::uint64_t seeds)
    : plan_(within_limit({.backend = std::string(name_of(load.backend)), .axes = axes, .seeds = seeds})),
      grid_(std::move(file), std::move(load), std::move(axes)) {
  plan_.scenario = sample().name;
  plan_.first_seed = sample().seed;
  plan_.fingerprint = fmt::format("{:016x}", grid_.fingerprint());
  plan_.written_by = "twinrail " TWINRAIL_VERSION;
}

/// A line, or why the backend is unavailable.
std::string Sweep::run_one(std::uint64_t run) const {
  try {
    Scenario scenario = grid_.load(plan_.settings_of(run));
    scenario.seed = plan_.seed_of(run);
    return sweep_line(plan_, run, runtime::run_scenario(scenario).result);
  } catch (const InputError& error) {
    return sweep_line(plan_, run, "invalid", error.what());
  } catch (const Unavailable& error) {
    return std::string(" ") + error.what();
  }
}

void Sweep::run(std::span<const std::uint64_t> runs, unsigned jobs,
                const std::function<void(const std::string&)>& take) const {
  backends::run_side_by_side(
      runs.size(), jobs, [&](std::size_t position) { return run_one(runs[position]); },
      [&](std::size_t position, const backends::ChildProcess& child) {
        // Such a run is not done, and a resumed sweep makes it again.
        if (child.was_killed()) throw std::runtime_error("a run " + child.describe_end());
        if (!child.succeeded())
          return take(sweep_line(plan_, runs[position], "crashed", "The run " + child.describe_end()));
        if (child.output().starts_with(' ')) throw Unavailable(child.output().substr(1));
        take(child.output());
      });
}

} // namespace twinrail::studies
