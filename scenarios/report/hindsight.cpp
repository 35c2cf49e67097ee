#include "scenarios/report/hindsight.hpp"

#include <fmt/core.h>
#include <sys/mman.h>

#include "reports/files.hpp"
#include "reports/timeline/breakdown.hpp"
#include "reports/timeline/perfetto.hpp"
#include "reports/units.hpp"
#include "scenarios/input_error.hpp"
#include "scenarios/report.hpp"

namespace twinrail::scenarios {
namespace {

namespace fs = std::filesystem;
namespace timeline = reports::timeline;

/// They make some 200 MB of JSON, which the viewer still opens.
constexpr std::size_t most_frames_for_perfetto = 120'000;

timeline::Stage stage_of(const StoredTrace& stored) {
  const Scenario& scenario = stored.scenario;
  const bool is_simulated = scenario.backend == Backend::sim;
  timeline::Stage stage{scenario.name, scenario.ranks, is_simulated, {}, scenario.protocol};
  for (std::size_t index = 0; const RailSpec& rail : scenario.rails) {
    stage.rails.push_back({rail.name, rail.protocol.receive_credits, rail.protocol.ring_slots,
                           is_simulated && rail.loss > 0, stored.rail_with_platform() == index++});
  }
  for (const models::Fault& fault : scenario.faults) {
    stage.faults.push_back(fmt::format("{}{}",
                                       models::fault_action_names[static_cast<std::size_t>(fault.action)],
                                       fault.rail ? " on " + scenario.rails[*fault.rail].name : ""));
  }
  return stage;
}

double messages_with_warmup(const Scenario& scenario) {
  Workload whole;
  if (const auto* pattern = std::get_if<Pattern>(&scenario.workload))
    whole.emplace<Pattern>(*pattern).count += pattern->warmup;
  return demand_of(std::holds_alternative<Pattern>(scenario.workload) ? whole : scenario.workload,
                   scenario.ranks)
      .messages;
}

/// At most; and without acks and resends.
double frames_in(const Scenario& scenario) {
  const auto fragment = std::ranges::min(scenario.rails, {}, [](const RailSpec& rail) {
                          return rail.protocol.fragment_size;
                        }).protocol.fragment_size;
  return messages_with_warmup(scenario) *
         (1 + static_cast<double>(demand_of(scenario.workload, scenario.ranks).largest_buffer) / fragment);
}

} // namespace

Hindsight look_back(const StoredTrace& stored, Window window, std::size_t most_frames) {
  const auto& ending = stored.trace.ending();
  return {read_history(stored.trace, stage_of(stored), window, most_frames),
          ending ? ending->result : stored.scenario.blank_result(), stored.trace.why_cut_short()};
}

Hindsight look_back(const fs::path& trace, Window window, std::size_t most_frames) {
  return with_trace(trace, {},
                    [&](const StoredTrace& stored) { return look_back(stored, window, most_frames); });
}

std::string time_spent_in(const fs::path& trace) {
  const Hindsight seen = look_back(trace, {core::Time()});
  return break_down(seen.history, seen.result).sentence;
}

void require_perfetto_or_nothing(const fs::path& file) {
  if (!reports::holds_at_most(file, R"("generator":"twinrail")"))
    throw InputError(fmt::format("--perfetto would replace {}, which it did not write; choose another name",
                                 file.string()));
}

std::string write_perfetto(const fs::path& trace, const fs::path& file, Window window) {
  require_perfetto_or_nothing(file);
  window.from = std::max(window.from, core::Time());
  const Hindsight seen = look_back(trace, window, most_frames_for_perfetto);
  if (seen.history.end < window.from)
    throw InputError(fmt::format("--from: the run ends at {}; choose an earlier time",
                                 reports::format_time(seen.history.end)));
  reports::write_file(file, to_perfetto(seen.history, window));
  if (!seen.history.is_cut_for_size) return seen.why_cut_short;
  return fmt::format("it stops at {}, after {}; --from and --until choose another part",
                     reports::format_time(seen.history.end),
                     reports::count_of(seen.history.flights.size(), "frame"));
}

bool is_brief(const Scenario& scenario) { return frames_in(scenario) <= 10'000; }
bool is_vast(const Scenario& scenario) { return messages_with_warmup(scenario) > 2e7; }

FileInMemory::FileInMemory() : file_(memfd_create("twinrail trace", MFD_CLOEXEC)) {}

fs::path FileInMemory::path() const { return fmt::format("/proc/self/fd/{}", file_.number()); }

} // namespace twinrail::scenarios
