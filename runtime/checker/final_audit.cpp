#include "runtime/checker/final_audit.hpp"

#include <fmt/core.h>

#include "reports/units.hpp"
#include "runtime/checker/diagnosis.hpp"

namespace twinrail::runtime {
namespace {

using core::Audit;
using core::RailEvent;
using core::Rank;
using scenarios::Scenario;

class FinalAudit {
public:
  FinalAudit(const Scenario& scenario, const RankResults& ranks, MergedFindings& violations,
             MergedFindings& errors)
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

    // A resend that proved needless may have vanished or still be under way, and nothing has followed to
    // write it off.
    const std::uint64_t most_unfreed = result_of(rank).counters.retransmits;
    for (std::size_t path = 0; path < link.credits.size(); ++path) {
      const Audit::Credits& credits = link.credits[path];
      const core::Sequence first = scenario_.protocol.first_sequence;
      const core::Sequence freed = is_known ? back->credits[path].freed_for_peer : first;
      if (credits.spent - freed <= most_unfreed && credits.spent - credits.returned <= credits.capacity)
        continue;
      violations_.add(fmt::format("{} are not conserved from rank {} to rank {} on rail {}: {} spent, {} "
                                  "freed and {} returned, of {}.",
                                  path == 0 ? "Credits" : "Ring credits", rank, link.peer,
                                  scenario_.rails[link.rail].name, credits.spent - first, freed - first,
                                  credits.returned - first, credits.capacity));
    }
  }

  const Scenario& scenario_;
  const RankResults& ranks_;
  MergedFindings& violations_;
  MergedFindings& errors_;
  /// Pairs of which one gave the other up, and the last rail between them.
  std::map<std::pair<Rank, Rank>, core::RailIndex> severed_;
  std::map<std::pair<Rank, Rank>, std::uint64_t> unmatched_; ///< By sender and receiver.
};

} // namespace

void audit_at_rest(const Scenario& scenario, const RankResults& ranks, MergedFindings& violations,
                   MergedFindings& errors) {
  FinalAudit audit(scenario, ranks, violations, errors);
  for (const RankResult& rank : ranks) {
    if (!rank.died) audit.check(rank);
  }
}

void check_contents(const RankResult& receiver, const RankResults& ranks, MergedFindings& violations) {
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

} // namespace twinrail::runtime
