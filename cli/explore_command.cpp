#include <fmt/core.h>

#include "cli/batch.hpp"
#include "cli/output_folder.hpp"
#include "cli/progress_line.hpp"
#include "reports/files.hpp"
#include "reports/summary.hpp"
#include "runtime/recording/stored_trace.hpp"

namespace twinrail::cli {
namespace {

constexpr std::string_view failure_scenario = "failure.json";
constexpr std::string_view failure_trace = "failure.trace";

reports::Exploration explore_with_progress(const scenarios::Scenario& scenario,
                                           studies::ExploreOptions limits, const Console& console) {
  ProgressLine progress(console, "run");
  limits.on_progress = [&](std::uint64_t done, std::uint64_t planned) {
    progress.show(done, static_cast<double>(planned));
  };
  return explore(scenario, limits);
}

Answer explore_one(const std::string& file, const CommonOptions& options, studies::ExploreOptions limits,
                   const Console& console) {
  const scenarios::Scenario scenario = load_scenario(file, options.load);
  std::optional<OutputFolder> out;
  if (options.out) {
    runtime::require_replaceable_by_trace("--out", *options.out / failure_trace);
    require_resolved_or_nothing(*options.out / failure_scenario);
    limits.trace_file = out.emplace(*options.out, scenario).draft(failure_trace);
  }
  const reports::Exploration exploration = explore_with_progress(scenario, limits, console);
  const auto& failure = exploration.failure;
  Answer answer{!failure           ? ExitStatus::passed
                : failure->crashed ? ExitStatus::internal_failure
                                   : ExitStatus::unmet,
                summarize(exploration), to_json(exploration)};
  if (!out) {
    if (failure) answer.summary += "With --out DIR this case is saved as DIR/failure.json, with its trace.\n";
    return answer;
  }

  if (failure) {
    reports::write_file(out->draft(failure_scenario), failure->scenario_json);
    answer.summary += fmt::format("`twinrail run` reproduces this from {}{}, and {} is its trace\n",
                                  out->place(failure_scenario).string(),
                                  scenario.runs_program() ? " with the same program" : "",
                                  out->place(failure_trace).string());
  }
  // Removes an earlier search's files, which would be taken for this one's. A file that is this search's
  // input is kept.
  const bool keeps_earlier = !failure && scenario.was_read_from(out->place(failure_scenario));
  out->publish(to_json(exploration, 2), keeps_earlier ? std::vector<std::string_view>()
                                                      : std::vector{failure_scenario, failure_trace});
  return answer;
}

} // namespace

ExitStatus explore_command(const std::string& file, const CommonOptions& options,
                           studies::ExploreOptions limits, const Console& console) {
  limits.jobs = options.jobs;
  return run_batch("explore", {file}, options, console,
                   [&](std::size_t /*position*/, const Console& own_console) {
                     return explore_one(file, options, limits, own_console);
                   });
}

} // namespace twinrail::cli
