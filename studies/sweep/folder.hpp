#pragma once

// A sweep's folder has its plan, and a journal from each shard that gains a line as each run ends. Everything
// else there is made from those. All of these throw InputError.

#include "backends/posix/descriptor.hpp"
#include "studies/sweep/sweep.hpp"

namespace twinrail::studies {

bool holds_sweep(const std::filesystem::path& folder);
reports::SweepPlan read_sweep_plan(const std::filesystem::path& folder);
/// Writes the plan, unless the folder has another.
void claim_for_sweep(const std::filesystem::path& folder, const reports::SweepPlan& plan);

/// Adds the runs of all the folder's journals, and shows each that the table did not have.
void read_journals(const std::filesystem::path& folder, reports::SweepTable& table,
                   const std::function<void(std::uint64_t run, const std::string& line)>& on_new = {});

/// results.csv, means.csv and result.json.
void write_sweep_tables(const std::filesystem::path& folder, const reports::SweepTable& table);

/// Only one process at a time can have it.
class Journal {
public:
  Journal(const std::filesystem::path& folder, Shard shard);

  void append(const std::string& line) const;

private:
  std::filesystem::path path_;
  backends::Descriptor file_;
};

} // namespace twinrail::studies
