#include "studies/sweep/sweep.hpp"

#include <fmt/core.h>

#include <charconv>

#include "backends/posix/child_process.hpp"
#include "reports/units.hpp"
#include "runtime/launch/run.hpp"
#include "runtime/recording/stored_trace.hpp"
#include "scenarios/format/value_list.hpp"
#include "scenarios/text/quantity.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::studies {
namespace {

using scenarios::Scenario;
using Axis = reports::SweepPlan::Axis;

std::optional<std::uint64_t> whole_number(std::string_view text) {
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

std::uint64_t sum_of(std::string_view text) { return core::checksum(core::bytes_in(text)); }

/// The fingerprint covers contents and not paths, so that shards may run in different folders.
std::uint64_t fingerprint_of(const Scenario& scenario) {
  std::uint64_t sum = sum_of(runtime::without_paths(resolved_json(scenario)));
  if (const auto schedule = schedule_of(scenario.workload)) sum = core::mix(sum) + sum_of(schedule->text);
  for (const std::string& argument :
       scenario.command ? scenario.command->arguments : std::vector<std::string>())
    sum = core::mix(sum) + sum_of(argument);
  for (const scenarios::RailSpec& rail : scenario.rails) {
    if (const auto* platform = std::get_if<models::PlatformFile>(&rail.topology))
      sum = core::mix(sum) + sum_of(platform->text);
  }
  return sum;
}

} // namespace

Shard parse_shard(std::string_view text) {
  const std::size_t slash = text.find('/');
  const auto index = whole_number(scenarios::trim(text.substr(0, slash)));
  const auto count =
      slash != std::string_view::npos ? whole_number(scenarios::trim(text.substr(slash + 1))) : std::nullopt;
  if (!index || !count || *index >= *count)
    throw std::invalid_argument("write it as I/N, with I from 0 to N - 1");
  return {*index, *count};
}

std::optional<Shard> shard_from_slurm() {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(fmt::format("SLURM_ARRAY_TASK_{}", name).c_str());
    return value != nullptr ? whole_number(value) : std::nullopt;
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

Axis parse_axis(std::string_view text) {
  const std::size_t equals = text.find('=');
  const std::string key(scenarios::trim(text.substr(0, equals)));
  if (equals == std::string_view::npos || key.empty())
    throw std::invalid_argument("write KEY=A,B,C or KEY=FIRST..LAST, as in workload.size=8B..4MiB");
  if (key == "seed") throw std::invalid_argument("seeds are not a key to vary; use --seed FIRST --seeds N");
  return {key, scenarios::expand_values(text.substr(equals + 1))};
}

Sweep::Sweep(std::filesystem::path file, scenarios::LoadOptions load, std::vector<Axis> axes,
             std::uint64_t seeds)
    : file_(std::move(file)), load_(std::move(load)), plan_{.backend = std::string(name_of(load_.backend)),
                                                            .axes = std::move(axes),
                                                            .seeds = seeds} {
  for (const Axis& axis : plan_.axes) {
    if (std::ranges::count(plan_.axes, axis.key, &Axis::key) > 1)
      throw InputError(fmt::format("--vary {}: it is given twice; put all its values in one list", axis.key));
  }
  if (plan_.runs() > reports::most_sweep_runs) {
    throw InputError(fmt::format("a sweep has at most {} runs; vary fewer values, or lower --seeds",
                                 reports::format_count(reports::most_sweep_runs)));
  }
  try_values();
  plan_.scenario = sample_->name;
  plan_.first_seed = sample_->seed;
}

Scenario Sweep::load(std::vector<std::string> settings) const {
  scenarios::LoadOptions options = load_;
  std::ranges::move(settings, std::back_inserter(options.settings));
  return load_scenario(file_, options);
}

/// A value may be wrong only beside some of the others, and those runs become failed rows. It is refused if
/// it is wrong beside their first values and their last, and the message blames it.
void Sweep::try_values() {
  const bool has_one_file = std::ranges::none_of(
      plan_.axes, [](const Axis& axis) { return axis.key == "workload" || axis.key == "workload.file"; });
  std::uint64_t fingerprint = 0;
  std::vector<std::uint64_t> of_axis;
  std::optional<std::string> first_complaint;
  const auto complaint_about = [&](const std::vector<std::string>& settings) -> std::optional<std::string> {
    try {
      Scenario scenario = load(settings);
      fingerprint = core::mix(fingerprint + of_axis.emplace_back(fingerprint_of(scenario)));
      if (has_one_file) load_.schedule = schedule_of(scenario.workload);
      if (!sample_) sample_ = std::move(scenario);
      return std::nullopt;
    } catch (const InputError& error) {
      if (!first_complaint) first_complaint = error.what();
      return error.what();
    }
  };

  if (plan_.axes.empty()) complaint_about({});
  for (std::size_t axis = 0; axis < plan_.axes.size(); ++axis) {
    of_axis.clear();
    std::array beside{plan_.settings_of(0), plan_.settings_of(plan_.runs() - 1)};
    for (const std::string& value : plan_.axes[axis].values) {
      const std::string setting = beside[0][axis] = beside[1][axis] = plan_.axes[axis].key + "=" + value;
      const auto complaint = complaint_about(beside[0]);
      if (complaint && complaint_about(beside[1]) &&
          complaint->find("--set " + setting + ":") != std::string::npos)
        throw InputError(std::string(*complaint).replace(complaint->find("--set " + setting), 5, "--vary"));
    }
    if (plan_.axes.size() > 1 && of_axis.size() > 1 &&
        std::ranges::count(of_axis, of_axis[0]) == std::ssize(of_axis))
      throw InputError(fmt::format(
          "--vary {}: its values all give the same scenario; remove any later --vary that sets the same key",
          plan_.axes[axis].key));
  }
  if (!sample_) throw InputError(*first_complaint);
  plan_.fingerprint = fmt::format("{:016x}", fingerprint);
}

/// A line, or why the backend is unavailable.
std::string Sweep::run_one(std::uint64_t run) const {
  try {
    Scenario scenario = load(plan_.settings_of(run));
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
