// The charts over time.

#include "reports/timeline/charts.hpp"
#include "reports/timeline/gauges.hpp"
#include "reports/timeline/throughput.hpp"

namespace twinrail::reports::timeline {
namespace {

constexpr std::size_t most_marks = 400;

Json peaks_by_gauge(const History& history, const Steps& steps) {
  Json gauges;
  for (std::size_t gauge = 0; gauge < gauge_names.size(); ++gauge) {
    std::vector<std::uint32_t> peaks(Steps::count);
    for (const Level& level : levels_of(static_cast<Gauge>(gauge), history, Owner::link_or_rank)) {
      if (level.span.until <= steps.from || level.span.from >= steps.whole().until) continue;
      for (std::size_t step = steps.holding(level.span.from),
                       last = steps.holding(level.span.until - Time(1));
           step <= last; ++step)
        peaks[step] = std::max(peaks[step], level.count);
    }
    gauges[std::string(gauge_names[gauge])] = peaks;
  }
  return gauges;
}

Json losses_by_step(const History& history, const Steps& steps) {
  std::vector<std::uint32_t> losses(Steps::count);
  for (const Flight& flight : history.flights)
    losses[steps.holding(flight.sent)] += flight.has_failed() && steps.whole().holds(flight.sent) ? 1 : 0;
  return losses;
}

/// Faults and changes of rails. Those of one kind in one step are one.
Json events_of(const History& history, const Steps& steps) {
  Json events = Json::array();
  std::map<std::tuple<Mark::Type, std::size_t, std::size_t>, std::size_t> known;
  for (const Mark& mark : history.marks) {
    if ((mark.type >= Mark::Type::timeout && mark.type != Mark::Type::fault) || !steps.whole().holds(mark.at))
      continue;
    const auto [entry, is_new] =
        known.try_emplace({mark.type, mark.subject, steps.holding(mark.at)}, events.size());
    if (is_new)
      events.push_back({{"type", mark.name()},
                        {"at", in_nanoseconds(mark.at)},
                        {"rank", rank_or_null(history, mark)},
                        {"text", history.describe(mark)},
                        {"count", 0}});
    Json& count = events[entry->second]["count"];
    count = count.get<std::uint64_t>() + 1;
  }
  // Frequent faults give way to what they cause.
  for (std::size_t i = events.size(); i-- > 0 && events.size() > most_marks;) {
    if (events[i]["type"] == "fault") events.erase(i);
  }
  return events;
}

} // namespace

Json charts_over_time(const History& history, Span span) {
  const Steps steps(span);
  Json rails = Json::array();
  Json bytes = Json::array();
  for (const RunSetup::Rail& rail : history.setup.rails) {
    bytes.push_back(bytes_by_step(history, rails.size(), steps));
    rails.push_back({{"name", rail.name},
                     {"credits", rail.parameters.receive_credits},
                     {"ring_credits", rail.parameters.ring_slots}});
  }
  return {{"from", in_nanoseconds(steps.from)},
          {"step", in_nanoseconds(steps.width)},
          {"rails", rails},
          {"bytes", bytes},
          {"losses", losses_by_step(history, steps)},
          {"events", events_of(history, steps)},
          {"gauges", peaks_by_gauge(history, steps)}};
}

} // namespace twinrail::reports::timeline
