#include "runtime/launch/launch.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/wire.hpp"
#include "reports/units.hpp"
#include "runtime/host/job.hpp"
#include "runtime/launch/launched_job.hpp"
#include "scenarios/format/load.hpp"
#include "twinrail/errors.hpp"
#include "twinrail/version.hpp"

namespace twinrail::runtime {
namespace {

using scenarios::Scenario;

/// The first letter of a failure on its way between ranks.
enum Failure : char { bad_input = 'i', unavailable = 'u', other = 'o' };

std::optional<std::size_t> first_to_differ(const std::vector<std::string>& values) {
  const auto differing =
      std::ranges::find_if(values, [&](const std::string& value) { return value != values.front(); });
  return differing != values.end() ? std::optional(differing - values.begin()) : std::nullopt;
}

} // namespace

void Launch::join(scenarios::Backend backend) {
  if (backend == scenarios::Backend::sim) return;
  try {
    launcher_ = backends::Launcher::detect();
  } catch (const backends::BadLaunch& error) {
    throw InputError(error.what());
  }
  // The first exchange, in every version, since later ones carry structs as they lie in memory.
  require_same(fmt::format("twinrail {} with wire format {}", TWINRAIL_VERSION, core::wire_version),
               "install the same version on every node");
}

void Launch::require_same(const std::string& own, std::string_view fix) const {
  if (!launcher_) return;
  const auto values = exchange(own);
  if (const auto rank = first_to_differ(values))
    throw InputError(on_lead(
        fmt::format("rank 0 has {} and rank {} has {}; {}", values.front(), *rank, values[*rank], fix)));
}

void Launch::together(const std::function<void()>& step) const {
  if (!launcher_) return step();
  std::string own;
  try {
    step();
  } catch (const InputError& error) {
    own = char{bad_input} + std::string(error.what());
  } catch (const Unavailable& error) {
    own = char{unavailable} + std::string(error.what());
  } catch (const std::exception& error) {
    own = char{other} + std::string(error.what());
  }
  const auto failures = exchange(own);
  const auto first = std::ranges::find_if_not(failures, &std::string::empty);
  if (first == failures.end()) return;
  const std::string where =
      first == failures.begin() ? "" : fmt::format("rank {}: ", first - failures.begin());
  const std::string message = on_lead(where + first->substr(1));
  if (first->front() == bad_input) throw InputError(message);
  if (first->front() == unavailable) throw Unavailable(message);
  throw std::runtime_error(message);
}

void Launch::require_same_scenario(const Scenario& scenario) const {
  nlohmann::json own = nlohmann::json::parse(resolved_json(scenario));
  own["--backend"] = name_of(scenario.backend);
  own["--record"] = scenario.trace_file.has_value();
  // Paths may differ from node to node.
  for (nlohmann::json& rail : own["rails"]) rail.erase("platform");
  if (const auto schedule = schedule_of(scenario.workload))
    own["workload"]["file"] = std::hash<std::string>()(schedule->text);
  // A script can be long, so it travels only to find the difference.
  const auto rank = first_to_differ(exchange(std::to_string(std::hash<std::string>()(own.dump()))));
  if (!rank) return;
  const auto texts = gather(own.dump());
  together([&] {
    if (!is_lead()) return;
    std::string key = nlohmann::json::diff(own, nlohmann::json::parse(texts[*rank])).at(0).at("path");
    std::ranges::replace(key, '/', '.');
    throw InputError(
        fmt::format("{}: rank 0 and rank {} disagree on {}; give every rank the same file and flags",
                    scenario.source, *rank, key.substr(1)));
  });
}

Run Launch::run(const Scenario& scenario, const ProgressListener& on_progress) const {
  if (!launcher_) return run_scenario(scenario, on_progress);
  require_same_scenario(scenario);
  if (scenario.ranks != ranks()) {
    throw InputError(on_lead(fmt::format(
        "{0}: ranks: the scenario has {1} and the launcher started {2}; use -n {1}, or --set ranks={2}",
        scenario.source, scenario.ranks, ranks())));
  }
  Scenario fitted;
  together([&] { fitted = with_a_rail_for_each_device(scenario); });
  require_same(reports::count_of(fitted.rails.size(), "rail"),
               R"(their nodes differ in devices, so give "all" a max_devices)");
  return run_launched_job(fitted, *this, on_progress);
}

} // namespace twinrail::runtime
