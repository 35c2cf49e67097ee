#include "studies/analysis/trace_analysis.hpp"

#include <fmt/format.h>

#include "reports/files.hpp"
#include "reports/timeline/breakdown.hpp"
#include "reports/timeline/perfetto.hpp"
#include "reports/units.hpp"
#include "studies/analysis/idle_network.hpp"
#include "studies/analysis/report.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::studies {
namespace {

using runtime::StoredTrace;
using scenarios::Pattern;
using scenarios::RailSpec;
using scenarios::Scenario;

namespace fs = std::filesystem;
namespace timeline = reports::timeline;

/// This many frames make about 130 MB of JSON.
constexpr std::size_t most_frames_for_perfetto = 120'000;

/// Of a transport whose window shrinks with each loss.
std::optional<double> rate_under_loss(const RailSpec& rail) {
  if (rail.loss == 0 || !rail.recovery.least_window || rail.latency == core::Time()) return std::nullopt;
  return rail.recovery.mean_window(rail.loss) / core::to_seconds(2 * rail.latency);
}

std::vector<timeline::RunSetup::Cost> costs_of(const RailSpec& rail, const Scenario& scenario,
                                               bool has_platform) {
  using enum timeline::RunSetup::Cost::Per;
  const core::Parameters& protocol = scenario.protocol;
  const auto rings =
      std::min<std::int64_t>(rail.protocol.ring_slots > 0 ? rail.protocol.ring_peers : 0, scenario.ranks - 1);
  const auto at_rate = [](std::optional<double> rate) {
    return [rate](std::uint64_t size, bool /*is_direct*/) {
      return rate ? core::transfer_time(size, *rate) : core::Time();
    };
  };
  const auto if_registered = [every_time = rail.registers_every_time](auto cost) {
    return [=](std::uint64_t size, bool is_direct) {
      return every_time && is_direct ? cost(size, is_direct) : core::Time();
    };
  };
  const auto fixed = [](core::Time time) {
    return [time](std::uint64_t /*size*/, bool /*is_direct*/) { return time; };
  };
  return {
      {has_platform ? "platform" : "bandwidth",
       [rate = rail.bandwidth](std::uint64_t size, bool /*is_direct*/) {
         return core::transfer_time(size + 1, rate);
       }},
      {"gap", fixed(rail.gap)},
      {"send_overhead", fixed(rail.send_overhead)},
      {"receive_overhead", fixed(rail.receive_overhead)},
      {"copy_bandwidth",
       [rate = rail.copy_bandwidth](std::uint64_t size, bool is_direct) {
         return rate && !is_direct ? core::transfer_time(size, *rate) : core::Time();
       }},
      {"reliability_overhead",
       fixed(protocol.reliability ? rail.reliability_overhead.value_or(core::Time()) : core::Time())},
      {"checksum_bandwidth", at_rate(protocol.checksum ? rail.checksum_bandwidth : std::nullopt)},
      {"loss", at_rate(rate_under_loss(rail))},
      {"ring_poll", fixed(rings * rail.ring_poll.value_or(core::Time()))},
      {"registration_overhead", if_registered(fixed(rail.registration_overhead.value_or(core::Time()))),
       message},
      {"registration_bandwidth", if_registered(at_rate(rail.registration_bandwidth)), message},
      {"costs", [costs = rail.costs, has_checksum = protocol.checksum](std::uint64_t size, bool is_direct) {
         return costs.at(is_direct ? models::Carriage::direct : models::Carriage::queue, size, has_checksum)
             .total();
       }}};
}

timeline::RunSetup::Fault setup_of(const models::Fault& fault, const Scenario& scenario) {
  using enum models::FaultAction;
  using Target = timeline::RunSetup::Fault::Target;
  const bool slows = fault.action == rail_slow || fault.action == link_slow;
  const bool holds = slows || fault.action == pause || fault.action == rail_stall;
  std::string description(models::fault_action_names[static_cast<std::size_t>(fault.action)]);
  if (acts_on_links(fault.action))
    description += fmt::format(" of {}", fmt::join(fault.link_selector(), " – "));
  if (fault.rail) description += " on " + scenario.rails[*fault.rail].name;
  return {description,
          acts_on_frames(fault.action)  ? Target::frames
          : acts_on_links(fault.action) ? Target::links
                                        : Target::rank,
          slows ? fault.slowdown() : 1,
          fault.by.value_or(core::Time()) + fault.jitter.value_or(core::Time()) / 2,
          holds ? fault.lasts.value_or(core::never) : core::Time()};
}

timeline::RunSetup setup_of(const StoredTrace& stored) {
  const Scenario& scenario = stored.scenario;
  const bool is_simulated = scenario.backend == scenarios::Backend::sim;
  timeline::RunSetup setup{scenario.name,     scenario.ranks,   is_simulated, {},
                           scenario.protocol, scenario.protocol};
  const auto rail_with_platform = stored.rail_with_platform();
  for (std::size_t index = 0; const RailSpec& rail : scenario.rails) {
    const bool has_platform = rail_with_platform == index++;
    setup.rails.push_back({rail.name, rail.protocol, is_simulated && rail.loss > 0 && !rail.datagram_header,
                           has_platform ? "platform" : "latency", costs_of(rail, scenario, has_platform),
                           rail.routes_each_packet(),
                           is_simulated ? rail.connect_time.value_or(core::Time()) : core::Time()});
  }
  for (const models::Fault& fault : scenario.faults) setup.faults.push_back(setup_of(fault, scenario));
  if (const auto* jobs = std::get_if<scenarios::Jobs>(&scenario.workload)) {
    for (const scenarios::Job& job : *jobs) setup.jobs.push_back(job.name);
    setup.job_of_rank = job_of_each_rank(*jobs, scenario.ranks);
  }
  return setup;
}

timeline::IdleNetwork idle_network_in(const StoredTrace& stored) {
  if (stored.scenario.backend != scenarios::Backend::sim) return {};
  Scenario scenario = stored.scenario;
  if (const auto rail = stored.rail_with_platform())
    scenario.rails[*rail].topology =
        models::PlatformFile{"the recorded platform", stored.trace.opening().platform};
  return idle_network_of(scenario);
}

double messages_with_warmup(const Scenario& scenario) {
  const auto in_warmup = [&](const scenarios::Workload& workload, std::size_t ranks) {
    if (!std::holds_alternative<Pattern>(workload)) return 0.0;
    Pattern warmup = std::get<Pattern>(workload);
    warmup.count = warmup.warmup;
    return scenarios::demand_of(warmup, static_cast<core::Rank>(ranks), scenario.ranks_per_node).messages;
  };
  double messages =
      scenario.demand().messages + in_warmup(scenario.workload, static_cast<std::size_t>(scenario.ranks));
  if (const auto* jobs = std::get_if<scenarios::Jobs>(&scenario.workload)) {
    for (const scenarios::Job& job : *jobs) messages += in_warmup(job.workload, job.ranks.size());
  }
  return messages;
}

/// At most; and without acks and resends.
double frames_in(const Scenario& scenario) {
  const auto fragment = std::ranges::min(scenario.rails, {}, [](const RailSpec& rail) {
                          return rail.protocol.fragment_size;
                        }).protocol.fragment_size;
  return messages_with_warmup(scenario) *
         (1 + static_cast<double>(scenario.demand().largest_buffer) / fragment);
}

} // namespace

