#include "cli/recording.hpp"

#include <fmt/core.h>

#include "reports/files.hpp"
#include "runtime/recording/stored_trace.hpp"

namespace twinrail::cli {

namespace fs = std::filesystem;

Recording::Recording(Wishes wishes, bool is_lead, scenarios::Scenario& scenario)
    : wishes_(std::move(wishes)), is_lead_(is_lead), is_real_(scenario.backend != scenarios::Backend::sim) {
  if (wishes_.perfetto && is_lead) studies::require_perfetto_or_nothing(*wishes_.perfetto);
  if (wishes_.out && is_lead) {
    runtime::require_replaceable_by_trace("--out", *wishes_.out / studies::trace_of_run);
    out_.emplace(*wishes_.out, scenario);
    if (!studies::is_message_table_or_nothing(out_->place(studies::table_of_messages)))
      scenario.notes.push_back(fmt::format("--out: the folder has a {} of your own, which is left as it is",
                                           studies::table_of_messages));
  }

  const bool is_wanted = wishes_.timeline && (wishes_.out || (wishes_.summary && !is_real_));
  const bool is_affordable = wishes_.out ? !studies::is_vast(scenario) : studies::is_brief(scenario);
  if (wishes_.record) {
    trace_ = wishes_.record;
  } else if (is_wanted && is_affordable && out_) {
    trace_ = out_->draft(studies::trace_of_run);
  } else if ((is_wanted && is_affordable) || wishes_.perfetto) {
    trace_ = scratch_.emplace().own_path();
  } else if (is_wanted) {
    why_no_breakdown_ =
        wishes_.out ? "add --record to break down a run this long" : "add --out to break it down";
  }
  scenario.trace_file = trace_;
}

std::string Recording::conclude(reports::Result& result, const Console& console) const {
  if (!is_lead_) return "";
  if (is_real_ && trace_ && !wishes_.record && !wishes_.perfetto)
    result.notes.emplace_back(
        "it was recorded for the report, which slows small messages; --no-timeline leaves that out");

  // --record may have named a pipe.
  const bool is_readable = trace_ && is_regular_file(*trace_);
  std::optional<fs::path> trace = trace_;
  std::string time_spent;
  if (out_) {
    const fs::path draft = out_->draft(studies::trace_of_run);
    const fs::path kept = out_->place(studies::trace_of_run);
    if (trace == draft) {
      trace = kept;
    } else if (std::error_code absent;
               is_readable && (wishes_.timeline || equivalent(*trace, kept, absent))) {
      reports::copy_whole_file(*trace, draft);
    }
    time_spent = out_->publish(to_json(result, 2), {studies::trace_of_run});
  } else if (is_readable && wishes_.timeline && wishes_.summary) {
    time_spent = studies::time_spent_in(*trace_);
  }
  if (wishes_.perfetto) perfetto_command(trace->string(), *wishes_.perfetto, wishes_.window, console);
  return time_spent.empty() ? why_no_breakdown_ : time_spent;
}

} // namespace twinrail::cli
