#include "core/policies/retransmit_timer.hpp"

#include "core/wire.hpp"

namespace twinrail::core {
namespace {

using namespace std::chrono_literals;

/// The time for a probe and its answer. On a slow rail, even their headers take long.
Time bare_round_trip(const Route& route) {
  constexpr Time shortest = 1us; // It keeps the timers moving on a route with no latency at all.
  constexpr std::size_t headers = 2 * (sizeof(Prefix) + offsetof(AckBody, masks));
  return 2 * route.latency + route.jitter + std::max(shortest, transfer_time(headers, route.bandwidth));
}

Time least_round_trip(const LinkFacts& link) {
  return bare_round_trip(link.route) + 2 * link.parameters.ack_delay;
}

class DefaultTimer final : public RetransmitTimer {
public:
  void on_round_trip(RoundTripEstimate& estimate, const LinkFacts& link, Time sample,
                     bool timed_out) const override {
    // After a timeout the route may be longer than the rail declared. The sample is capped, because otherwise
    // each back-off would lengthen the next timeout.
    constexpr int most_underestimated = 32;
    estimate.add(timed_out ? std::min({sample, 2 * round_trip(estimate, link),
                                       most_underestimated * least_round_trip(link)})
                           : sample);
  }

  Time round_trip(const RoundTripEstimate& estimate, const LinkFacts& link) const override {
    return estimate.measured() ? std::max(least_round_trip(link), estimate.upper_bound())
                               : 2 * least_round_trip(link);
  }

  Time ack_timeout(const RoundTripEstimate& estimate, const LinkFacts& link) const override {
    if (link.parameters.ack_timeout) return *link.parameters.ack_timeout;
    // As TCP's tail loss probe. A small window often loses its last frame, and would lie idle for the ack
    // delay.
    const bool is_prompt = link.expects_prompt_ack && estimate.measured();
    const Time wait = is_prompt ? std::max(bare_round_trip(link.route), estimate.upper_bound())
                                : round_trip(estimate, link);
    return wait + transfer_time(link.bytes_in_flight, link.route.bandwidth);
  }

  Time watchdog_timeout(const RoundTripEstimate& estimate, const LinkFacts& link) const override {
    if (link.parameters.watchdog_timeout) return *link.parameters.watchdog_timeout;
    // Other senders may share the route, so allow several times what these bytes need alone.
    constexpr int sharing = 4;
    return sharing * round_trip(estimate, link) +
           transfer_time(sharing * link.bytes_in_flight, link.route.bandwidth);
  }

  Time failover_timeout(const RoundTripEstimate& estimate, const LinkFacts& link) const override {
    if (link.parameters.failover_timeout) return *link.parameters.failover_timeout;
    // In a large incast, a healthy lossy link can deliver nothing for 10 ms.
    constexpr Time longest_congestion = 50ms;
    constexpr int round_trips = 32;
    return link.route.is_lossy ? std::max(longest_congestion, round_trips * round_trip(estimate, link))
                               : 2 * bare_round_trip(link.route);
  }
};

} // namespace

std::unique_ptr<RetransmitTimer> make_default_retransmit_timer() { return std::make_unique<DefaultTimer>(); }

} // namespace twinrail::core
