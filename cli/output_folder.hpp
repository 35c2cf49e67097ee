#pragma once

#include <filesystem>

#include "backends/posix/descriptor.hpp"
#include "scenarios/scenario.hpp"

namespace twinrail::cli {

/// Throws InputError if filling the folder would replace a file of the user's own, or spoil a sweep.
void require_output_folder(const std::filesystem::path& folder, bool is_for_sweep = false);
/// The same for one file, which is to hold a resolved scenario.
void require_resolved_or_nothing(const std::filesystem::path& file);
/// Throws InputError if the scenario was read from the file, or extends it, and `text` would change that.
void require_input_kept(const scenarios::Scenario& scenario, const std::filesystem::path& file,
                        std::string_view text);

/// The files of --out. They gather in a hidden subfolder and replace the last run's only once all are
/// written, so the folder never mixes two runs.
class OutputFolder {
public:
  /// To be made before the run, so that a folder that cannot be written does not cost one. Throws InputError.
  OutputFolder(std::filesystem::path folder, const scenarios::Scenario& scenario);
  OutputFolder(const OutputFolder&) = delete;
  OutputFolder& operator=(const OutputFolder&) = delete;
  ~OutputFolder();

  /// Where a file is to be written, and where it is after `publish`.
  std::filesystem::path draft(std::string_view name) const { return drafts_ / name; }
  std::filesystem::path place(std::string_view name) const { return folder_ / name; }

  /// Adds the result and the report. `optional` names further files: an earlier run's is removed if this has
  /// none. Returns where most time went, if that is known.
  std::string publish(const std::string& result_json, std::vector<std::string_view> optional = {}) const;

private:
  std::filesystem::path folder_;
  std::filesystem::path drafts_;
  backends::Descriptor lock_;
};

} // namespace twinrail::cli
