#include "cli/batch.hpp"
#include "cli/output_folder.hpp"
#include "cli/progress_line.hpp"
#include "reports/files.hpp"

namespace twinrail::cli {
namespace {

constexpr std::string_view best_scenario = "best.json";

reports::Tuning tune_with_progress(const studies::Grid& grid, studies::TuneOptions wishes,
                                   const Console& console) {
  ProgressLine progress(console, "run");
  wishes.on_progress = progress.callback();
  return tune(grid, wishes);
}

} // namespace

ExitStatus tune_command(const std::string& file, const CommonOptions& options,
                        const std::vector<studies::Axis>& axes, studies::TuneOptions wishes,
                        const Console& console) {
  if (wishes.confirm_on == scenarios::Backend::sim) throw InputError("--confirm: name a real backend");
  wishes.jobs = options.jobs;
  return run_batch("tune", {file}, options, console,
                   [&](std::size_t /*position*/, const Console& own_console) {
                     const scenarios::Scenario baseline = load_scenario(file, options.load);
                     const studies::Grid grid(file, options.load, axes);
                     std::optional<OutputFolder> out;
                     if (options.out) {
                       require_resolved_or_nothing(*options.out / best_scenario);
                       require_input_kept(baseline, *options.out / best_scenario, "");
                       out.emplace(*options.out, baseline);
                     }
                     const reports::Tuning tuning = tune_with_progress(grid, wishes, own_console);
                     if (out) {
                       if (tuning.winner)
                         reports::write_file(out->draft(best_scenario), tuning.winner->scenario_json);
                       out->publish(to_json(tuning, 2), {best_scenario});
                     }
                     return Answer{tuning.passed() ? ExitStatus::passed : ExitStatus::unmet,
                                   summarize(tuning), to_json(tuning)};
                   });
}

} // namespace twinrail::cli
