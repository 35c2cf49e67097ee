#include "runtime/checker/wait_graph.hpp"

#include <fmt/format.h>

#include "reports/units.hpp"

namespace twinrail::runtime {
namespace {

using core::Rank;

/// An edge leads from each live rank to every rank that one of its requests names.
class WaitGraph {
public:
  explicit WaitGraph(const RankResults& ranks)
      : ranks_(ranks), waiters_(ranks.size()), is_listed_(ranks.size()) {
    for (const RankResult& rank : ranks) {
      for (const Rank peer : named_by(rank.rank)) waiters_[index(peer)].push_back(rank.rank);
    }
  }

  StallCause find_cause() {
    StallCause cause{.may_follow_from_death = true};
    std::vector<Rank> culprits = find_cycle();
    if (!culprits.empty()) {
      cause = {describe_cycle(culprits), false};
    } else if (const auto end = find_end_of_chain()) {
      culprits = {*end};
    }
    list_waiters_on(culprits);
    if (cause.sentence.empty() && !culprits.empty())
      cause.sentence = describe_chain(culprits.front(), order_.size() - 1);

    for (const RankResult& rank : ranks_) {
      if (is_unexplained(rank.rank)) cause.may_follow_from_death = false;
      if (!is_listed_[index(rank.rank)]) order_.push_back(rank.rank);
    }
    std::erase_if(order_, [&](Rank rank) { return at(rank).died; });
    cause.order = std::move(order_);
    return cause;
  }

private:
  static std::size_t index(Rank rank) { return static_cast<std::size_t>(rank); }
  const RankResult& at(Rank rank) const { return ranks_[index(rank)]; }

  std::span<const Rank> named_by(Rank rank) const {
    const std::span<const Rank> peers = at(rank).awaited;
    return at(rank).died ? peers.first(0) : peers.subspan(waits_for_any(rank) ? 1 : 0);
  }
  bool waits_for_any(Rank rank) const {
    return !at(rank).awaited.empty() && at(rank).awaited.front() == core::any_source;
  }
  bool is_end_of_chain(Rank rank) const { return named_by(rank).empty() && !waiters_[index(rank)].empty(); }

  /// The link that makes the rank wait for the protocol, and not for another rank's program.
  const core::Audit::LinkAudit* blocked_link(Rank rank) const {
    const auto& links = at(rank).links;
    const auto found = std::ranges::find_if(
        links, [](const auto& link) { return link.starved || link.awaits_ack || link.awaits_rail; });
    return found != links.end() && !at(rank).died ? &*found : nullptr;
  }

  /// A named wait for a dead rank should have ended with an error, and a rank that finished without one owes
  /// its waiters nothing.
  bool is_unexplained(Rank rank) const {
    return blocked_link(rank) != nullptr ||
           (is_end_of_chain(rank) && (at(rank).died || (!waits_for_any(rank) && at(rank).errors.total == 0)));
  }

  std::optional<Rank> find_end_of_chain() const {
    std::optional<Rank> first;
    for (const RankResult& rank : ranks_) {
      if (!is_end_of_chain(rank.rank)) continue;
      if (is_unexplained(rank.rank)) return rank.rank;
      if (!first) first = rank.rank;
    }
    return first;
  }

  /// Empty if there is none.
  std::vector<Rank> find_cycle() const {
    // Take away the ranks whose waits all lead to ends of chains. Each rank that is left waits for another
    // that is left.
    std::vector<std::size_t> open_waits;
    std::vector<Rank> removable;
    for (const RankResult& rank : ranks_) {
      if (open_waits.emplace_back(named_by(rank.rank).size()) == 0) removable.push_back(rank.rank);
    }
    for (std::size_t next = 0; next < removable.size(); ++next) {
      for (const Rank waiter : waiters_[index(removable[next])]) {
        if (--open_waits[index(waiter)] == 0) removable.push_back(waiter);
      }
    }
    if (removable.size() == ranks_.size()) return {};

    const auto is_left = [&](Rank rank) { return open_waits[index(rank)] > 0; };
    std::vector<Rank> path;
    std::vector<bool> is_on_path(ranks_.size());
    Rank rank = std::ranges::find_if(ranks_, is_left, &RankResult::rank)->rank;
    for (; !is_on_path[index(rank)]; rank = *std::ranges::find_if(named_by(rank), is_left)) {
      is_on_path[index(rank)] = true;
      path.push_back(rank);
    }
    return {std::ranges::find(path, rank), path.end()};
  }

  void list_waiters_on(const std::vector<Rank>& culprits) {
    const auto list = [&](Rank rank) {
      if (!is_listed_[index(rank)]) order_.push_back(rank);
      is_listed_[index(rank)] = true;
    };
    std::ranges::for_each(culprits, list);
    // NOLINTNEXTLINE(modernize-loop-convert): the loop adds to it.
    for (std::size_t next = 0; next < order_.size(); ++next)
      std::ranges::for_each(waiters_[index(order_[next])], list);
  }

  /// Empty unless one of the ranks waits for the protocol. That is then the cause, and the waits of the
  /// programs follow from it.
  std::string describe_blocked_link(std::span<const Rank> candidates) const {
    for (const Rank rank : candidates) {
      if (const auto* link = blocked_link(rank))
        return fmt::format("The frames of rank {} do not get through to rank {}.", rank, link->peer);
    }
    return "";
  }

  std::string describe_cycle(const std::vector<Rank>& cycle) const {
    constexpr std::size_t most_named = 8;
    if (std::string blocked = describe_blocked_link(cycle); !blocked.empty()) return blocked;
    if (cycle.size() == 1) return fmt::format("Rank {} waits for itself.", cycle.front());
    return fmt::format("{} wait for each other in a cycle: {}{} → {}.",
                       reports::count_of(cycle.size(), "rank"),
                       fmt::join(std::span(cycle).first(std::min(cycle.size(), most_named)), " → "),
                       cycle.size() > most_named ? " → …" : "", cycle.front());
  }

  std::string describe_chain(Rank end, std::size_t behind) const {
    const Rank nearest = waiters_[index(end)].front();
    if (std::string blocked = describe_blocked_link(std::array{end, nearest}); !blocked.empty())
      return blocked;
    const std::string_view state = at(end).died               ? "has died"
                                   : waits_for_any(end)       ? "waits for any rank"
                                   : at(end).errors.total > 0 ? "has ended with an error"
                                                              : "has no request open";
    return fmt::format("Rank {} {}, and rank {} waits for it{}.", end, state, nearest,
                       behind > 1 ? fmt::format("; it holds up {} in all", reports::count_of(behind, "rank"))
                                  : "");
  }

  const RankResults& ranks_;
  std::vector<std::vector<Rank>> waiters_; ///< By the rank that they wait for.
  std::vector<bool> is_listed_;
  std::vector<Rank> order_;
};

} // namespace

StallCause find_stall_cause(const RankResults& ranks) { return WaitGraph(ranks).find_cause(); }

} // namespace twinrail::runtime
