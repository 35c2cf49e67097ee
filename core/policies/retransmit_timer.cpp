#include "core/policies/retransmit_timer.hpp"

namespace twinrail::core {
namespace {

Time least_round_trip(const LinkFacts& link) {
  return bare_round_trip(link.route) + 2 * link.parameters.ack_delay;
}

} // namespace

Time RetransmitTimer::ack_timeout(const LinkFacts& link) {
  // As TCP's tail loss probe. A small window often loses its last frame, and would lie idle for the ack
  // delay.
  const bool is_prompt = link.expects_prompt_ack && link.round_trip.measured();
  const Time wait = is_prompt ? std::max(bare_round_trip(link.route), link.round_trip.upper_bound())
                              : expected_round_trip(link);
  return wait + transfer_time(link.bytes_in_flight, link.route.bandwidth);
}

Time expected_round_trip(const LinkFacts& link) {
  return link.round_trip.measured() ? std::max(least_round_trip(link), link.round_trip.upper_bound())
                                    : 2 * least_round_trip(link);
}

/// After a timeout the route may be longer than the rail declared. The sample is capped, because otherwise
/// each back-off would lengthen the next timeout.
Time longest_sample_after_timeout(const LinkFacts& link) {
  constexpr int most_underestimated = 32;
  return std::min(2 * expected_round_trip(link), most_underestimated * least_round_trip(link));
}

Time watchdog_timeout(const LinkFacts& link) {
  if (link.parameters.watchdog_timeout) return *link.parameters.watchdog_timeout;
  // Other senders may share the route, so allow several times what these bytes need alone.
  constexpr int sharing = 4;
  return sharing * expected_round_trip(link) +
         transfer_time(sharing * link.bytes_in_flight, link.route.bandwidth);
}

Time failover_timeout(const LinkFacts& link) {
  if (link.parameters.failover_timeout) return *link.parameters.failover_timeout;
  // In a large incast, a healthy lossy link can deliver nothing for 10 ms.
  constexpr Time longest_congestion = std::chrono::milliseconds(50);
  constexpr int round_trips = 32;
  return link.route.is_lossy ? std::max(longest_congestion, round_trips * expected_round_trip(link))
                             : 2 * bare_round_trip(link.route);
}

} // namespace twinrail::core
