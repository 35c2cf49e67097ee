#pragma once

#include <filesystem>
#include <functional>
#include <optional>

#include "cli/cli.hpp"
#include "scenarios/format/load.hpp"
#include "studies/analysis/report.hpp"
#include "studies/compare/compare.hpp"
#include "studies/exhaustive/exhaustive.hpp"
#include "studies/replay/replay.hpp"
#include "studies/sweep/sweep.hpp"
#include "studies/tune/tune.hpp"

namespace twinrail::cli {

unsigned available_cores();

/// The options that every command on scenarios takes.
struct CommonOptions {
  scenarios::LoadOptions load;
  bool json = false;
  std::optional<std::filesystem::path> out;
  std::optional<std::filesystem::path> junit;
  unsigned jobs = 1;
  runtime::LaunchOptions launch;
  bool ends_with_tally = true; ///< Of several inputs.
};

struct RunOptions {
  std::optional<std::filesystem::path> record;
  /// If any, each scenario runs once for each of these message sizes.
  std::vector<std::string> sizes;
  bool without_timeline = false;
  std::optional<std::filesystem::path> perfetto;
  studies::Window window;
};

struct SweepOptions {
  std::vector<reports::SweepPlan::Axis> axes;
  std::uint64_t seeds = 1;
  std::optional<studies::Shard> shard;
};

struct CalibrateOptions {
  std::string rail;
  std::vector<std::string> osu_files;
  std::vector<std::string> unseen_files;
  studies::Testbed::Plan plan;
};

/// Runs `action`, turning what it throws into a message and the exit status for it.
ExitStatus guarded(const Console& console, const std::function<ExitStatus()>& action);

ExitStatus run_command(const std::vector<std::string>& arguments, CommonOptions options,
                       const RunOptions& run_options, const Console& console);
ExitStatus explore_command(const std::string& file, const CommonOptions& options,
                           studies::ExploreOptions limits,
                           const std::optional<studies::ExhaustiveBounds>& bounds, const Console& console);
ExitStatus replay_command(const std::vector<std::string>& arguments, studies::ReplayMode mode,
                          bool takes_todays_defaults, const CommonOptions& options, const Console& console);
ExitStatus trace_command(const std::string& file, const reports::listing::Filter& filter, bool json,
                         const Console& console);
ExitStatus perfetto_command(const std::string& file, const std::filesystem::path& out, studies::Window window,
                            const Console& console);
ExitStatus diff_command(const std::string& first, const std::string& second, bool json,
                        const Console& console);
ExitStatus sweep_command(const std::string& file, const CommonOptions& options,
                         const SweepOptions& sweep_options, const Console& console);
ExitStatus tune_command(const std::string& file, const CommonOptions& options,
                        const std::vector<studies::Axis>& axes, studies::TuneOptions wishes,
                        const Console& console);
/// Into --out, or else the first folder.
ExitStatus merge_sweeps(const std::vector<std::string>& folders, const CommonOptions& options,
                        const Console& console);
ExitStatus report_command(const std::vector<std::string>& folders, const CommonOptions& options,
                          studies::Window window, const Console& console);
/// `file` may be empty.
ExitStatus calibrate_command(const std::string& file, const CommonOptions& options,
                             const CalibrateOptions& wishes, const Console& console);
ExitStatus compare_command(const std::string& file, CommonOptions options, studies::CompareOptions wishes,
                           const Console& console);
/// `file` may be empty.
ExitStatus doctor_command(const std::string& file, const std::optional<scenarios::Backend>& only,
                          const std::optional<std::string>& launcher, const CommonOptions& options,
                          const Console& console);
ExitStatus conform_command(const CommonOptions& options, const Console& console);
ExitStatus params_command(const std::string& word, bool as_markdown, const CommonOptions& options,
                          const Console& console);

} // namespace twinrail::cli
