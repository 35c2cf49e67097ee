#pragma once

#include "backends/posix/shared_memory.hpp"
#include "cli/commands.hpp"
#include "cli/output_folder.hpp"

namespace twinrail::cli {

/// What one run leaves behind: whether it needs a trace, where that goes, and what is made of it afterwards.
class Recording {
public:
  struct Wishes {
    std::optional<std::filesystem::path> record;
    std::optional<std::filesystem::path> out;
    std::optional<std::filesystem::path> perfetto;
    studies::Window window;
    bool timeline = true;
    bool summary = true;
  };

  /// Sets the scenario's `trace_file`. Only the lead of a launch writes files. Throws InputError.
  Recording(Wishes wishes, bool is_lead, scenarios::Scenario& scenario);

  /// Writes the result and all else that was wished for. Returns where most time went, if that is known.
  std::string conclude(reports::Result& result, const Console& console) const;

private:
  Wishes wishes_;
  bool is_lead_;
  bool is_real_;
  std::optional<OutputFolder> out_;
  std::optional<backends::MemoryFile> scratch_;
  std::optional<std::filesystem::path> trace_;
  std::string why_no_breakdown_;
};

} // namespace twinrail::cli
