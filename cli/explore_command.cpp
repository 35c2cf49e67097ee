#include <fmt/core.h>

#include <ostream>

#include "cli/commands.hpp"
#include "cli/progress_line.hpp"
#include "reports/files.hpp"
#include "reports/summary.hpp"

namespace twinrail::cli {
namespace {

reports::Exploration explore_with_progress(const scenarios::Scenario& scenario,
                                           scenarios::ExploreOptions limits, const Console& console) {
  ProgressLine progress(console, "run");
  limits.on_progress = [&](std::uint64_t done, std::uint64_t planned) {
    progress.show(done, static_cast<double>(planned));
  };
  return explore(scenario, limits);
}

} // namespace

ExitStatus explore_command(const std::string& file, const CommonOptions& options,
                           scenarios::ExploreOptions limits, const Console& console) {
  const scenarios::Scenario scenario = load_scenario(file, options.load);
  if (options.out) save_scenario(scenario, *options.out / "scenario.json");
  const reports::Exploration exploration = explore_with_progress(scenario, std::move(limits), console);
  const auto& failure = exploration.failure;
  console.out << (options.json ? to_json(exploration) + "\n" : summarize(exploration));

  if (options.out) {
    reports::write_file(*options.out / "result.json", to_json(exploration, 2) + "\n");
    const std::filesystem::path failure_file = *options.out / "failure.json";
    std::error_code absent;
    // One left by an earlier search would be taken for this one's.
    if (!failure && !std::filesystem::equivalent(file, failure_file, absent))
      std::filesystem::remove(failure_file);
    if (failure) reports::write_file(failure_file, failure->scenario_json);
    if (failure && !options.json)
      console.out << fmt::format("`twinrail run` reproduces this from {}\n", failure_file.string());
  } else if (failure && !options.json) {
    console.out << "With --out DIR this case is saved as DIR/failure.json.\n";
  }
  if (!failure) return ExitStatus::passed;
  return failure->crashed ? ExitStatus::internal_failure : ExitStatus::unmet;
}

} // namespace twinrail::cli
