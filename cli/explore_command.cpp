#include <fmt/core.h>

#include "cli/batch.hpp"
#include "cli/progress_line.hpp"
#include "reports/files.hpp"
#include "reports/summary.hpp"
#include "scenarios/replay/stored_trace.hpp"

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

Answer explore_one(const std::string& file, const CommonOptions& options, scenarios::ExploreOptions limits,
                   const Console& console) {
  const scenarios::Scenario scenario = load_scenario(file, options.load);
  if (options.out) {
    limits.trace_file = *options.out / "failure.trace";
    scenarios::require_replaceable_by_trace("--out", *limits.trace_file);
    begin_output(*options.out, scenario);
  }
  const reports::Exploration exploration = explore_with_progress(scenario, limits, console);
  const auto& failure = exploration.failure;
  Answer answer{!failure           ? ExitStatus::passed
                : failure->crashed ? ExitStatus::internal_failure
                                   : ExitStatus::unmet,
                summarize(exploration), to_json(exploration)};
  if (!options.out) {
    if (failure) answer.summary += "With --out DIR this case is saved as DIR/failure.json, with its trace.\n";
    return answer;
  }

  reports::write_file(*options.out / "result.json", to_json(exploration, 2) + "\n");
  const std::filesystem::path failure_file = *options.out / "failure.json";
  if (failure) {
    reports::write_file(failure_file, failure->scenario_json);
    answer.summary += fmt::format("`twinrail run` reproduces this from {}, and {} is its trace\n",
                                  failure_file.string(), limits.trace_file->string());
  } else if (std::error_code absent; !std::filesystem::equivalent(file, failure_file, absent)) {
    // Those left by an earlier search would be taken for this one's.
    std::filesystem::remove(failure_file);
    std::filesystem::remove(*limits.trace_file);
  }
  scenarios::write_report(*options.out);
  return answer;
}

} // namespace

ExitStatus explore_command(const std::string& file, const CommonOptions& options,
                           scenarios::ExploreOptions limits, const Console& console) {
  limits.jobs = options.jobs;
  return run_batch("explore", {file}, options, console,
                   [&](std::size_t /*position*/, const Console& own_console) {
                     return explore_one(file, options, limits, own_console);
                   });
}

} // namespace twinrail::cli
