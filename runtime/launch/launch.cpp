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

std::string describe_difference(const std::vector<std::string>& values) {
  const auto rank = first_to_differ(values);
  return rank ? fmt::format("rank 0 has {} and rank {} has {}", values.front(), *rank, values[*rank]) : "";
}

} // namespace

void Launch::join(scenarios::Backend backend) {
  if (backend == scenarios::Backend::sim) return;
  try {
    launcher_ = backends::Launcher::detect();
  } catch (const backends::BadLaunch& error) {
    throw InputError(error.what());
  }
  if (launcher_) meet();
}

Launch::~Launch() {
  if (sockets_ && is_lead() && !sockets_->lost().empty()) launcher_->leave_at_once();
}

/// The only use of the launcher. In every version, a rank's first words there are its version, since later
/// messages carry structs as they lie in memory.
void Launch::meet() {
  sockets_ = std::make_unique<RankSockets>(rank(), ranks(), options_.timeout);
  std::string own = fmt::format("twinrail {} with wire format {}\n", TWINRAIL_VERSION, core::wire_version);
  std::string problem;
  try {
    if (is_lead()) own += sockets_->listen(options_.device);
  } catch (const Unavailable& error) {
    problem = error.what();
  }
  std::vector<std::string> versions = launcher_->exchange(own, options_.timeout);
  const std::string invitation = versions.front().substr(versions.front().find('\n') + 1);
  for (std::string& version : versions) version = version.substr(0, version.find('\n'));
  if (const std::string difference = describe_difference(versions); !difference.empty())
    throw InputError(on_lead(difference + "; install the same version on every node"));
  if (invitation.empty()) throw Unavailable(on_lead(problem));
  is_lead() ? sockets_->accept_all() : sockets_->connect(invitation);
}

void Launch::require_same(const std::string& own, std::string_view fix) const {
  if (!launcher_) return;
  const std::string difference = describe_difference(sockets_->gather(own));
  together([&] {
    if (!difference.empty()) throw InputError(fmt::format("{}; {}", difference, fix));
  });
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
  const auto failures = sockets_->gather(own);
  const auto first = std::ranges::find_if_not(failures, &std::string::empty);
  const std::string kind = sockets_->scatter(
      [&](std::size_t /*rank*/) { return first != failures.end() ? first->substr(0, 1) : ""; });
  if (kind.empty()) return;
  const std::string where =
      first == failures.begin() ? "" : fmt::format("rank {}: ", first - failures.begin());
  const std::string message = is_lead() ? where + first->substr(1) : "";
  if (kind.front() == bad_input) throw InputError(message);
  if (kind.front() == unavailable) throw Unavailable(message);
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
  const auto rank = first_to_differ(sockets_->gather(std::to_string(std::hash<std::string>()(own.dump()))));
  const std::string odd_one =
      sockets_->scatter([&](std::size_t /*rank*/) { return rank ? std::to_string(*rank) : ""; });
  if (odd_one.empty()) return;
  const auto texts = sockets_->gather(odd_one == std::to_string(this->rank()) ? own.dump() : "");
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
  together([&] {
    if (!sockets_->lost().empty())
      throw Unavailable(
          fmt::format("{}: the job has lost rank {}", scenario.source, sockets_->lost().front()));
  });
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
