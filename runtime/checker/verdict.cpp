#include "runtime/checker/verdict.hpp"

#include <fmt/core.h>

#include "reports/units.hpp"
#include "runtime/checker/final_audit.hpp"
#include "runtime/checker/wait_graph.hpp"

namespace twinrail::runtime {
namespace {

using core::RailEvent;
using reports::Outcome;
using scenarios::Scenario;

void require_faults_fired(std::string_view key, std::span<const models::Fault> faults,
                          std::span<const reports::FaultUse> uses, reports::Result& result) {
  for (std::size_t fault = 0; fault < faults.size(); ++fault) {
    if (uses[fault].fired > 0 || faults[fault].optional || faults[fault].probability == 0) continue;
    // One that is left to chance may rightly miss.
    (faults[fault].must_fire() ? result.unmet : result.notes)
        .push_back(fmt::format(
            R"({}.{} never fired, so it proves nothing; change its trigger, or make it "optional")", key,
            fault));
  }
}

void add_figures(const Scenario& scenario, const RankResult& rank, reports::Result& result) {
  result.messages += rank.messages;
  result.memory.add(rank.rank, rank.memory);
  for (const core::CounterInfo& counter : core::counter_table) {
    std::uint64_t& total = result.counters.*counter.member;
    const std::uint64_t own = rank.counters.*counter.member;
    total = counter.is_peak ? std::max(total, own) : total + own;
  }
  for (std::size_t rail = 0; rail < rank.rails.size(); ++rail) {
    result.rails[rail].frames += rank.rails[rail].frames;
    result.rails[rail].payload_bytes += rank.rails[rail].payload_bytes;
  }
  for (std::size_t rail = 0; rail < rank.networks.size(); ++rail) {
    result.rails[rail].connections += rank.networks[rail].connections;
    result.rails[rail].refused += rank.networks[rail].refused;
    result.rails[rail].registrations += rank.networks[rail].registrations;
    result.rails[rail].registration_failures += rank.networks[rail].registration_failures;
  }
  for (const FiredFault& here : rank.faults) {
    reports::FaultUse& use = result.faults[here.fault];
    use.fired += here.fired;
    for (const std::uint64_t nth : here.hits) use.hits.emplace_back(rank.rank, nth);
  }
  if (result.connections) *result.connections += rank.connections;
  constexpr std::array<const char*, 4> event_names{"failover", "rail_restored", "peer_failed",
                                                   "single_copy_refused"};
  for (const RailEvent& event : rank.events) {
    result.events.push_back({event_names[static_cast<std::size_t>(event.type)], rank.rank, event.peer,
                             scenario.rails[event.rail].name, reports::nanoseconds(event.at),
                             reports::nanoseconds(event.at - event.trouble_began)});
  }
}

void add_figures(const Scenario& scenario, const RunRecord& record, reports::Result& result) {
  std::uint64_t digest = 0;
  core::States states = 0;
  core::Time elapsed = record.cut_short_at.value_or(core::Time());
  for (const RankResult& rank : record.ranks) {
    add_figures(scenario, rank, result);
    digest += rank.digest;
    if (scenario.runs_application()) result.answers.push_back(rank.answer);
    states |= rank.states;
    if (!rank.died) elapsed = std::max(elapsed, core::Time(rank.finished_at));
  }
  std::stable_sort(result.events.begin(), result.events.end(),
                   [](const auto& a, const auto& b) { return a.at_ns < b.at_ns; });
  for (std::size_t state = 0; state < core::state_table.size(); ++state) {
    if ((states >> state & 1U) != 0) result.states.emplace_back(core::state_table[state].name);
  }
  for (std::size_t index = 0; index < record.fabrics.size(); ++index) {
    reports::RailUse& rail = result.rails[index];
    rail.packets_lost = record.fabrics[index].packets_lost;
    if (scenario.rails[index].link_model == models::LinkModel::queue)
      rail.links = record.fabrics[index].links;
    for (const reports::LinkUse& link : rail.links) {
      rail.drops += link.drops;
      rail.marks += link.marks;
      rail.pauses += link.pauses;
      rail.trims += link.trims;
      rail.peak_queue_bytes = std::max(rail.peak_queue_bytes, link.peak_queue_bytes);
    }
  }
  for (const std::size_t fault : record.link_faults_fired) result.faults[fault].fired = 1;
  result.digest = fmt::format("{:016x}", digest);
  result.elapsed_ns = reports::nanoseconds(elapsed);
  result.latency_ns = record.latency;
  if (elapsed > core::Time::zero()) {
    result.goodput_bps = static_cast<std::uint64_t>(
        std::min(8 * static_cast<double>(result.messages.bytes) / core::to_seconds(elapsed), 0x1p63));
  }
}

/// A job that did not finish has lasted as long as the run.
void add_job_figures(const scenarios::Jobs& jobs, const RunRecord& record, reports::Result& result) {
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    reports::JobUse& job = result.jobs[index];
    if (index < record.job_latencies.size()) job.latency_ns = record.job_latencies[index];
    for (const core::Rank member : jobs[index].ranks) {
      const RankResult& rank = record.ranks[static_cast<std::size_t>(member)];
      job.messages += rank.messages;
      if (!rank.died)
        job.elapsed_ns =
            std::max(job.elapsed_ns, rank.has_finished ? reports::nanoseconds(core::Time(rank.finished_at))
                                                       : result.elapsed_ns);
    }
  }
}

void collect_findings(const Scenario& scenario, const RunRecord& record, MergedFindings& violations,
                      MergedFindings& errors) {
  for (const std::string& sentence : record.violations) violations.add(sentence);
  for (const std::string& sentence : record.crashes) errors.add(sentence);
  // A death is the cause of the errors that follow it.
  for (const bool died : {true, false}) {
    for (const RankResult& rank : record.ranks) {
      if (rank.died == died) errors.add(rank.errors);
    }
  }
  for (const RankResult& rank : record.ranks) {
    violations.add(rank.violations);
    // The protocol survives such frames, which is why they could hide a bug.
    if (rank.counters.invalid_frames > 0 && scenario.protocol.checksum && scenario.protocol.reliability) {
      violations.add(fmt::format("Rank {} refused {} that had arrived intact.", rank.rank,
                                 reports::count_of(rank.counters.invalid_frames, "frame")));
    }
    check_contents(rank, record.ranks, violations);
  }
  if (!record.cut_short_at) audit_at_rest(scenario, record.ranks, violations, errors);
}

std::uint32_t least_eager_limit(const Scenario& scenario) {
  std::uint32_t least = UINT32_MAX;
  for (const scenarios::RailSpec& rail : scenario.rails) least = std::min(least, rail.protocol.eager_limit);
  return least;
}

/// Sets the outcome and the diagnosis, and compares them with the expectations.
void diagnose(const Scenario& scenario, const RunRecord& record, reports::Result& result) {
  MergedFindings violations;
  MergedFindings errors;
  MergedFindings waits;
  collect_findings(scenario, record, violations, errors);
  const StallCause cause = record.stall.empty() ? StallCause() : find_stall_cause(record.ranks);
  for (const core::Rank rank : cause.order) waits.add(record.ranks[static_cast<std::size_t>(rank)].waits);

  // A real run can overrun its limit and end between two looks at the clock.
  const bool overran = scenario.time_limit && result.elapsed_ns > reports::nanoseconds(*scenario.time_limit);
  const std::string stall =
      record.stall.empty() && overran ? time_limit_sentence(*scenario.time_limit) : record.stall;
  const bool is_stuck = !record.stall.empty() && !record.ran_out_of_time;
  const bool follows_from_death =
      is_stuck && cause.may_follow_from_death && std::ranges::any_of(record.ranks, &RankResult::died);

  // The gravest finding names the outcome: a survivor that hangs is worse than one that gets an error.
  if (!errors.empty()) result.outcome = Outcome::failed;
  if (!stall.empty()) result.outcome = follows_from_death ? Outcome::failed : Outcome::stalled;
  if (!violations.empty()) result.outcome = Outcome::violated;

  std::vector<std::string>& diagnosis = result.diagnosis;
  violations.append_to(diagnosis);
  if (follows_from_death) errors.append_to(diagnosis);
  if (result.outcome != Outcome::completed)
    std::ranges::copy(record.fabric_troubles, std::back_inserter(diagnosis));
  if (is_stuck && !cause.sentence.empty() && record.fabric_troubles.empty())
    diagnosis.push_back(cause.sentence);
  if (!stall.empty()) diagnosis.push_back(stall);
  waits.append_to(diagnosis);
  if (!follows_from_death) errors.append_to(diagnosis);
  if (const auto schedule = schedule_of(scenario.workload); schedule && is_stuck && !follows_from_death)
    std::ranges::copy(schedule->stall_hints(least_eager_limit(scenario)), std::back_inserter(diagnosis));

  // An expectation may quote a sentence that has been merged into another.
  const std::size_t shown = diagnosis.size();
  for (const MergedFindings* findings : {&violations, &errors, &waits})
    std::ranges::copy(findings->merged(), std::back_inserter(diagnosis));
  result.unmet = scenario.expect.check(result);
  diagnosis.resize(shown);
}

reports::Details details_of(const Scenario& scenario, const RunRecord& record) {
  reports::Details details;
  for (const RankResult& rank : record.ranks) {
    for (const FiredFault& here : rank.faults) {
      for (const std::int64_t at_ns : here.at_ns) details.firings.push_back({here.fault, rank.rank, at_ns});
    }
  }
  for (const std::size_t fault : record.link_faults_fired)
    details.firings.push_back({fault, 0, reports::nanoseconds(*scenario.faults[fault].at)});
  details.flow_links.resize(record.fabrics.size());
  for (std::size_t rail = 0; rail < record.fabrics.size(); ++rail) {
    if (scenario.rails[rail].link_model == models::LinkModel::flow)
      details.flow_links[rail] = record.fabrics[rail].links;
  }
  return details;
}

} // namespace

