#include "cli/output_folder.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include "backends/launch/launcher.hpp"
#include "reports/files.hpp"
#include "scenarios/format/load.hpp"
#include "studies/analysis/report.hpp"
#include "studies/sweep/folder.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::cli {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse(const fs::path& file) {
  throw InputError(fmt::format("{}: --out would overwrite this file; choose another folder", file.string()));
}

} // namespace

void require_resolved_or_nothing(const fs::path& file) {
  // A resolved scenario states every key, even one that nobody types.
  if (std::error_code absent; is_regular_file(file, absent) &&
                              reports::read_file(file).find(R"("fragment_pool_step": )") == std::string::npos)
    refuse(file);
}

void require_output_folder(const fs::path& folder, bool is_for_sweep) {
  if (!is_for_sweep && studies::holds_sweep(folder))
    throw InputError(fmt::format("--out: {} holds a sweep; choose another folder", folder.string()));
  for (const auto& [name, mark] : {std::pair("result.json", R"("version":)"),
                                   {"result.json", R"("scenario":)"},
                                   {"result.json", R"(seed":)"},
                                   {"report.html", "<title>twinrail report"},
                                   {"breakdown.json", R"("total_ns")"}}) {
    if (!reports::holds_at_most(folder / name, mark)) refuse(folder / name);
  }
  require_resolved_or_nothing(folder / "scenario.json");
}

// Running a saved scenario again into its own folder is fine; replacing one that was edited is not.
void require_input_kept(const scenarios::Scenario& scenario, const fs::path& file, std::string_view text) {
  if (scenario.was_read_from(file) && reports::read_file(file) != text) refuse(file);
}

OutputFolder::OutputFolder(fs::path folder, const scenarios::Scenario& scenario)
    : folder_(std::move(folder)), drafts_(folder_ / ".unfinished") {
  const std::string resolved = resolved_json(scenario);
  require_output_folder(folder_);
  require_input_kept(scenario, place("scenario.json"), resolved);

  std::error_code error;
  if (create_directories(folder_, error); error)
    throw std::system_error(error, "cannot write " + folder_.string());
  lock_ = backends::Descriptor(open(folder_.c_str(), O_RDONLY | O_CLOEXEC));
  if (flock(lock_.number(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    const bool simulates_in_each_task =
        scenario.backend == scenarios::Backend::sim && backends::Launcher::offers_pmix();
    throw InputError(fmt::format(
        "--out: another run is filling {}; {}choose another folder", folder_.string(),
        simulates_in_each_task ? "each task simulates by itself, so add --backend to make them one job, or "
                               : ""));
  }
  // A run that was killed has left its own.
  remove_all(drafts_, error);
  reports::write_file(draft("scenario.json"), resolved);
}

OutputFolder::~OutputFolder() {
  // A result that could not be published has cost a run, and stays.
  if (std::error_code ignored; !exists(draft("result.json"), ignored)) remove_all(drafts_, ignored);
}

std::string OutputFolder::publish(const std::string& result_json,
                                  std::vector<std::string_view> optional) const {
  reports::write_file(draft("result.json"), result_json + "\n");
  std::string time_spent = studies::write_report(drafts_);

  // Another flag may have named one of these files since.
  require_output_folder(folder_);
  // The result goes first and comes back last, so a folder that has one is whole.
  fs::remove(place("result.json"));
  if (studies::is_message_table_or_nothing(place(studies::table_of_messages)))
    optional.push_back(studies::table_of_messages);
  optional.insert(optional.end(), {"breakdown.json", "report.html", "scenario.json", "result.json"});
  for (const std::string_view name : optional) {
    if (exists(draft(name))) {
      fs::rename(draft(name), place(name));
    } else {
      fs::remove(place(name));
    }
  }
  return time_spent;
}

} // namespace twinrail::cli
