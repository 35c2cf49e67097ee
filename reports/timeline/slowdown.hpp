#pragma once

// How much longer each message took than it would have on an idle network.

#include "reports/timeline/breakdown.hpp"

namespace twinrail::reports::timeline {

/// A message to be timed by itself.
struct LoneMessage {
  Rank from = 0;
  Rank to = 0;
  std::uint64_t size = 0;
  bool is_synchronous = false;
};

/// Returns the latency of each, or nothing if they cannot be timed.
using IdleNetwork = std::function<std::vector<Time>(const std::vector<LoneMessage>&)>;

/// By message. It is zero where it is unknown, such as for a message that was not delivered.
using Slowdowns = std::vector<double>;

/// Of messages that have equal routes and nearly equal sizes, only the smallest and the largest are timed.
Slowdowns slowdowns_of(const History& history, const Breakdown& breakdown, const IdleNetwork& idle_network);

} // namespace twinrail::reports::timeline
