#include "reports/summary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <span>
#include <utility>

#include "reports/units.hpp"

namespace twinrail::reports {
namespace {

std::string format_ns(std::int64_t nanoseconds) {
  return format_nanoseconds(static_cast<double>(nanoseconds));
}

/// The commonest counters of waiting or of trouble.
std::string notable_counters(const Result& result) {
  const core::Counters& counters = result.counters;
  const std::initializer_list<std::pair<std::uint64_t, std::string_view>> candidates{
      {counters.ring_writes, "ring write"},
      {counters.credit_stalls, "credit stall"},
      {counters.pool_stalls, "pool stall"},
      {counters.window_stalls, "window stall"},
      {counters.congestion_stalls, "congestion stall"},
      {counters.ack_timeouts, "ack timeout"},
      {counters.duplicates, "duplicate"},
      {counters.checksum_errors, "checksum error"},
      {counters.failovers, "failover"}};
  std::string text = count_of(counters.retransmits, "retransmit");
  for (const auto& [count, noun] : candidates) {
    if (count > 0) text += ", " + count_of(count, noun);
  }
  return text;
}

std::string fault_counts(const Result& result) {
  constexpr std::size_t most_shown = 16;
  std::vector<std::string> counts;
  for (const FaultUse& fault : std::span(result.faults).first(std::min(most_shown, result.faults.size())))
    counts.push_back(format_count(fault.fired) + "×");
  return fmt::format("fired {}{}", fmt::join(counts, ", "),
                     counts.size() < result.faults.size() ? ", …" : "");
}

/// Such as "12 packets dropped on 2 links", for each thing that switches did.
std::string switch_actions(const RailUse& rail) {
  const auto on_links = [&](std::uint64_t LinkUse::*member) {
    return count_of(static_cast<std::uint64_t>(std::ranges::count_if(
                        rail.links, [&](const LinkUse& link) { return link.*member > 0; })),
                    "link");
  };
  std::string text = rail.drops > 0 ? fmt::format("{} dropped on {}", count_of(rail.drops, "packet"),
                                                  on_links(&LinkUse::drops))
                                    : "no packet dropped";
  if (rail.trims > 0)
    text += fmt::format(", {} trimmed on {}", format_count(rail.trims), on_links(&LinkUse::trims));
  if (rail.marks > 0)
    text += fmt::format(", {} marked on {}", format_count(rail.marks), on_links(&LinkUse::marks));
  if (rail.pauses > 0)
    text += fmt::format(", {} of {}", count_of(rail.pauses, "pause"), on_links(&LinkUse::pauses));
  return text;
}

/// The link that lost the most, or else had the longest queue, or else was the busiest.
std::string tightest_link(const RailUse& rail, const Result& result) {
  const LinkUse& link = *std::ranges::max_element(rail.links, {}, [](const LinkUse& each) {
    return std::tuple(each.drops + each.trims, each.peak_queue_bytes, each.busy_ns);
  });
  // A run that did not complete has no length to take a share of.
  const double share = static_cast<double>(link.busy_ns) /
                       static_cast<double>(std::max({link.busy_ns, result.elapsed_ns, std::int64_t{1}}));
  return fmt::format("the tightest link is {}: {}, queue up to {}", link.label(),
                     result.outcome == Outcome::completed ? fmt::format("{:.0f}% busy", 100 * share)
                                                          : "busy for " + format_ns(link.busy_ns),
                     format_size(link.peak_queue_bytes));
}

std::string describe(const JobUse& job) {
  std::string text = fmt::format("{}: {}, {} of {} delivered", job.name, format_ns(job.elapsed_ns),
                                 format_count(job.messages.delivered), format_count(job.messages.sent));
  if (job.latency_ns && job.messages.delivered > 0)
    text += fmt::format(", p50 {}, p99 {}", format_ns(job.latency_ns->p50), format_ns(job.latency_ns->p99));
  return text;
}

std::string describe(const std::vector<RankPlacement>& placement) {
  std::set<std::string> hosts;
  for (const RankPlacement& rank : placement) hosts.insert(rank.host);
  const RankPlacement& first = placement.front();
  // A rank that died has not said where it was.
  if (first.cores.empty()) return count_of(hosts.size(), "host");
  return fmt::format("{}; rank 0 on {}, CPU {}{}{}", count_of(hosts.size(), "host"), first.host,
                     fmt::join(first.cores, "+"), first.devices.empty() ? "" : ", ",
                     fmt::join(first.devices, ", "));
}

std::string describe(const std::vector<Value>& answers) {
  if (answers.size() > 1 && std::ranges::count(answers, answers.front()) == std::ssize(answers))
    return to_json(answers.front()) + " from every rank";
  constexpr std::size_t most_shown = 4;
  std::vector<std::string> shown;
  for (const Value& answer : std::span(answers).first(std::min(most_shown, answers.size())))
    shown.push_back(to_json(answer));
  return fmt::format("{}{}", fmt::join(shown, ", "), shown.size() < answers.size() ? ", …" : "");
}

} // namespace

std::string row_of(std::string_view label, std::string_view value) {
  return fmt::format("  {:<10} {}\n", label, value);
}

std::string wrapped_rows(std::string_view label, std::string_view text, std::size_t indent) {
  constexpr std::size_t width = 120 - 13;
  std::string rows;
  for (std::size_t taken = 0; !text.empty(); taken = indent) {
    const std::size_t space = text.size() > width - taken ? text.rfind(' ', width - taken) : text.size();
    const std::size_t end = space == std::string_view::npos || space == 0 ? text.find(' ', 1) : space;
    rows += row_of(rows.empty() ? label : "", std::string(taken, ' ').append(text.substr(0, end)));
    text.remove_prefix(end < text.size() ? end + 1 : text.size());
  }
  return rows;
}

std::string summarize(const Checkup& checkup) {
  std::string text = fmt::format("{}: {}\n", checkup.backend, checkup.works ? "works" : "unavailable");
  if (!checkup.works) text += row_of("because", checkup.problem);
  for (const std::string& device : checkup.devices) text += row_of("device", device);
  for (const std::string& warning : checkup.warnings) text += row_of("warning", warning);
  return text;
}

std::string summarize(const Result& result, std::string_view time_spent) {
  std::string text =
      fmt::format("{}: {} on {}, {}, seed {}\n", result.scenario, name_of(result.outcome), result.backend,
                  count_of(static_cast<std::uint64_t>(result.ranks), "rank"), result.seed);
  const auto row = [&](std::string_view label, std::string_view value) { text += row_of(label, value); };

  const Messages& messages = result.messages;
  row("time", format_ns(result.elapsed_ns) + (result.backend == "sim" ? " simulated" : " on the wall clock"));
  row("messages", fmt::format("{} of {} delivered, {} at {}", format_count(messages.delivered),
                              format_count(messages.sent), format_size(messages.bytes),
                              format_rate(static_cast<double>(result.goodput_bps))));
  if (const auto& latency = result.latency_ns; latency && messages.delivered > 0) {
    row("latency", fmt::format("p50 {}, p99 {}, max {}", format_ns(latency->p50), format_ns(latency->p99),
                               format_ns(latency->max)));
  }
  constexpr std::size_t most_jobs = 16;
  for (const JobUse& job : std::span(result.jobs).first(std::min(most_jobs, result.jobs.size())))
    row("job", describe(job));
  if (result.jobs.size() > most_jobs) row("", fmt::format("and {} more", result.jobs.size() - most_jobs));
  if (!time_spent.empty()) row("time spent", time_spent);
  for (const RailUse& rail : result.rails) {
    row("rail",
        fmt::format("{} ({}): {} in {}{}", rail.name, rail.kind, format_size(rail.payload_bytes),
                    count_of(rail.frames, "frame"),
                    rail.packets_lost > 0 ? ", " + count_of(rail.packets_lost, "packet") + " lost" : ""));
    if (rail.links.empty()) continue;
    row("", switch_actions(rail));
    row("", tightest_link(rail, result));
  }
  if (!result.placement.empty()) row("placement", describe(result.placement));
  row("protocol", notable_counters(result));
  if (!result.faults.empty()) row("faults", fault_counts(result));
  for (const std::string& note : result.notes) row("note", note);
  row("digest", result.digest);
  if (std::ranges::any_of(result.answers, &Value::has_value)) row("answers", describe(result.answers));
  for (const std::string& sentence : result.diagnosis) row("diagnosis", sentence);
  for (const std::string& sentence : result.unmet) row("unmet", sentence);
  return text + (result.passed ? "  passed\n" : "  FAILED\n");
}

} // namespace twinrail::reports
