#include "studies/doctor/doctor.hpp"

#include <fmt/format.h>

#include "backends/conformance/suite.hpp"
#include "backends/posix/limits.hpp"
#include "reports/units.hpp"
#include "runtime/host/job.hpp"
#include "runtime/launch/run.hpp"
#include "runtime/mpirun/agent.hpp"
#include "scenarios/format/device_choice.hpp"

namespace twinrail::studies {
namespace {

using scenarios::Backend;
using scenarios::RailSpec;
using scenarios::Scenario;

/// Large enough for gets and puts, and long enough for a ring.
constexpr std::string_view trial = R"({"workload": {"pattern": "pingpong", "size": "100KiB", "count": 20}})";

void add_devices(const RailSpec& rail, reports::Checkup& checkup) {
  for (const backends::Device& device : runtime::look_for_devices(rail)) {
    if (device.problem.empty()) {
      checkup.devices.push_back(device.describe());
    } else {
      checkup.warnings.push_back(fmt::format("{} {}", device.name, device.problem));
    }
  }
}

void take_verdict(const reports::Result& result, reports::Checkup& checkup) {
  checkup.works = result.passed;
  if (!result.passed)
    checkup.problem =
        fmt::format("a trial run {}: {}", name_of(result.outcome), fmt::join(result.diagnosis, " "));
}

constexpr std::chrono::seconds clause_time_limit{10};

std::vector<backends::conformance::Clause> contract_of(const Scenario& scenario, core::Rank rank,
                                                       bool prefers_loopback) {
  const RailSpec& rail = scenario.rails.front();
  backends::conformance::Subject subject{
      rail.kind, rail.settings,
      scenarios::devices_wanted(rail.device, backends::Placement::host_name(), rank), clause_time_limit};
  subject.default_device = {rail.nth_device.value_or(0), prefers_loopback};
  // A user's transport may not carry larger packets than its scenarios ask for.
  if (rail.kind.is_own()) {
    subject.needs.buffer_payload = scenario.needs_of(rail).buffer_payload;
    subject.needs.slot_payload = std::min(subject.needs.slot_payload, subject.needs.buffer_payload);
  }
  return contract(subject, {rail.can_put, rail.can_get, rail.lanes, rail.kind == scenarios::RailKind::udp});
}

/// Two ranks may fit under a limit that a real job does not.
void check_locked_memory(reports::Checkup& checkup) {
  const auto limit = backends::locked_memory_limit();
  if (!limit) return;
  checkup.warnings.push_back(fmt::format(
      "a process may lock {}, and needs up to 16 MiB and all its large messages' buffers; set memlock to "
      "unlimited in /etc/security/limits.conf",
      reports::format_size(*limit)));
}

} // namespace

reports::Checkup check_up(const scenarios::LoadOptions& options) {
  const Backend backend = options.backend;
  const Scenario scenario = parse_scenario(trial, options, "doctor");
  const RailSpec& rail = scenario.rails.front();
  reports::Checkup checkup{std::string(name_of(backend))};
  try {
    if (backend != Backend::sim && scenario.uses_network()) add_devices(rail, checkup);
    if (backend == Backend::verbs) check_locked_memory(checkup);
    const reports::Result result = runtime::run_scenario(scenario).result;
    take_verdict(result, checkup);
    std::ranges::copy(result.notes, std::back_inserter(checkup.warnings));
  } catch (const Unavailable& error) {
    // A run names the file and the rail, and here there are neither.
    const std::string_view message = error.what();
    const std::string rail_named = fmt::format("({}): ", name_of(rail.kind));
    const std::size_t at = message.find(rail_named);
    checkup.problem = at != std::string_view::npos ? message.substr(at + rail_named.size()) : message;
    std::erase(checkup.warnings, checkup.problem);
  }
  return checkup;
}

reports::Checkup check_mpi(scenarios::LoadOptions options, const std::optional<std::string>& launcher,
                           core::Time timeout) {
  options.command = {{runtime::mpi_folder() / "twinrail-trial"}, launcher, timeout, false};
  reports::Checkup checkup{"mpi"};
  try {
    take_verdict(runtime::run_scenario(parse_scenario("{}", options, "doctor")).result, checkup);
  } catch (const Unavailable& error) {
    checkup.problem = std::string_view(error.what()).substr(std::string_view("doctor: ").size());
  }
  return checkup;
}

void check_contract(const scenarios::LoadOptions& options,
                    const std::function<void(const reports::ClauseVerdict&)>& tell) {
  namespace conformance = backends::conformance;
  if (!options.backend.kind())
    throw InputError(fmt::format("{} is no kind of rail; use one of: {}", name_of(options.backend),
                                 fmt::join(options.catalog.rail_kinds(), ", ")));
  for (const conformance::Clause& clause : contract_of(parse_scenario(trial, options, "conform"), 0, true))
    tell({clause.name, conformance::problem_with(clause.check, clause_time_limit)});
}

std::string first_broken_clause(const Scenario& scenario, core::Rank rank, bool prefers_loopback) {
  for (const auto& [name, check] : contract_of(scenario, rank, prefers_loopback)) {
    if (const std::string problem = backends::conformance::problem_with(check, clause_time_limit);
        !problem.empty())
      return fmt::format("{}: {}", name, problem);
  }
  return "";
}

} // namespace twinrail::studies
