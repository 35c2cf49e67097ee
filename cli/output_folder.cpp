#include <fmt/core.h>

#include "cli/commands.hpp"
#include "reports/files.hpp"
#include "scenarios/sweep_folder.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::cli {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse(const fs::path& file) {
  throw InputError(fmt::format("{}: --out would overwrite this file; choose another folder", file.string()));
}

} // namespace

void require_output_folder(const fs::path& folder, bool is_for_sweep) {
  if (!is_for_sweep && scenarios::holds_sweep(folder))
    throw InputError(fmt::format("--out: {} holds a sweep; choose another folder", folder.string()));
  for (const auto& [name, mark] : {std::pair("result.json", R"("scenario":)"),
                                   {"report.html", "<title>twinrail report"},
                                   {"breakdown.json", R"("total_ns")"}}) {
    if (!reports::holds_at_most(folder / name, mark)) refuse(folder / name);
  }
  // A resolved scenario states every key, even one that nobody types.
  const fs::path scenario = folder / "scenario.json";
  if (std::error_code absent;
      is_regular_file(scenario, absent) &&
      reports::read_file(scenario).find(R"("fragment_pool_step": )") == std::string::npos)
    refuse(scenario);
}

void begin_output(const fs::path& folder, const scenarios::Scenario& scenario, bool is_for_sweep) {
  require_output_folder(folder, is_for_sweep);
  const fs::path file = folder / "scenario.json";
  const std::string resolved = resolved_json(scenario);
  // Running a saved scenario again into its own folder is fine; replacing one that was edited is not.
  if (std::error_code absent; !fs::equivalent(scenario.source, file, absent)) {
    reports::write_file(file, resolved);
  } else if (reports::read_file(file) != resolved) {
    refuse(file);
  }
  fs::remove(folder / "breakdown.json");
}

} // namespace twinrail::cli
