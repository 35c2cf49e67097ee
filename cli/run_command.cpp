#include <fmt/core.h>

#include <set>
#include <sstream>

#include "cli/batch.hpp"
#include "cli/progress_line.hpp"
#include "reports/files.hpp"
#include "reports/summary.hpp"
#include "reports/units.hpp"
#include "scenarios/input_error.hpp"
#include "scenarios/launch.hpp"

namespace twinrail::cli {
namespace {

namespace fs = std::filesystem;

/// For subfolders and traces. They follow the files and not the scenarios, whose names could be any text.
std::vector<std::string> distinct_names(const std::vector<std::string>& files) {
  std::vector<std::string> names;
  std::set<std::string> used;
  for (const fs::path file : files) {
    std::string stem = file.stem().string();
    if (stem.find_first_not_of('.') == std::string::npos) stem = "scenario";
    std::string name = stem;
    for (int copy = 2; !used.insert(name).second; ++copy) name = fmt::format("{}-{}", stem, copy);
    names.push_back(name);
  }
  return names;
}

std::vector<fs::path> scenarios_in(const fs::path& folder) {
  std::vector<fs::path> files = reports::files_in(folder);
  const auto is_output = [&](const fs::path& place) {
    return exists(place / "result.json") && exists(place / "scenario.json") && !equivalent(place, folder);
  };
  std::erase_if(files, [&](const fs::path& file) {
    return file.extension() != ".json" || is_output(file.parent_path());
  });
  return files;
}

scenarios::Run run_with_progress(const scenarios::Scenario& scenario, const scenarios::Launch& launch,
                                 const Console& console) {
  ProgressLine progress(console, "message");
  const double messages = demand_of(scenario.workload, scenario.ranks).messages;
  return launch.run(scenario, [&](std::uint64_t delivered) { progress.show(delivered, messages); });
}

/// One run that the command line asks for.
struct Task {
  std::string file;
  std::string label; ///< For JUnit.
  CommonOptions options;
  std::optional<fs::path> record;
  bool is_table_row = false;
  bool heads_table = false;
};

std::vector<Task> tasks_for(const std::vector<std::string>& files, bool has_several,
                            const CommonOptions& options, const RunOptions& run_options) {
  std::vector<Task> tasks;
  const std::vector<std::string> names = distinct_names(files);
  for (std::size_t position = 0; position < files.size(); ++position) {
    const auto add = [&](const fs::path& name) -> Task& {
      Task task{files[position], files[position], options, run_options.record};
      if (options.out && !name.empty()) *task.options.out /= name;
      if (task.record && !name.empty()) *task.record /= name.string() + ".trace";
      return tasks.emplace_back(std::move(task));
    };
    const fs::path own_name = has_several ? names[position] : "";
    if (run_options.sizes.empty()) add(own_name);
    for (const std::string& size : run_options.sizes) {
      Task& task = add(own_name / size);
      task.label += " at " + size;
      task.options.load.settings.push_back("workload.size=" + size);
      task.is_table_row = true;
      task.heads_table = &size == &run_options.sizes.front();
    }
  }
  return tasks;
}

/// A run that fails gets no row, since its figure would mislead.
std::string table_row(const Task& task, const scenarios::Pattern& pattern, const reports::Result& result) {
  const reports::OsuTest test = osu_test_of(pattern);
  return (task.heads_table ? osu_heading(test, result) : "") +
         (result.passed ? reports::osu_row(pattern.size, osu_value(test, result, pattern.count))
                        : fmt::format("# At {} bytes:\n{}", pattern.size, summarize(result)));
}

Answer run_one(const Task& task, const scenarios::Launch& launch, const Console& console) {
  const std::optional<fs::path>& out = task.options.out;
  scenarios::Scenario scenario;
  launch.together([&] {
    refuse_empty_folder(task.file, ".json file");
    scenario = load_scenario(task.file, task.options.load);
    // First, so that a folder that cannot be written does not cost a long run.
    if (out) save_scenario(scenario, *out / "scenario.json");
  });
  scenario.trace_file = task.record;
  const auto [result, crashed] = run_with_progress(scenario, launch, console);
  const ExitStatus status = crashed         ? ExitStatus::internal_failure
                            : result.passed ? ExitStatus::passed
                                            : ExitStatus::unmet;
  if (out) reports::write_file(*out / "result.json", to_json(result, 2) + "\n");
  return {status,
          task.is_table_row ? table_row(task, std::get<scenarios::Pattern>(scenario.workload), result)
                            : summarize(result),
          to_json(result)};
}

} // namespace

void save_scenario(const scenarios::Scenario& scenario, const fs::path& path) {
  std::error_code absent;
  const std::string resolved = resolved_json(scenario);
  // Running a saved scenario again into its own folder is fine; replacing a hand-written one is not.
  if (fs::equivalent(scenario.source, path, absent)) {
    if (reports::read_file(path) == resolved) return;
    throw scenarios::InputError(
        fmt::format("{}: --out would overwrite this file; choose another folder", scenario.source));
  }
  reports::write_file(path, resolved);
}

ExitStatus run_command(const std::vector<std::string>& arguments, CommonOptions options,
                       const RunOptions& run_options, const Console& console) {
  // It outlives each message, so that no rank's exit has the job ended before the lead has spoken.
  scenarios::Launch launch(options.launch_timeout);
  return guarded(console, [&] {
    launch.join(options.load.backend);
    std::vector<std::string> files;
    launch.together([&] { files = inputs_of(arguments, scenarios_in); });
    launch.require_same(reports::count_of(files.size(), "scenario"), "give every rank the same files");
    // Real runs would disturb each other.
    if (options.load.backend != scenarios::Backend::sim) options.jobs = 1;
    if (!launch.is_lead()) options.out = options.junit = std::nullopt;
    std::ostringstream unheard;

    const std::vector<Task> tasks =
        tasks_for(files, files.size() > 1 || files != arguments, options, run_options);
    std::vector<std::string> labels(tasks.size());
    std::ranges::transform(tasks, labels.begin(), &Task::label);
    options.ends_with_tally = run_options.sizes.empty();
    return run_batch("run", labels, options,
                     {launch.is_lead() ? console.out : unheard, console.err, console.err_is_terminal},
                     [&](std::size_t position, const Console& own_console) {
                       return run_one(tasks[position], launch, own_console);
                     });
  });
}

} // namespace twinrail::cli
