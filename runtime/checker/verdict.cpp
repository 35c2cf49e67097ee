#include "runtime/checker/verdict.hpp"

#include <fmt/core.h>

#include <map>

#include "reports/units.hpp"
#include "runtime/checker/diagnosis.hpp"

namespace twinrail::runtime {
namespace {

using core::Audit;
using core::RailEvent;
using core::Rank;
using reports::Outcome;
using scenarios::Scenario;

/// The checks that hold only once everything has come to rest.
class FinalAudit {
public:
  FinalAudit(const Scenario& scenario, const std::vector<RankResult>& ranks, Findings& violations,
             Findings& errors)
      : scenario_(scenario), ranks_(ranks), violations_(violations), errors_(errors) {
    for (const RankResult& rank : ranks) {
      for (const Audit::UnmatchedMessage& message : rank.unmatched)
        ++unmatched_[{message.envelope.peer, rank.rank}];
      for (const RailEvent& event : rank.events) {
        if (event.type == RailEvent::Type::peer_failed)
          severed_.emplace(std::minmax(rank.rank, event.peer), event.rail);
      }
    }
  }

  void check(const RankResult& rank) {
    for (const Audit::UnmatchedMessage& message : rank.unmatched) {
      if (is_severed(rank.rank, message.envelope.peer)) continue;
      violations_.add(fmt::format("Rank {} never received the message of {} from {}.", rank.rank,
                                  reports::format_size(message.length), describe(message.envelope)));
    }
    if (rank.leftovers > 0) {
      violations_.add(
          fmt::format("Rank {} leaked {} requests, frames or held messages.", rank.rank, rank.leftovers));
    }
    for (const Traffic& traffic : rank.traffic) {
      if (!result_of(traffic.peer).died) check_exactly_once(rank, traffic);
    }
    for (const Audit::LinkAudit& link : rank.links) {
      if (!is_severed(rank.rank, link.peer)) check_credits(rank.rank, link);
    }
  }

private:
  const RankResult& result_of(Rank rank) const { return ranks_[static_cast<std::size_t>(rank)]; }
  bool is_severed(Rank rank, Rank peer) const {
    return result_of(peer).died || severed_.contains(std::minmax(rank, peer));
  }

  void check_exactly_once(const RankResult& receiver, const Traffic& traffic) {
    const auto& theirs = result_of(traffic.peer).traffic;
    const auto back = std::partition_point(theirs.begin(), theirs.end(),
                                           [&](const Traffic& each) { return each.peer < receiver.rank; });
    const bool is_known = back != theirs.end() && back->peer == receiver.rank;
    compare(traffic.peer, receiver.rank, is_known ? back->sent : Tally(), traffic.received);
    // The peer has no entry from which to notice this.
    if (!is_known) compare(receiver.rank, traffic.peer, traffic.sent, {});
  }

  void compare(Rank sender, Rank receiver, const Tally& sent, const Tally& received) {
    if (sent == received) return;
    // A send that has already completed cannot report that its message was lost with the peer, so it is
    // reported here.
    if (const auto severed = severed_.find(std::minmax(sender, receiver));
        severed != severed_.end() && received.count < sent.count) {
      errors_.add(fmt::format("Rank {} never got {} from rank {}: they lost each other on rail {}.", receiver,
                              reports::count_of(sent.count - received.count, "message"), sender,
                              scenario_.rails[severed->second].name));
      return;
    }
    // Messages that arrived and found no receive have been reported already.
    const std::uint64_t unmatched = unmatched_[{sender, receiver}];
    if (unmatched > 0 && received.count + unmatched == sent.count) return;
    violations_.add(fmt::format("Rank {} sent {} to rank {}, which received {}{}.", sender,
                                reports::count_of(sent.count, "message"), receiver, received.count,
                                sent.count == received.count ? " with other tags or sizes" : ""));
  }

