#include "runtime/recording/stored_trace.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <fstream>

#include "reports/files.hpp"
#include "scenarios/format/load.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::runtime {
namespace {

using nlohmann::json;
using scenarios::Backend;
using trace::BadTrace;

constexpr const char* recorded_workload = "the recorded workload";

/// Gives the rail that has a platform this one instead. Null leaves it with none.
json with_platform(const std::string& scenario_json, const json& platform) {
  json scenario = json::parse(scenario_json);
  if (!scenario.contains("rails") || scenario.contains("extends"))
    throw BadTrace("its scenario is not a resolved one");
  for (json& rail : scenario["rails"]) {
    if (rail.contains("platform")) rail["platform"] = platform;
  }
  return scenario;
}

scenarios::Scenario scenario_in(const trace::Trace& trace, const std::string& name,
                                const std::vector<std::string>& settings, const scenarios::Catalog& catalog) {
  scenarios::LoadOptions options{.backend = Backend(trace.opening().backend),
                                 .settings = settings,
                                 .catalog = catalog,
                                 .requires_known_names = !settings.empty(),
                                 .lacks_platform = !trace.opening().platform.empty()};
  if (const std::string& text = trace.opening().workload; !text.empty())
    options.schedule = scenarios::parse_schedule({recorded_workload, text});
  return scenarios::parse_scenario(with_platform(trace.opening().scenario, nullptr).dump(), options, name);
}

} // namespace

bool begins_as_trace(const std::filesystem::path& file) {
  using trace::signature;
  return reports::start_of_file(file, signature.size()) == signature;
}

void require_replaceable_by_trace(std::string_view option, const std::filesystem::path& file) {
  reports::require_replaceable(file, trace::signature, option, "trace");
}

std::unique_ptr<std::istream> open_trace(const std::filesystem::path& file) {
  if (std::error_code absent; exists(file, absent) && !is_regular_file(file, absent)) {
    throw InputError(
        fmt::format("{}: {}", file.string(),
                    is_directory(file, absent)
                        ? "this is a folder; name a trace in it"
                        : "a trace cannot be read from a pipe or a device; save it to a file first"));
  }
  auto stream = std::make_unique<std::ifstream>(file, std::ios::binary);
  if (!*stream)
    throw InputError(fmt::format("cannot read {}: {}; check the path", file.string(), std::strerror(errno)));
  return stream;
}

std::string without_paths(const std::string& resolved_json) {
  json scenario = with_platform(resolved_json, "");
  if (json& workload = scenario["workload"]; workload.contains("file")) workload["file"] = recorded_workload;
  return scenario.dump();
}

scenarios::Scenario parse_without_paths(const std::string& text, Backend backend,
                                        const scenarios::Catalog& catalog) {
  return scenarios::parse_scenario(with_platform(text, nullptr).dump(),
                                   {.backend = backend, .catalog = catalog});
}

StoredTrace::StoredTrace(std::unique_ptr<std::istream> file, const std::string& name,
                         const std::vector<std::string>& settings, const scenarios::Catalog& catalog)
    : trace(std::move(file)),
      scenario(scenario_in(trace, name, settings, catalog)), setting{{},
                                                                     scenario.protocol,
                                                                     trace.opening().protocol_revision} {
  for (const scenarios::RailSpec& rail : scenario.rails) setting.rail_names.push_back(rail.name);
  if (const auto& ending = trace.ending()) {
    result = reports::parse_result(ending->result);
    if (!result) throw BadTrace("its result cannot be read");
  }
  if (!settings.empty()) changes = differences(scenario, scenario_in(trace, name, {}, catalog));
}

std::optional<std::size_t> StoredTrace::rail_with_platform() const {
  if (trace.opening().platform.empty()) return std::nullopt;
  const json rails = json::parse(trace.opening().scenario).at("rails");
  return std::distance(rails.begin(), std::find_if(rails.begin(), rails.end(), [](const json& rail) {
                         return rail.contains("platform");
                       }));
}

scenarios::Scenario
StoredTrace::for_simulation(const std::vector<std::string>& settings,
                            const std::filesystem::path& platform_file,
                            const std::optional<scenarios::ProgramCommand>& command) const {
  json document = with_platform(trace.opening().scenario, platform_file.string());
  if (document["expect"].is_object()) {
    json& expect = document["expect"];
    // Bounds for `sim` were written for the rails' own kinds, which a real run may have replaced.
    json own = scenario.backend == Backend::sim && expect["on"].is_object() ? expect["on"]["sim"] : json();
    // Pinning renumbers the faults.
    for (json* bounds : {&expect, &own}) {
      if (bounds->is_object()) bounds->erase("faults");
    }
    expect["on"] = {{"sim", own}};
  }
  return scenarios::parse_scenario(
      document.dump(),
      {Backend::sim, settings, schedule_of(scenario.workload), scenario.catalog, true, command},
      scenario.source);
}

} // namespace twinrail::runtime
