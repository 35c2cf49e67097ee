#pragma once

// All of these throw InputError for a file that is no sound trace.

#include <filesystem>

#include "reports/listing/verdicts.hpp"
#include "scenarios/catalog.hpp"
#include "scenarios/scenario.hpp"

namespace twinrail::studies {

enum class ReplayMode : std::uint8_t {
  exact,   ///< Feeds the recorded inputs to today's core, and compares its decisions.
  outcome, ///< Simulates the scenario with the recorded faults, and compares how it ends.
  update,  ///< Records that simulation in place of a trace that diverges, if its outcome holds.
};

/// The settings that are `given` change the recorded scenario, as --set does. An MPI program's outcome needs
/// its `command`.
reports::listing::Replay replay(const std::filesystem::path& file, ReplayMode mode = ReplayMode::exact,
                                const std::vector<std::string>& given = {},
                                const scenarios::Catalog& catalog = {},
                                const std::optional<scenarios::ProgramCommand>& command = {},
                                bool takes_todays_defaults = false);

reports::listing::Comparison compare_traces(const std::filesystem::path& first,
                                            const std::filesystem::path& second);

/// Shows events, a line each, for as long as `show` returns true. Returns why the trace is cut short, if it
/// is.
std::string list_events(const std::filesystem::path& file, const reports::listing::Filter& filter,
                        bool as_json, const std::function<bool(const std::string&)>& show);

/// The files in and below a folder that begin as traces or are named like them, sorted.
std::vector<std::filesystem::path> traces_in(const std::filesystem::path& folder);

} // namespace twinrail::studies