TraceAnalysis analyse_trace(const StoredTrace& stored, Window window, std::size_t most_frames) {
  const reports::Result result = stored.result ? *stored.result : stored.scenario.blank_result();
  return {read_history(stored.trace, result, setup_of(stored), window, most_frames), result,
          stored.trace.why_cut_short(), idle_network_in(stored)};
}

TraceAnalysis analyse_trace(const fs::path& trace, Window window, std::size_t most_frames) {
  return runtime::with_trace(
      trace, [&](const StoredTrace& stored) { return analyse_trace(stored, window, most_frames); });
}

TraceAnalysis analyse_window(const fs::path& trace, Window window) {
  // What follows the window tells a frame that was lost from one that was under way.
  const core::Time until = window.until < core::never / 2 ? 2 * window.until : core::never;
  TraceAnalysis seen = analyse_trace(trace, {std::min(window.from, core::Time()), until});
  if (window.from > core::Time() && seen.history.is_cut_for_size && seen.history.end < window.until) {
    seen = {};
    seen = analyse_trace(trace, {window.from, until});
    seen.lacks_past = true;
  }
  return seen;
}

void require_within_run(Window window, const TraceAnalysis& seen, const fs::path& trace) {
  if (seen.history.end < window.from)
    throw InputError(fmt::format("--from: {} ends at {}; choose an earlier time",
                                 trace.filename() == trace_of_run ? trace.string() : "the run",
                                 reports::format_time(seen.history.end)));
}

std::string time_spent_in(const fs::path& trace) {
  return runtime::with_trace(trace, [](const StoredTrace& stored) -> std::string {
    // The lost ranks' last events are missing, and news of their loss should not wait for a long reading.
    if (!stored.result) return "is unknown, since the trace is cut short";
    const TraceAnalysis seen = analyse_trace(stored, {core::Time()});
    return break_down(seen.history, seen.result).sentence;
  });
}

void require_perfetto_or_nothing(const fs::path& file) {
  reports::require_replaceable(file, R"("generator":"twinrail")", "--perfetto", "timeline of twinrail's");
}

std::string write_perfetto(const fs::path& trace, const fs::path& file, Window window) {
  require_perfetto_or_nothing(file);
  window.from = std::max(window.from, core::Time());
  TraceAnalysis seen = window.from > core::Time()
                           ? analyse_window(trace, window)
                           : analyse_trace(trace, window, 2 * most_frames_for_perfetto);
  require_within_run(window, seen, trace);
  timeline::History& history = seen.history;
  trim_to(history, window);
  const bool is_cut = history.flights.size() > most_frames_for_perfetto ||
                      (history.is_cut_for_size && history.end < window.until);
  if (is_cut)
    window.until = history.flights.size() > most_frames_for_perfetto
                       ? history.flights[most_frames_for_perfetto].sent
                       : history.end;
  reports::write_file(file, to_perfetto(history, window));
  if (!is_cut) return seen.why_cut_short;
  return fmt::format("it stops at {}, for its size; --from and --until choose another part",
                     reports::format_time(window.until));
}

bool is_brief(const Scenario& scenario) {
  return !scenario.runs_user_code() && frames_in(scenario) <= 10'000;
}
bool is_vast(const Scenario& scenario) { return messages_with_warmup(scenario) > 2e7; }

} // namespace twinrail::studies
