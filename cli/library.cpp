#include "twinrail/run.hpp"

#include <unistd.h>

#include <iostream>

#include "cli/commands.hpp"
#include "runtime/agent/rank_agent.hpp"
#include "runtime/agent/real_process.hpp"
#include "runtime/launch/launch.hpp"
#include "studies/doctor/doctor.hpp"

namespace twinrail {
namespace {

scenarios::LoadOptions options_for(const std::string& backend, const std::vector<std::string>& settings,
                                   const Registry& registry) {
  const scenarios::Catalog catalog(registry);
  return {.backend = catalog.backend(backend), .settings = settings, .catalog = catalog};
}

scenarios::Scenario load(const Source& source, const scenarios::LoadOptions& options) {
  if (source.file.empty() == source.json.empty()) throw InputError("a Source needs either a file or json");
  return source.json.empty() ? load_scenario(source.file, options) : parse_scenario(source.json, options);
}

Result public_form_of(const reports::Result& result) {
  Result shown{.outcome = std::string(name_of(result.outcome)),
               .passed = result.passed,
               .elapsed = std::chrono::nanoseconds(result.elapsed_ns),
               .answers = result.answers,
               .digest = result.digest,
               .diagnosis = result.diagnosis,
               .numbers = numbers_of(result),
               .json = to_json(result, 2)};
  shown.diagnosis.insert(shown.diagnosis.end(), result.unmet.begin(), result.unmet.end());
  return shown;
}

} // namespace

Result run(const Source& source, const Registry& registry) {
  const scenarios::LoadOptions options = options_for(source.backend, source.settings, registry);
  runtime::Launch launch({});
  launch.join(options.backend);
  scenarios::Scenario scenario;
  launch.together([&] { scenario = load(source, options); });
  const reports::Result result = launch.run(scenario).result;
  return launch.is_lead() ? public_form_of(result) : Result{.passed = result.passed};
}

Exploration explore(const Source& source, const Registry& registry, std::uint64_t runs) {
  if (source.backend != "sim") throw InputError(R"(explore only simulates; leave the backend as "sim")");
  const reports::Exploration found =
      studies::explore(load(source, options_for("sim", source.settings, registry)),
                       {.runs = runs, .jobs = cli::available_cores()});
  Exploration exploration{found.runs, std::nullopt};
  if (found.failure)
    exploration.failure = {found.failure->scenario_json, public_form_of(found.failure->result)};
  return exploration;
}

std::vector<Check> check_conformance(const std::string& kind, const Registry& registry,
                                     const std::vector<std::string>& settings) {
  std::vector<Check> checks;
  studies::check_contract(options_for(kind, settings, registry), [&](const reports::ClauseVerdict& verdict) {
    checks.push_back({verdict.name, verdict.problem});
  });
  return checks;
}

int run_command_line(int argc, const char* const* argv, const Registry& registry) {
  const cli::Console console{std::cout, std::cerr, isatty(STDERR_FILENO) != 0};
  return static_cast<int>(cli::run({argv + std::min(argc, 1), argv + argc}, console, registry));
}

} // namespace twinrail

// These two are for twinrail's own programs in mpi/, and no part of the public interface.

extern "C" int twinrail_run_rank_agent() { return twinrail::runtime::run_rank_agent(); }

extern "C" twinrail::runtime::CallServer* twinrail_open_rails(const char* rank_file) {
  return &twinrail::runtime::open_real_process(rank_file);
}
