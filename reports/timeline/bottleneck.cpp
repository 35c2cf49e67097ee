#include "reports/timeline/bottleneck.hpp"

#include <fmt/core.h>

#include <set>

namespace twinrail::reports::timeline {
namespace {

/// Seconds by key.
using SecondsByKey = std::map<std::string, double>;

std::string worst_of(const SecondsByKey& suspects) {
  return std::ranges::max_element(suspects, {}, &SecondsByKey::value_type::second)->first;
}

class BottleneckSearch {
public:
  BottleneckSearch(const History& history, const Result& result) : history_(history), result_(result) {
    std::vector<double> seconds(history.setup.rails.size());
    for (const Flight& flight : history.flights) {
      if (!delivers(flight)) continue;
      seconds[flight.rail] += core::to_seconds(flight.landed - flight.sent);
      last_landing_ = std::max(last_landing_, flight.landed);
    }
    slowest_ = static_cast<std::size_t>(std::ranges::max_element(seconds) - seconds.begin());
  }

  /// Setting the common one does nothing for a rail that has its own.
  std::string rail_parameter(std::string_view key, auto member) const {
    const std::string common = fmt::format("protocol.{}", key);
    return rail().parameters.*member == history_.setup.common_parameters.*member ? common
                                                                                 : within_rail(common);
  }

  std::string of_buffers(double total_seconds) const {
    if (2 * seconds_connecting() > total_seconds) return within_rail("connect_time");
    const core::Counters& counters = result_.counters;
    if (counters.congestion_stalls > counters.pool_stalls + counters.window_stalls)
      return "protocol.congestion_control";
    if (counters.pool_stalls + counters.window_stalls == 0)
      return rail_parameter("pipeline_depth", &core::RailParameters::pipeline_depth);
    return counters.pool_stalls > counters.window_stalls ? "protocol.fragment_pool" : "protocol.ack_window";
  }

  /// Delays add to each message by themselves. What they do not explain is waiting for whatever is busiest.
  std::string of_wire(double total_seconds) const {
    const SecondsByKey delayed = delays();
    double explained = 0;
    for (const auto& [key, seconds] : delayed) explained += seconds;
    return worst_of(2 * explained >= total_seconds ? delayed : occupations());
  }

  std::string of_recovery() const {
    const core::Counters& counters = result_.counters;
    for (const RailUse& use : result_.rails) {
      if (use.packets_lost > counters.retransmits) return fmt::format("rails.{}.loss", use.name);
      // A trimmed frame is resent without any timeout.
      if (use.trims > counters.ack_timeouts) return "protocol.congestion_control";
    }
    const std::uint64_t timeouts_of_a_failover = history_.setup.parameters.max_retries + 1;
    return counters.failovers > 0 && counters.ack_timeouts <= 2 * counters.failovers * timeouts_of_a_failover
               ? "protocol.max_retries"
               : rail_parameter("ack_timeout", &core::RailParameters::ack_timeout);
  }

  /// Goes by the link at which packets piled up the most.
  std::string of_queues() const {
    const std::vector<LinkUse> no_links;
    const std::vector<LinkUse>& links =
        slowest_ < result_.rails.size() ? result_.rails[slowest_].links : no_links;
    const auto worst = std::ranges::max_element(links, {}, [](const LinkUse& link) {
      const bool is_from_adapter = link.from.starts_with("node") && link.to.starts_with("switch");
      return std::tuple(!is_from_adapter, link.drops + link.trims, link.peak_queue_bytes);
    });
    if (worst == links.end()) return "protocol.congestion_control";
    for (const Mark& mark : history_.marks) {
      if (worst->slowed_by > 1 && mark.type == Mark::Type::fault &&
          history_.setup.faults[mark.subject].slows_links_by == worst->slowed_by)
        return fmt::format("faults.{}", mark.subject);
    }
    // No route avoids a receiver's own link.
    if (!worst->to.starts_with("switch")) return "protocol.congestion_control";
    return within_rail(rail().spreads_packets ? "topology" : "routing");
  }

private:
  const RunSetup::Rail& rail() const { return history_.setup.rails[slowest_]; }
  std::string within_rail(std::string_view key) const { return fmt::format("rails.{}.{}", rail().name, key); }

