#include "reports/timeline/charts.hpp"

#include <fmt/core.h>

#include <cmath>

#include "core/containers/flat_map.hpp"
#include "reports/timeline/gauges.hpp"

namespace twinrail::reports::timeline {
namespace {

constexpr std::size_t most_steps = 400;
constexpr Rank most_matrix_rows = 64;
constexpr std::size_t most_links = 12;
constexpr std::size_t most_marks = 400;

/// Equal parts of a span.
struct Steps {
  explicit Steps(Span span)
      : from(span.from),
        width(std::max((span.until - span.from + Time(most_steps - 1)) / Time::rep{most_steps}, Time(1))) {}

  /// A time outside the span is in the nearest.
  std::size_t holding(Time time) const {
    return static_cast<std::size_t>((std::clamp(time, from, start_of(most_steps) - Time(1)) - from) / width);
  }
  Time start_of(std::size_t step) const { return from + width * static_cast<Time::rep>(step); }
  Span whole() const { return {from, start_of(most_steps)}; }

  Time from;
  Time width;
};

/// A frame's bytes are spread over the time since the one before it on its link arrived.
Json bytes_by_rail(const History& history, const Steps& steps) {
  std::vector bytes(history.setup.rails.size(), std::vector<double>(most_steps));
  core::FlatMap<Between, Time> last_landing;
  for (const Flight& flight : history.flights) {
    if (flight.size == 0 || flight.fate != Flight::Fate::arrived) continue;
    Time& last = last_landing[{flight.from, flight.to, flight.rail}];
    const Time began = std::min(std::max(flight.sent + flight.latency, last <= flight.landed ? last : Time()),
                                flight.landed);
    last = std::max(last, flight.landed);

    if (began == flight.landed) {
      bytes[flight.rail][steps.holding(began)] += steps.whole().holds(began) ? flight.size : 0;
      continue;
    }
    for (std::size_t step = steps.holding(began); step <= steps.holding(flight.landed); ++step) {
      const Time overlap =
          std::min(flight.landed, steps.start_of(step + 1)) - std::max(began, steps.start_of(step));
      bytes[flight.rail][step] +=
          flight.size * core::to_seconds(std::max(overlap, Time())) / core::to_seconds(flight.landed - began);
    }
  }
  return bytes;
}

Json peaks_by_gauge(const History& history, const Steps& steps) {
  Json gauges;
  for (std::size_t gauge = 0; gauge < gauge_names.size(); ++gauge) {
    std::vector<std::uint32_t> peaks(most_steps);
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
  std::vector<std::uint32_t> losses(most_steps);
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
                        {"rank", mark.rank},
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

/// Pairs of a latency, and the share of messages that took no longer.
Json distribution_of(const History& history) {
  std::vector<Time> latencies;
  for (const Message& message : history.messages) {
    if (message.is_delivered()) latencies.push_back(message.latency());
  }
  std::ranges::sort(latencies);
  Json points = Json::array();
  const std::size_t count = latencies.size();
  // The steps get finer towards the tail, and land on every hundredth on the way.
  for (std::size_t done = 1; done <= count;) {
    points.push_back(
        {in_nanoseconds(latencies[done - 1]), static_cast<double>(done) / static_cast<double>(count)});
    const std::size_t next_hundredth = ((done * 100 / count + 1) * count + 99) / 100;
    done = std::max(done + 1, std::min(next_hundredth, done + (count - done) / 8));
  }
  return points;
}

Json matrix_of(const History& history) {
  const Rank group = (history.setup.ranks + most_matrix_rows - 1) / most_matrix_rows;
  std::map<std::pair<Rank, Rank>, std::pair<std::uint64_t, std::uint64_t>> traffic;
  for (const Message& message : history.messages) {
    if (!message.is_delivered()) continue;
    auto& [bytes, messages] = traffic[{message.name.from / group, message.name.to / group}];
    bytes += message.size;
    ++messages;
  }
  Json cells = Json::array();
  for (const auto& [cell, sums] : traffic)
    cells.push_back({cell.first, cell.second, sums.first, sums.second});
  return {{"ranks_in_a_row", group}, {"cells", cells}};
}

/// A simulation's links; and for a rail that has none, the pairs of ranks.
Json busiest_links(const History& history, const Result& result, Span span) {
  std::vector<std::pair<std::size_t, LinkUse>> links;
  std::vector<bool> has_links(history.setup.rails.size());
  for (std::size_t rail = 0; rail < std::min(has_links.size(), result.rails.size()); ++rail) {
    const bool is_flow =
        result.rails[rail].links.empty() && result.details && rail < result.details->flow_links.size();
    for (const LinkUse& link : is_flow ? result.details->flow_links[rail] : result.rails[rail].links) {
      links.emplace_back(rail, link);
      has_links[rail] = true;
    }
  }
  std::map<Between, std::uint64_t> pairs;
  for (const Flight& flight : history.flights) {
    if (!has_links[flight.rail] && flight.size > 0 && span.holds(flight.sent))
      pairs[{flight.from, flight.to, flight.rail}] += flight.size;
  }
  for (const auto& [pair, bytes] : pairs)
    links.emplace_back(pair.detail, LinkUse{fmt::format("rank {} → {}", pair.from, pair.to), bytes});

  std::ranges::stable_sort(links, std::greater(), [](const auto& link) {
    return std::pair(link.second.busy_ns, link.second.bytes);
  });
  Json busiest = Json::array();
  for (const auto& [rail, link] : std::span(links).first(std::min(links.size(), most_links))) {
    busiest.push_back({{"rail", rail},
                       {"name", link.name},
                       {"bytes", link.bytes},
                       {"busy", link.busy_ns},
                       {"peak_queue_bytes", link.peak_queue_bytes},
                       {"drops", link.drops}});
  }
  // Frames go on after the last operation of a run that stalls.
  const double duration = result.outcome == Outcome::completed ? static_cast<double>(result.elapsed_ns)
                                                               : in_nanoseconds(history.end);
  return {{"count", links.size()}, {"duration", duration}, {"busiest", busiest}};
}

} // namespace

Json charts_of(const History& history, const Result& result, Span span) {
  const Steps steps(span);
  Json rails = Json::array();
  for (const RunSetup::Rail& rail : history.setup.rails)
    rails.push_back({{"name", rail.name},
                     {"credits", rail.parameters.receive_credits},
                     {"ring_credits", rail.parameters.ring_slots}});
  return {{"from", in_nanoseconds(steps.from)},
          {"step", in_nanoseconds(steps.width)},
          {"rails", rails},
          {"bytes", bytes_by_rail(history, steps)},
          {"losses", losses_by_step(history, steps)},
          {"events", events_of(history, steps)},
          {"gauges", peaks_by_gauge(history, steps)},
          {"latency", distribution_of(history)},
          {"matrix", matrix_of(history)},
          {"links", busiest_links(history, result, span)}};
}

} // namespace twinrail::reports::timeline
