#include <fmt/core.h>

#include <fstream>
#include <set>
#include <sstream>

#include "cli/commands.hpp"
#include "cli/progress_line.hpp"
#include "reports/files.hpp"
#include "reports/summary.hpp"
#include "scenarios/input_error.hpp"
#include "scenarios/launch.hpp"

namespace twinrail::cli {
namespace {

namespace fs = std::filesystem;

/// Named after the file and not the scenario, whose name could be any text.
fs::path unused_subfolder(const fs::path& file, std::set<std::string>& used) {
  std::string stem = file.stem().string();
  if (stem.find_first_not_of('.') == std::string::npos) stem = "scenario";
  std::string name = stem;
  for (int copy = 2; !used.insert(name).second; ++copy) name = fmt::format("{}-{}", stem, copy);
  return name;
}

scenarios::Run run_with_progress(const scenarios::Scenario& scenario, const scenarios::Launch& launch,
                                 const Console& console) {
  ProgressLine progress(console, "message");
  const double messages = demand_of(scenario.workload, scenario.ranks).messages;
  return launch.run(scenario, [&](std::uint64_t delivered) { progress.show(delivered, messages); });
}

ExitStatus run_one(const std::string& file, const CommonOptions& options, const scenarios::Launch& launch,
                   const Console& console) {
  scenarios::Scenario scenario;
  launch.together([&] {
    scenario = load_scenario(file, options.load);
    // First, so that a folder that cannot be written does not cost a long run.
    if (options.out && launch.is_lead()) save_scenario(scenario, *options.out / "scenario.json");
  });
  const auto [result, crashed] = run_with_progress(scenario, launch, console);
  if (launch.is_lead()) {
    console.out << (options.json ? to_json(result) + "\n" : summarize(result));
    if (options.out) reports::write_file(*options.out / "result.json", to_json(result, 2) + "\n");
  }
  if (crashed) return ExitStatus::internal_failure;
  return result.passed ? ExitStatus::passed : ExitStatus::unmet;
}

} // namespace

void save_scenario(const scenarios::Scenario& scenario, const fs::path& path) {
  std::error_code absent;
  const std::string resolved = resolved_json(scenario);
  // Running a saved scenario again into its own folder is fine; replacing a hand-written one is not.
  if (fs::equivalent(scenario.source, path, absent)) {
    std::ostringstream present;
    present << std::ifstream(path).rdbuf();
    if (present.str() == resolved) return;
    throw scenarios::InputError(
        fmt::format("{}: --out would overwrite this file; choose another folder", scenario.source));
  }
  reports::write_file(path, resolved);
}

ExitStatus run_command(const std::vector<std::string>& files, const CommonOptions& options,
                       core::Time launch_timeout, const Console& console) {
  // It outlives each message, so that no rank's exit has the job ended before the lead has spoken.
  scenarios::Launch launch(launch_timeout);
  ExitStatus worst = guarded(console, [&] {
    launch.join(options.load.backend);
    return ExitStatus::passed;
  });
  if (worst != ExitStatus::passed) return worst;
  std::set<std::string> subfolders;
  for (const std::string& file : files) {
    CommonOptions own = options;
    if (own.out && files.size() > 1) *own.out /= unused_subfolder(file, subfolders);
    worst = std::max(worst, guarded(console, [&] { return run_one(file, own, launch, console); }));
  }
  return worst;
}

} // namespace twinrail::cli