void RunRecord::set_latency(std::span<const ExactLatency> logs) {
  LatencyHistogram all;
  for (const ExactLatency& log : logs) {
    all.add(log.histogram());
    job_latencies.push_back(log.histogram().summary());
  }
  latency = all.summary();
}

std::string stall_sentence(core::Time stall_timeout) {
  return fmt::format("Nothing completed and no new byte arrived for {}.",
                     reports::format_time(stall_timeout));
}

std::string time_limit_sentence(core::Time time_limit) {
  return fmt::format("The time limit of {} has passed.", reports::format_time(time_limit));
}

reports::Result judge(const Scenario& scenario, const RunRecord& record) {
  reports::Result result = scenario.blank_result();
  add_figures(scenario, record, result);
  if (const auto* jobs = std::get_if<scenarios::Jobs>(&scenario.workload))
    add_job_figures(*jobs, record, result);
  diagnose(scenario, record, result);
  require_faults_fired("faults", scenario.faults, result.faults, result);
  if (scenario.connections && scenario.backend != scenarios::Backend::sim)
    require_faults_fired("connections.faults", scenario.connections->faults, result.connections->faults,
                         result);
  if (const auto rank = std::ranges::find_if(record.ranks, &RankResult::polled_coarsely);
      rank != record.ranks.end())
    result.notes.push_back(fmt::format(
        "rank {} polled in vain for so long that its further polls were made to last "
        "longer; a loop that counts its polls then takes too much time, and one that gives up after "
        "longer than stall_timeout counts as stalled",
        rank->rank));
  result.notes.insert(result.notes.end(), record.notes.begin(), record.notes.end());
  if (!record.crashes.empty()) result.unmet.emplace_back("a rank ended before its time");
  result.passed = result.unmet.empty();
  if (scenario.trace_file) result.details = details_of(scenario, record);
  return result;
}

} // namespace twinrail::runtime
