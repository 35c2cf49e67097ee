#include "studies/sweep/grid.hpp"

#include <fmt/core.h>

#include "reports/files.hpp"
#include "runtime/recording/stored_trace.hpp"
#include "scenarios/format/value_list.hpp"
#include "scenarios/text/quantity.hpp"

namespace twinrail::studies {
namespace {

using scenarios::Scenario;

std::uint64_t sum_of(std::string_view text) { return core::checksum(core::bytes_in(text)); }

/// The fingerprint covers contents and not paths, so that shards may run in different folders.
std::uint64_t fingerprint_of(const Scenario& scenario) {
  std::uint64_t sum = sum_of(runtime::without_paths(resolved_json(scenario)));
  if (const auto schedule = schedule_of(scenario.workload)) sum = core::mix(sum) + sum_of(schedule->text);
  for (const std::string& argument :
       scenario.command ? scenario.command->arguments : std::vector<std::string>())
    sum = core::mix(sum) + sum_of(argument);
  for (const std::filesystem::path& plugin : scenario.catalog.plugins())
    sum = core::mix(sum) + sum_of(reports::read_file(plugin));
  for (const scenarios::RailSpec& rail : scenario.rails) {
    if (const auto* platform = std::get_if<models::PlatformFile>(&rail.topology))
      sum = core::mix(sum) + sum_of(platform->text);
  }
  return sum;
}

} // namespace

Axis parse_axis(std::string_view text) {
  const std::size_t equals = text.find('=');
  const std::string key(scenarios::trim(text.substr(0, equals)));
  if (equals == std::string_view::npos || key.empty())
    throw std::invalid_argument("write KEY=A,B,C or KEY=FIRST..LAST, as in workload.size=8B..4MiB");
  if (key == "seed") throw std::invalid_argument("seeds are not a key to vary; use --seed FIRST --seeds N");
  return {key, scenarios::expand_values(text.substr(equals + 1))};
}

reports::AxisNumbers numbers_of(const Axis& axis) {
  using Unit = reports::AxisNumbers::Unit;
  constexpr std::array<std::pair<Unit, double (*)(std::string_view)>, 4> parsers{
      {{Unit::count, scenarios::parse_number},
       {Unit::size, scenarios::parse_bytes},
       {Unit::time, scenarios::parse_seconds},
       {Unit::rate, scenarios::parse_bytes_per_second}}};
  reports::AxisNumbers best;
  for (const auto& [unit, parse] : parsers) {
    reports::AxisNumbers read{unit};
    for (const std::string& value : axis.values) {
      try {
        read.numbers[value] = parse(value);
      } catch (const std::invalid_argument&) {
        continue;
      }
    }
    if (read.numbers.size() > best.numbers.size()) best = std::move(read);
  }
  return best;
}

Grid::Grid(std::filesystem::path file, scenarios::LoadOptions load, std::vector<Axis> axes)
    : file_(std::move(file)), load_(std::move(load)), axes_(std::move(axes)) {
  for (const Axis& axis : axes_) {
    if (std::ranges::count(axes_, axis.key, &Axis::key) > 1)
      throw InputError(fmt::format("--vary {}: it is given twice; put all its values in one list", axis.key));
  }
  try_values();
}

Scenario Grid::load(std::vector<std::string> settings, std::optional<scenarios::Backend> backend) const {
  scenarios::LoadOptions options = load_;
  options.backend = backend.value_or(options.backend);
  std::ranges::move(settings, std::back_inserter(options.settings));
  return load_scenario(file_, options);
}

/// A value may be wrong only beside some of the others, and those runs become failed rows. It is refused if
/// it is wrong beside their first values and their last, and the message blames it.
void Grid::try_values() {
  const bool has_one_file = std::ranges::none_of(
      axes_, [](const Axis& axis) { return axis.key == "workload" || axis.key == "workload.file"; });
  std::vector<std::uint64_t> of_axis;
  std::optional<std::string> first_complaint;
  const auto complaint_about = [&](const std::vector<std::string>& settings) -> std::optional<std::string> {
    try {
      Scenario scenario = load(settings);
      fingerprint_ = core::mix(fingerprint_ + of_axis.emplace_back(fingerprint_of(scenario)));
      if (has_one_file) load_.schedule = schedule_of(scenario.workload);
      if (!sample_) sample_ = std::move(scenario);
      return std::nullopt;
    } catch (const InputError& error) {
      if (!first_complaint) first_complaint = error.what();
      return error.what();
    }
  };

  if (axes_.empty()) complaint_about({});
  for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
    of_axis.clear();
    std::array<std::vector<std::string>, 2> beside;
    for (const Axis& each : axes_) {
      beside[0].push_back(each.key + "=" + each.values.front());
      beside[1].push_back(each.key + "=" + each.values.back());
    }
    for (const std::string& value : axes_[axis].values) {
      const std::string setting = beside[0][axis] = beside[1][axis] = axes_[axis].key + "=" + value;
      const auto complaint = complaint_about(beside[0]);
      if (complaint && complaint_about(beside[1]) &&
          complaint->find("--set " + setting + ":") != std::string::npos)
        throw InputError(std::string(*complaint).replace(complaint->find("--set " + setting), 5, "--vary"));
    }
    if (axes_.size() > 1 && of_axis.size() > 1 &&
        std::ranges::count(of_axis, of_axis[0]) == std::ssize(of_axis))
      throw InputError(fmt::format(
          "--vary {}: its values all give the same scenario; remove any later --vary that sets the same key",
          axes_[axis].key));
  }
  if (!sample_) throw InputError(*first_complaint);
}

} // namespace twinrail::studies
