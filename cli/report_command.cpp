#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <ostream>

#include "cli/commands.hpp"
#include "reports/files.hpp"
#include "reports/summary.hpp"
#include "studies/sweep/folder.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::cli {
namespace {

namespace fs = std::filesystem;

/// The folder itself, or the subfolders that several scenarios have filled.
std::vector<fs::path> outputs_in(const fs::path& folder) {
  std::vector<fs::path> outputs;
  if (std::error_code absent; is_directory(folder, absent) && !exists(folder / "result.json", absent)) {
    for (const fs::path& file : reports::files_in(folder)) {
      if (file.filename() == "result.json") outputs.push_back(file.parent_path());
    }
  }
  return outputs.empty() ? std::vector{folder} : outputs;
}

ExitStatus rebuild(const fs::path& folder, bool as_json, studies::Window window, const Console& console) {
  const std::string time_spent = studies::write_report(folder, window);
  const std::string page = (folder / "report.html").string();
  if (as_json) {
    console.out << nlohmann::json{{"report", page}}.dump(-1, ' ', false,
                                                         nlohmann::json::error_handler_t::replace)
                << '\n';
  } else {
    console.out << page << '\n' << (time_spent.empty() ? "" : reports::row_of("time spent", time_spent));
  }
  return ExitStatus::passed;
}

} // namespace

ExitStatus report_command(const std::vector<std::string>& folders, const CommonOptions& options,
                          studies::Window window, const Console& console) {
  if (std::ranges::all_of(folders, studies::holds_sweep)) {
    if (window.is_bounded())
      throw InputError("--from and --until are for a run, and a sweep has no timeline; remove them");
    return merge_sweeps(folders, options, console);
  }
  if (options.out)
    throw InputError("--out is for merging the shards of a sweep; any other report goes into its own folder");

  ExitStatus worst = ExitStatus::passed;
  for (const std::string& folder : folders) {
    for (const fs::path& output : outputs_in(folder))
      worst =
          std::max(worst, guarded(console, [&] { return rebuild(output, options.json, window, console); }));
  }
  return worst;
}

} // namespace twinrail::cli