  void check_credits(Rank rank, const Audit::LinkAudit& link) {
    const auto& theirs = result_of(link.peer).links;
    const auto back = std::partition_point(theirs.begin(), theirs.end(), [&](const Audit::LinkAudit& each) {
      return std::pair(each.peer, each.rail) < std::pair(rank, link.rail);
    });
    const bool is_known = back != theirs.end() && back->peer == rank && back->rail == link.rail;
    // Totals start afresh with an epoch, and a rail that is down leaves its ends in different ones.
    if ((is_known ? back->epoch : 0) != link.epoch || result_of(link.peer).holds_buffers) return;

    // A simulation waits for the last frame. In a real network, a resend that proved needless may still be
    // there.
    const bool may_be_under_way = scenario_.backend != scenarios::Backend::sim &&
                                  scenario_.rails[link.rail].kind != scenarios::RailKind::shm &&
                                  result_of(rank).counters.retransmits > 0;
    for (std::size_t path = 0; path < link.credits.size(); ++path) {
      const Audit::Credits& credits = link.credits[path];
      const core::Sequence first = scenario_.protocol.first_sequence;
      const core::Sequence freed = is_known ? back->credits[path].freed_for_peer : first;
      const bool adds_up =
          freed == credits.spent || (may_be_under_way && core::precedes(freed, credits.spent));
      if (adds_up && credits.spent - credits.returned <= credits.capacity) continue;
      violations_.add(fmt::format("{} are not conserved from rank {} to rank {} on rail {}: {} spent, {} "
                                  "freed and {} returned, of {}.",
                                  path == 0 ? "Credits" : "Ring credits", rank, link.peer,
                                  scenario_.rails[link.rail].name, credits.spent - first, freed - first,
                                  credits.returned - first, credits.capacity));
    }
  }

  const Scenario& scenario_;
  const std::vector<RankResult>& ranks_;
  Findings& violations_;
  Findings& errors_;
  /// Pairs of which one gave the other up, and the last rail between them.
  std::map<std::pair<Rank, Rank>, core::RailIndex> severed_;
  std::map<std::pair<Rank, Rank>, std::uint64_t> unmatched_; ///< By sender and receiver.
};

/// Compares each bucket whose messages have all arrived whole. That is sound even in a run that was cut
/// short.
void check_contents(const RankResult& receiver, const std::vector<RankResult>& ranks, Findings& violations) {
  const auto key_of = [](const ContentSums& sums) { return std::pair(sums.peer, sums.bucket); };
  std::optional<Rank> last_blamed;
  for (const ContentSums& own : receiver.contents) {
    const auto& theirs = ranks[static_cast<std::size_t>(own.peer)].contents;
    const auto back = std::ranges::lower_bound(theirs, std::pair(receiver.rank, own.bucket), {}, key_of);
    const bool is_comparable = back != theirs.end() &&
                               key_of(*back) == std::pair(receiver.rank, own.bucket) &&
                               back->sent.count == own.received.count;
    if (is_comparable && back->sent.sum != own.received.sum &&
        std::exchange(last_blamed, own.peer) != own.peer)
      violations.add(
          fmt::format("Messages from rank {} reached rank {} with wrong bytes.", own.peer, receiver.rank));
  }
}

void require_faults_fired(std::string_view key, std::span<const models::Fault> faults,
                          std::span<const reports::FaultUse> uses, std::vector<std::string>& unmet) {
  for (std::size_t fault = 0; fault < faults.size(); ++fault) {
    if (uses[fault].fired > 0 || !faults[fault].must_fire()) continue;
    unmet.push_back(fmt::format(
        R"({}.{} never fired, so it proves nothing; change its trigger, or make it "optional")", key, fault));
  }
}

void add_figures(const Scenario& scenario, const RankResult& rank, reports::Result& result) {
  result.messages.sent += rank.messages.sent;
  result.messages.delivered += rank.messages.delivered;
  result.messages.bytes += rank.messages.bytes;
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
      rail.peak_queue_bytes = std::max(rail.peak_queue_bytes, link.peak_queue_bytes);
    }
  }
  result.digest = fmt::format("{:016x}", digest);
  result.elapsed_ns = reports::nanoseconds(elapsed);
  result.latency_ns = record.latency;
  if (elapsed > core::Time::zero()) {
    result.goodput_bps = static_cast<std::uint64_t>(
        std::min(8 * static_cast<double>(result.messages.bytes) / core::to_seconds(elapsed), 0x1p63));
  }
}

