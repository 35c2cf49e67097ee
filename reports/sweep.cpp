#include "reports/sweep.hpp"

#include <algorithm>
#include <cmath>

#include "reports/json.hpp"

namespace twinrail::reports {
namespace {

Json head_of_line(const SweepPlan& plan, std::uint64_t run) {
  Json line{{"run", run}, {"point", Json::object()}};
  const std::vector<std::string> values = plan.values_of(run);
  for (std::size_t i = 0; i < values.size(); ++i) line["point"][plan.axes[i].key] = values[i];
  return line;
}

/// The others repeat the plan, or would make a column for every link, event and rank.
bool is_worth_a_column(const std::string& path, const SweepPlan& plan) {
  if (path.starts_with("answers.")) return path == "answers.0";
  return path != "version" && path != "seed" && !path.starts_with("events.") &&
         !path.starts_with("placement.") && path.find(".links.") == std::string::npos &&
         std::ranges::count(plan.axes, path, &SweepPlan::Axis::key) == 0;
}

} // namespace

std::uint64_t SweepPlan::points() const {
  std::uint64_t product = 1;
  // It saturates, far above the limit.
  for (const Axis& axis : axes) product = std::min<std::uint64_t>(product * axis.values.size(), UINT32_MAX);
  return product;
}

std::vector<std::string> SweepPlan::values_of(std::uint64_t run) const {
  std::vector<std::string> values(axes.size());
  for (std::uint64_t i = axes.size(), rest = run / seeds; i-- > 0; rest /= axes[i].values.size())
    values[i] = axes[i].values[rest % axes[i].values.size()];
  return values;
}

std::vector<std::string> SweepPlan::settings_of(std::uint64_t run) const {
  std::vector<std::string> settings = values_of(run);
  for (std::size_t i = 0; i < axes.size(); ++i) settings[i].insert(0, axes[i].key + "=");
  return settings;
}

std::string to_json(const SweepPlan& plan) {
  Json json{{"version", format_version},       {"scenario", plan.scenario},     {"backend", plan.backend},
            {"axes", Json::array()},           {"first_seed", plan.first_seed}, {"seeds", plan.seeds},
            {"fingerprint", plan.fingerprint}, {"written_by", plan.written_by}};
  for (const SweepPlan::Axis& axis : plan.axes)
    json["axes"].push_back({{"key", axis.key}, {"values", axis.values}});
  return text_of(json, 2) + "\n";
}

std::optional<SweepPlan> parse_sweep_plan(const std::string& text) {
  try {
    const Json json = Json::parse(text);
    SweepPlan plan{json.at("scenario"),   json.at("backend"), {},
                   json.at("first_seed"), json.at("seeds"),   json.at("fingerprint")};
    // The first release did not name itself.
    plan.written_by = json.value("written_by", "twinrail 0.1.0");
    for (const Json& axis : json.at("axes")) plan.axes.push_back({axis.at("key"), axis.at("values")});
    const bool is_sound = json.at("version") == format_version && plan.seeds <= most_sweep_runs &&
                          plan.runs() > 0 && plan.runs() <= most_sweep_runs;
    return is_sound ? std::optional(plan) : std::nullopt;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

std::string sweep_line(const SweepPlan& plan, std::uint64_t run, const Result& result) {
  Json line = head_of_line(plan, run);
  line.update(document_of(result));
  return text_of(line);
}

std::string sweep_line(const SweepPlan& plan, std::uint64_t run, std::string_view outcome,
                       const std::string& why) {
  Json line = head_of_line(plan, run);
  line.update(Json{{"version", format_version},
                   {"scenario", plan.scenario},
                   {"backend", plan.backend},
                   {"seed", plan.seed_of(run)},
                   {"outcome", outcome},
                   {"passed", false},
                   {"diagnosis", Json::array({why})}});
  return text_of(line);
}

std::optional<std::uint64_t> SweepTable::add(const std::string& line) {
  try {
    const Json json = Json::parse(line);
    const std::uint64_t run = json.at("run");
    if (run >= plan.runs()) return std::nullopt;

    Row row{json.at("outcome"), json.at("passed"), json.value("digest", "")};
    for (const char* key : {"diagnosis", "unmet"}) {
      if (row.passed || !json.contains(key) || json[key].empty()) continue;
      row.problem += (row.problem.empty() ? "" : " Unmet: ") + json[key].at(0).get<std::string>();
    }
    for (const auto& [path, number] : numbers_in(json)) {
      if (path == "run" || !is_worth_a_column(path, plan)) continue;
      const std::size_t column = columns_.try_emplace(path, columns_.size()).first->second;
      row.numbers.resize(columns_.size(), NAN);
      row.numbers[column] = number;
    }
    rows_.try_emplace(run, std::move(row));
    return run;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

std::uint64_t SweepTable::failed() const {
  return static_cast<std::uint64_t>(
      std::ranges::count_if(rows_, [](const auto& entry) { return !entry.second.passed; }));
}

} // namespace twinrail::reports
