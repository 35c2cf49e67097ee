#include "reports/timeline/slowdown.hpp"

#include <bit>
#include <cmath>

namespace twinrail::reports::timeline {
namespace {

/// Messages whose time on an idle network is close to a straight line in their size.
struct Group {
  LoneMessage smallest;
  std::uint64_t largest = 0;
  std::size_t timed_at = 0; ///< The position of the smallest among the lone messages. The largest follows.
};

class Grouping {
public:
  explicit Grouping(const History& history) : setup_(history.setup) {
    for (const auto& [link, route] : history.routes) {
      routes_[{link.from, link.to}] +=
          core::mix(core::mix(core::mix(link.detail) + static_cast<std::uint64_t>(route.latency.count())) +
                    std::bit_cast<std::uint64_t>(route.bandwidth));
    }
  }

  /// The group's position in `groups`.
  Index add(const Message& message) {
    Index& position = positions_[key_of(message)];
    const LoneMessage lone{message.name.from, message.name.to, message.size, message.is_synchronous};
    if (position == 0) {
      groups.push_back({lone, message.size});
      position = static_cast<Index>(groups.size());
    }
    Group& group = groups[position - 1];
    if (message.size < group.smallest.size) group.smallest = lone;
    group.largest = std::max(group.largest, message.size);
    return position - 1;
  }

  std::vector<Group> groups;

private:
  std::uint64_t key_of(const Message& message) {
    constexpr double groups_in_doubling = 8;
    const auto size_class =
        static_cast<std::uint64_t>(groups_in_doubling * std::log2(1 + static_cast<double>(message.size)));
    // The time jumps at an eager limit.
    const auto limits_passed =
        static_cast<std::uint64_t>(std::ranges::count_if(setup_.rails, [&](const RunSetup::Rail& rail) {
          return message.size > rail.parameters.eager_limit;
        }));
    return routes_[{message.name.from, message.name.to}] +
           (size_class << 8U | limits_passed << 1U | (message.is_synchronous ? 1U : 0U));
  }

  const RunSetup& setup_;
  core::FlatMap<Between, std::uint64_t> routes_;  ///< A hash of all that join two ranks.
  core::FlatMap<std::uint64_t, Index> positions_; ///< From 1.
};

double idle_seconds(const Group& group, std::uint64_t size, const std::vector<Time>& latencies) {
  const double least = core::to_seconds(latencies[group.timed_at]);
  if (size == group.smallest.size) return least;
  return std::lerp(least, core::to_seconds(latencies[group.timed_at + 1]),
                   static_cast<double>(size - group.smallest.size) /
                       static_cast<double>(group.largest - group.smallest.size));
}

} // namespace

Slowdowns slowdowns_of(const History& history, const Breakdown& breakdown, const IdleNetwork& idle_network) {
  Grouping grouping(history);
  std::vector<Index> group_of;
  group_of.reserve(history.messages.size());
  for (const Message& message : history.messages)
    group_of.push_back(message.is_delivered() && message.name.from != message.name.to ? grouping.add(message)
                                                                                      : none);

  std::vector<LoneMessage> lone;
  for (Group& group : grouping.groups) {
    group.timed_at = lone.size();
    lone.push_back(group.smallest);
    if (group.largest > group.smallest.size) lone.emplace_back(group.smallest).size = group.largest;
  }
  Slowdowns slowdowns(history.messages.size());
  const std::vector<Time> latencies = lone.empty() ? std::vector<Time>() : idle_network(lone);
  for (std::size_t index = 0; index < slowdowns.size() && !latencies.empty(); ++index) {
    if (group_of[index] == none) continue;
    const Message& message = history.messages[index];
    const double taken = core::to_seconds(message.latency());
    double idle = idle_seconds(grouping.groups[group_of[index]], message.size, latencies);
    // On an idle network too, it would have waited for the program.
    if (const Time waited = breakdown.shares[index][static_cast<std::size_t>(Cause::match)]; waited > Time())
      idle = std::min(taken, idle + core::to_seconds(waited));
    slowdowns[index] = idle > 0 ? taken / idle : 0;
  }
  return slowdowns;
}

} // namespace twinrail::reports::timeline
