#include <fmt/core.h>

#include <set>
#include <sstream>

#include "cli/batch.hpp"
#include "cli/progress_line.hpp"
#include "cli/recording.hpp"
#include "reports/files.hpp"
#include "reports/summary.hpp"
#include "reports/units.hpp"
#include "runtime/launch/launch.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::cli {
namespace {

namespace fs = std::filesystem;

/// Names for subfolders and traces. They come from the files and not from the scenarios, whose names could be
/// any text.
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

runtime::Run run_with_progress(const scenarios::Scenario& scenario, const runtime::Launch& launch,
                               const Console& console) {
  // A progress line would run into the program's own output.
  if (scenario.runs_program()) return launch.run(scenario);
  ProgressLine progress(console, "message");
  const double messages = scenario.demand().messages;
  return launch.run(scenario, [&](std::uint64_t delivered) { progress.show(delivered, messages); });
}

/// One run that the command line asks for.
struct Task {
  std::string file;
  std::string label; ///< For JUnit.
  scenarios::LoadOptions load;
  Recording::Wishes wishes;
  bool is_table_row = false;
  bool heads_table = false;
};

std::vector<Task> tasks_for(const std::vector<std::string>& files, bool has_several,
                            const CommonOptions& options, const RunOptions& run_options) {
  std::vector<Task> tasks;
  const std::vector<std::string> names = distinct_names(files);
  for (std::size_t position = 0; position < files.size(); ++position) {
    const auto add = [&](const fs::path& name) -> Task& {
      // A table of sizes is a benchmark, which recording would disturb.
      Task task{files[position],
                files[position],
                options.load,
                {run_options.record, options.out, run_options.perfetto, run_options.window,
                 !run_options.without_timeline && run_options.sizes.empty(), !options.json}};
      Recording::Wishes& wishes = task.wishes;
      if (wishes.out && !name.empty()) *wishes.out /= name;
      if (wishes.record && !name.empty()) *wishes.record /= name.string() + ".trace";
      if (wishes.perfetto && !name.empty()) *wishes.perfetto /= name.string() + ".perfetto.json";
      return tasks.emplace_back(std::move(task));
    };
    const fs::path own_name = has_several ? names[position] : "";
    if (run_options.sizes.empty()) add(own_name);
    for (const std::string& size : run_options.sizes) {
      Task& task = add(own_name / size);
      task.label += " at " + size;
      task.load.settings.push_back("workload.size=" + size);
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

Answer run_one(const Task& task, const runtime::Launch& launch, const Console& console) {
  scenarios::Scenario scenario;
  std::optional<Recording> recording;
  launch.together([&] {
    refuse_empty_folder(task.file, ".json file");
    scenario = load_scenario(task.file, task.load);
    recording.emplace(task.wishes, launch.is_lead(), scenario);
  });
  auto [result, crashed] = run_with_progress(scenario, launch, console);
  const ExitStatus status = crashed         ? ExitStatus::internal_failure
                            : result.passed ? ExitStatus::passed
                                            : ExitStatus::unmet;
  const std::string time_spent = recording->conclude(result, console);
  return {status,
          task.is_table_row ? table_row(task, std::get<scenarios::Pattern>(scenario.workload), result)
                            : summarize(result, time_spent),
          to_json(result)};
}

} // namespace

ExitStatus run_command(const std::vector<std::string>& arguments, CommonOptions options,
                       const RunOptions& run_options, const Console& console) {
  // The launch outlives the printing of errors. Otherwise another rank's exit could end the job before the
  // lead rank has printed.
  runtime::Launch launch(options.launch);
  return guarded(console, [&] {
    if (options.load.command && !run_options.sizes.empty())
      throw InputError("--sizes is for a pattern; leave it out with an MPI program");
    if (!options.load.command) launch.join(options.load.backend);
    std::vector<std::string> files;
    launch.together([&] { files = inputs_of(arguments, scenarios_in); });
    launch.require_same(reports::count_of(files.size(), "scenario"), "give every rank the same files");
    // Real runs would disturb each other.
    if (options.load.backend != scenarios::Backend::sim) options.jobs = 1;
    if (!launch.is_lead()) options.junit.reset();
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
