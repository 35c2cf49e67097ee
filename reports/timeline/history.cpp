#include "reports/timeline/history.hpp"

#include <fmt/core.h>

#include "reports/listing/describe.hpp"

namespace twinrail::reports::timeline {
namespace {

/// By the host that is first in the list: how far each one's times are ahead.
std::map<Rank, Time> leads_of_hosts(const History& history, const std::vector<Rank>& host_of) {
  std::map<std::pair<Rank, Rank>, Time> fastest;
  for (const Flight& flight : history.flights) {
    if (flight.fate != Flight::Fate::arrived || flight.is_get) continue;
    const std::pair hosts(host_of[static_cast<std::size_t>(flight.from)],
                          host_of[static_cast<std::size_t>(flight.to)]);
    Time& least = fastest.try_emplace(hosts, never).first->second;
    least = std::min(least, flight.landed - flight.sent);
  }

  std::map<Rank, Time> leads;
  for (const Rank first : host_of) {
    if (!leads.emplace(first, Time()).second) continue;
    for (std::vector<Rank> reached{first}; !reached.empty();) {
      const Rank near = reached.back();
      reached.pop_back();
      for (auto out = fastest.lower_bound({near, 0}); out != fastest.end() && out->first.first == near;
           ++out) {
        const Rank far = out->first.second;
        const auto back = fastest.find({far, near});
        const Time lead =
            back != fastest.end() ? (out->second - back->second) / 2 : std::min(out->second, Time());
        if (leads.emplace(far, std::clamp(leads[near] + lead, -never / 16, never / 16)).second)
          reached.push_back(far);
      }
    }
  }
  return leads;
}

} // namespace

std::string_view Flight::kind() const {
  if (type != core::FrameType::ack) return listing::frame_names[static_cast<std::size_t>(type)];
  if ((flags & core::flag::ask) != 0) return "ask";
  if ((flags & core::flag::answer) != 0) return "answer";
  return (flags & core::flag::credit) != 0 ? "credit" : (flags & core::flag::ack) != 0 ? "ack" : "report";
}

std::string_view Mark::name() const {
  constexpr auto names =
      std::to_array<std::string_view>({"failover", "rail_restored", "peer_failed", "single_copy_refused",
                                       "timeout", "duplicate", "bad_checksum", "fault"});
  return names[static_cast<std::size_t>(type)];
}

std::string History::describe(const Mark& mark) const {
  if (mark.type == Mark::Type::fault) return setup.faults[mark.subject].description;
  return fmt::format("{} with rank {} on {}", mark.name(), mark.peer, setup.rails[mark.subject].name);
}

void count_within(History& history, Span window) {
  for (Message& message : history.messages) message.is_counted &= window.holds(message.completed);
}

void trim_to(History& history, Span window) {
  const auto misses = [&](Time from, Time until) { return until < window.from || from >= window.until; };
  std::erase_if(history.flights, [&](const Flight& flight) {
    const Time gone = flight.fate == Flight::Fate::lost ? flight.left : flight.landed;
    return misses(flight.sent, !spends_credit(flight.way) ? gone : std::max(gone, flight.credit_back));
  });
  std::erase_if(history.computations,
                [&](const Activity& activity) { return misses(activity.span.from, activity.span.until); });
  std::erase_if(history.marks, [&](const Mark& mark) { return !window.holds(mark.at); });
}

void align_clocks(History& history, const std::vector<RankPlacement>& placement) {
  if (std::ssize(placement) != history.setup.ranks) return;
  std::map<std::string, Rank> hosts;
  std::vector<Rank> host_of;
  host_of.reserve(placement.size());
  for (const RankPlacement& rank : placement)
    host_of.push_back(hosts.emplace(rank.host, hosts.size()).first->second);
  if (hosts.size() < 2) return;

  const std::map<Rank, Time> leads = leads_of_hosts(history, host_of);
  const auto shift = [&](Rank rank, auto&... times) {
    const Time lead = leads.at(host_of[static_cast<std::size_t>(rank)]);
    ((times -= times == never ? Time() : lead), ...);
  };
  for (Message& message : history.messages) {
    shift(message.name.from, message.posted, message.send_ended);
    shift(message.name.to, message.asked_for, message.completed);
  }
  for (Flight& flight : history.flights) {
    shift(flight.from, flight.sent, flight.left, flight.resent, flight.credit_back);
    shift(flight.to, flight.landed);
  }
  for (auto* activities : {&history.receives, &history.computations}) {
    for (Activity& activity : *activities) shift(activity.rank, activity.span.from, activity.span.until);
  }
  for (Mark& mark : history.marks) shift(mark.rank, mark.at);
  history.has_aligned_clocks = true;
}

} // namespace twinrail::reports::timeline
