#pragma once

// From what --out has saved, or from a trace, to what people look at. All of these throw InputError.

#include "reports/timeline/time_set.hpp"
#include "scenarios/scenario.hpp"

namespace twinrail::studies {

/// From the common start.
using Window = reports::timeline::Span;

inline constexpr std::string_view trace_of_run = "run.trace";
inline constexpr std::string_view table_of_messages = "messages.csv";

/// Whether replacing the file would lose nothing but an earlier table of messages.
bool is_message_table_or_nothing(const std::filesystem::path& file);

/// Writes the folder's report.html, and breakdown.json and messages.csv if it has a trace. Returns where most
/// time went, if that is known.
std::string write_report(const std::filesystem::path& folder, Window window = {});

/// Empty if no message took any time.
std::string time_spent_in(const std::filesystem::path& trace);

/// Throws unless replacing the file would lose nothing but an earlier one of these.
void require_perfetto_or_nothing(const std::filesystem::path& file);
/// Returns a warning if it had to stop early.
std::string write_perfetto(const std::filesystem::path& trace, const std::filesystem::path& file,
                           Window window);

/// Whether recording and reading it would take too little time to notice.
bool is_brief(const scenarios::Scenario& scenario);
/// Whether its trace would be too large to make unasked.
bool is_vast(const scenarios::Scenario& scenario);

} // namespace twinrail::studies