void append(const Findings& findings, std::vector<std::string>& diagnosis) {
  diagnosis.insert(diagnosis.end(), findings.kept.begin(), findings.kept.end());
  if (findings.total > findings.kept.size()) {
    diagnosis.push_back(
        fmt::format("And {} more like these.", reports::format_count(findings.total - findings.kept.size())));
  }
}

reports::Details details_of(const Scenario& scenario, const RunRecord& record) {
  reports::Details details;
  for (const RankResult& rank : record.ranks) {
    for (const FiredFault& here : rank.faults) {
      for (const std::int64_t at_ns : here.at_ns) details.firings.push_back({here.fault, rank.rank, at_ns});
    }
  }
  details.flow_links.resize(record.fabrics.size());
  for (std::size_t rail = 0; rail < record.fabrics.size(); ++rail) {
    if (scenario.rails[rail].link_model == models::LinkModel::flow)
      details.flow_links[rail] = record.fabrics[rail].links;
  }
  return details;
}

} // namespace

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

  Findings violations;
  Findings errors;
  Findings waits;
  for (const std::string& sentence : record.violations) violations.add(sentence);
  for (const std::string& sentence : record.crashes) errors.add(sentence);
  FinalAudit final_audit(scenario, record.ranks, violations, errors);
  for (const RankResult& rank : record.ranks) {
    violations.add(rank.violations);
    errors.add(rank.errors);
    // The protocol survives such frames, which is why they could hide a bug.
    if (rank.counters.invalid_frames > 0 && scenario.protocol.checksum && scenario.protocol.reliability) {
      violations.add(fmt::format("Rank {} refused {} that had arrived intact.", rank.rank,
                                 reports::count_of(rank.counters.invalid_frames, "frame")));
    }
    check_contents(rank, record.ranks, violations);
    if (!rank.died && !record.stall.empty()) waits.add(rank.waits);
    if (!rank.died && !record.cut_short_at) final_audit.check(rank);
  }

  // A real run can overrun its limit and end between two looks at the clock.
  const bool overran = scenario.time_limit && result.elapsed_ns > reports::nanoseconds(*scenario.time_limit);
  const std::string stall =
      record.stall.empty() && overran ? time_limit_sentence(*scenario.time_limit) : record.stall;

  // The gravest finding names the outcome: a survivor that hangs is worse than one that gets an error.
  if (errors.total > 0) result.outcome = Outcome::failed;
  if (!stall.empty()) result.outcome = Outcome::stalled;
  if (violations.total > 0) result.outcome = Outcome::violated;
  append(violations, result.diagnosis);
  if (!stall.empty()) result.diagnosis.push_back(stall);
  append(waits, result.diagnosis);
  append(errors, result.diagnosis);

  result.unmet = scenario.expect.check(result);
  require_faults_fired("faults", scenario.faults, result.faults, result.unmet);
  if (scenario.connections && scenario.backend != scenarios::Backend::sim)
    require_faults_fired("connections.faults", scenario.connections->faults, result.connections->faults,
                         result.unmet);
  if (!record.crashes.empty()) result.unmet.emplace_back("a rank ended before its time");
  result.passed = result.unmet.empty();
  if (scenario.trace_file) result.details = details_of(scenario, record);
  return result;
}

} // namespace twinrail::runtime
