#include <fmt/core.h>

#include "cli/batch.hpp"
#include "cli/output_folder.hpp"
#include "cli/progress_line.hpp"
#include "reports/files.hpp"
#include "reports/summary.hpp"
#include "runtime/recording/stored_trace.hpp"

namespace twinrail::cli {
namespace {

using Bounds = std::optional<studies::ExhaustiveBounds>;

constexpr std::string_view failure_scenario = "failure.json";
constexpr std::string_view failure_trace = "failure.trace";

reports::Exploration explore_with_progress(const scenarios::Scenario& scenario,
                                           studies::ExploreOptions limits, const Bounds& bounds,
                                           const Console& console) {
  ProgressLine progress(console, bounds ? "state" : "run");
  limits.on_progress = progress.callback();
  return bounds ? explore_exhaustively(scenario, *bounds, limits) : explore(scenario, limits);
}

Answer explore_one(const std::string& file, const CommonOptions& options, studies::ExploreOptions limits,
                   const Bounds& bounds, const Console& console) {
  const scenarios::Scenario scenario = load_scenario(file, options.load);
  std::optional<OutputFolder> out;
  if (options.out) {
    runtime::require_replaceable_by_trace("--out", *options.out / failure_trace);
    require_resolved_or_nothing(*options.out / failure_scenario);
    limits.trace_file = out.emplace(*options.out, scenario).draft(failure_trace);
  }
  const reports::Exploration exploration = explore_with_progress(scenario, limits, bounds, console);
  const auto& failure = exploration.failure;
  Answer answer{exploration.passed()          ? ExitStatus::passed
                : failure && failure->crashed ? ExitStatus::internal_failure
                                              : ExitStatus::unmet,
                summarize(exploration), to_json(exploration)};
  if (!out) {
    if (failure)
      answer.summary += bounds ? "With --out DIR these steps are saved as DIR/failure.trace.\n"
                               : "With --out DIR this case is saved as DIR/failure.json, with its trace.\n";
    return answer;
  }

  if (failure && bounds) {
    answer.summary +=
        fmt::format("`twinrail replay` repeats these steps from {}\n", out->place(failure_trace).string());
  } else if (failure) {
    reports::write_file(out->draft(failure_scenario), failure->scenario_json);
    answer.summary += fmt::format("`twinrail run` reproduces this from {}{}, and {} is its trace\n",
                                  out->place(failure_scenario).string(),
                                  scenario.runs_program() ? " with the same program" : "",
                                  out->place(failure_trace).string());
  }
  // Removes an earlier search's files, which would be taken for this one's. A file that is this search's
  // input is kept.
  const bool is_input = scenario.was_read_from(out->place(failure_scenario));
  std::vector<std::string_view> replaced;
  if (!is_input || failure) replaced.push_back(failure_trace);
  if (!is_input || (failure && !bounds)) replaced.push_back(failure_scenario);
  out->publish(to_json(exploration, 2), replaced);
  return answer;
}

} // namespace

ExitStatus explore_command(const std::string& file, const CommonOptions& options,
                           studies::ExploreOptions limits, const Bounds& bounds, const Console& console) {
  limits.jobs = options.jobs;
  return run_batch("explore", {file}, options, console,
                   [&](std::size_t /*position*/, const Console& own_console) {
                     return explore_one(file, options, limits, bounds, own_console);
                   });
}

} // namespace twinrail::cli
