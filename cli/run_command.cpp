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

Answer run_one(const std::string& file, const CommonOptions& options, const std::optional<fs::path>& record,
               const scenarios::Launch& launch, const Console& console) {
  scenarios::Scenario scenario;
  launch.together([&] {
    refuse_empty_folder(file, ".json file");
    scenario = load_scenario(file, options.load);
    // First, so that a folder that cannot be written does not cost a long run.
    if (options.out) save_scenario(scenario, *options.out / "scenario.json");
  });
  scenario.trace_file = record;
  const auto [result, crashed] = run_with_progress(scenario, launch, console);
  const ExitStatus status = crashed         ? ExitStatus::internal_failure
                            : result.passed ? ExitStatus::passed
                                            : ExitStatus::unmet;
  if (options.out) reports::write_file(*options.out / "result.json", to_json(result, 2) + "\n");
  return {status, summarize(result), to_json(result)};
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
  scenarios::Launch launch(run_options.launch_timeout);
  return guarded(console, [&] {
    launch.join(options.load.backend);
    std::vector<std::string> files;
    launch.together([&] { files = inputs_of(arguments, scenarios_in); });
    launch.require_same(reports::count_of(files.size(), "scenario"), "give every rank the same files");
    // Real runs would disturb each other.
    if (options.load.backend != scenarios::Backend::sim) options.jobs = 1;
    if (!launch.is_lead()) options.out = options.junit = std::nullopt;
    std::ostringstream unheard;

    const bool has_several = files.size() > 1 || files != arguments;
    const std::vector<std::string> names = distinct_names(files);
    return run_batch("run", files, options,
                     {launch.is_lead() ? console.out : unheard, console.err, console.err_is_terminal},
                     [&](std::size_t position, const Console& own_console) {
                       CommonOptions own = options;
                       std::optional<fs::path> record = run_options.record;
                       if (own.out && has_several) *own.out /= names[position];
                       if (record && has_several) *record /= names[position] + ".trace";
                       return run_one(files[position], own, record, launch, own_console);
                     });
  });
}

} // namespace twinrail::cli