  bool delivers(const Flight& flight) const {
    return flight.fate == Flight::Fate::arrived && flight.message != none &&
           history_.messages[flight.message].is_delivered();
  }

  /// Of all messages that were posted before their ranks had connected.
  double seconds_connecting() const {
    std::map<std::pair<Rank, Rank>, Time> connected_at;
    std::map<Index, Time> waits;
    for (const Flight& flight : history_.flights) {
      if (flight.rail != slowest_ || flight.message == none) continue;
      const Time at =
          connected_at.try_emplace(std::minmax(flight.from, flight.to), flight.sent).first->second;
      if (const Time wait = at - history_.messages[flight.message].posted; wait > Time() && delivers(flight))
        waits[flight.message] = std::min(wait, rail().connect_time);
    }
    double seconds = 0;
    for (const auto& [message, wait] : waits) seconds += core::to_seconds(wait);
    return seconds;
  }

  SecondsByKey delays() const {
    SecondsByKey suspects;
    double& latency = suspects[within_rail(rail().key_of_latency)];
    std::vector<bool> has_fragments(history_.messages.size());
    for (const Flight& flight : history_.flights) {
      if (flight.rail != slowest_ || !delivers(flight)) continue;
      // Fragments travel together.
      if (flight.type == core::FrameType::fragment) {
        if (has_fragments[flight.message]) continue;
        has_fragments[flight.message] = true;
      }
      latency += core::to_seconds(flight.latency) * (flight.is_get ? 3 : 1);
    }
    for (std::size_t i = 0; i < std::min(history_.setup.faults.size(), result_.faults.size()); ++i)
      suspects[fmt::format("faults.{}", i)] =
          core::to_seconds(history_.setup.faults[i].delays_by) * static_cast<double>(result_.faults[i].fired);
    return suspects;
  }

  /// For the average sender.
  SecondsByKey occupations() const {
    const std::vector<RunSetup::Cost>& costs = rail().costs;
    std::vector<double> seconds(costs.size());
    std::set<Rank> senders;
    std::set<Index> exposed;
    for (const Flight& flight : history_.flights) {
      if (flight.rail != slowest_ || !delivers(flight)) continue;
      senders.insert(flight.from);
      const bool is_direct = flight.is_get || flight.way == trace::Way::put;
      const bool is_first_direct = is_direct && exposed.insert(flight.message).second;
      for (std::size_t i = 0; i < costs.size(); ++i) {
        if (costs[i].per == RunSetup::Cost::Per::frame) {
          seconds[i] += core::to_seconds(costs[i].of_frame(flight.size, is_direct));
        } else if (is_first_direct) {
          seconds[i] += core::to_seconds(costs[i].of_frame(history_.messages[flight.message].size, true));
        }
      }
    }
    SecondsByKey suspects;
    for (std::size_t i = 0; i < costs.size(); ++i)
      suspects[within_rail(costs[i].key)] =
          seconds[i] / static_cast<double>(std::max<std::size_t>(senders.size(), 1));
    for (const Mark& mark : history_.marks) {
      if (mark.type != Mark::Type::fault) continue;
      suspects.emplace(
          fmt::format("faults.{}", mark.subject),
          core::to_seconds(std::min(history_.setup.faults[mark.subject].holds_for, last_landing_ - mark.at)));
    }
    return suspects;
  }

  const History& history_;
  const Result& result_;
  std::size_t slowest_ = 0; ///< The rail on which frames spent the most time.
  Time last_landing_{};
};

} // namespace

std::string bottleneck_of(Cause cause, double total_ns, const History& history, const Result& result) {
  const BottleneckSearch inquiry(history, result);
  switch (cause) {
  case Cause::match: return "workload";
  case Cause::credits:
    return inquiry.rail_parameter("receive_credits", &core::RailParameters::receive_credits);
  case Cause::buffer: return inquiry.of_buffers(1e-9 * total_ns);
  case Cause::wire: return history.setup.is_simulated ? inquiry.of_wire(1e-9 * total_ns) : "";
  case Cause::queueing:
  case Cause::pause: return inquiry.of_queues();
  case Cause::recovery: break;
  }
  return inquiry.of_recovery();
}

} // namespace twinrail::reports::timeline
