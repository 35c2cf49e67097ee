// What the table of links and the picture of the topology show.

#include <fmt/core.h>

#include "reports/timeline/charts.hpp"

namespace twinrail::reports::timeline {
namespace {

/// Enough for a full fat tree of 1024 nodes.
constexpr std::size_t most_links = 6400;

struct RailLink : LinkUse {
  std::size_t rail = 0;
};

/// A simulation's links; and for a rail that has none, the pairs of ranks.
std::vector<RailLink> links_in_use(const History& history, const Result& result, Span span) {
  std::vector<RailLink> links;
  std::vector<bool> has_links(history.setup.rails.size());
  for (std::size_t rail = 0; rail < std::min(has_links.size(), result.rails.size()); ++rail) {
    const bool is_flow =
        result.rails[rail].links.empty() && result.details && rail < result.details->flow_links.size();
    for (const LinkUse& link : is_flow ? result.details->flow_links[rail] : result.rails[rail].links) {
      links.push_back({link, rail});
      has_links[rail] = true;
    }
  }
  std::map<Between, std::uint64_t> pairs;
  for (const Flight& flight : history.flights) {
    if (!has_links[flight.rail] && flight.size > 0 && span.holds(flight.sent))
      pairs[{flight.from, flight.to, flight.rail}] += flight.size;
  }
  for (const auto& [pair, bytes] : pairs)
    links.push_back({{fmt::format("rank {} → {}", pair.from, pair.to), bytes}, pair.detail});
  return links;
}

/// Keeps the worst by each column that the table can be sorted by, and then the busiest.
void keep_notable(std::vector<RailLink>& links) {
  auto rest = links.begin();
  const auto keep = [&](std::size_t count, auto badness) {
    std::ranges::stable_sort(rest, links.end(), std::greater(), badness);
    rest += std::min(static_cast<std::ptrdiff_t>(count), links.end() - rest);
  };
  if (constexpr std::size_t each = most_links / 10; links.size() > most_links) {
    keep(each, [](const LinkUse& link) { return std::pair(link.was_down, link.slowed_by); });
    for (const auto member : {&LinkUse::drops, &LinkUse::trims, &LinkUse::marks, &LinkUse::peak_queue_bytes})
      keep(each, member);
    keep(each, &LinkUse::paused_ns);
  }
  keep(0, [](const LinkUse& link) { return std::pair(link.busy_ns, link.bytes); });
  links.resize(std::min(links.size(), most_links));
}

} // namespace

Json link_charts_of(const History& history, const Result& result, Span span, Time traffic_ends) {
  std::vector<RailLink> links = links_in_use(history, result, span);
  const std::size_t count = links.size();
  keep_notable(links);
  std::int64_t duration = std::max<std::int64_t>(nanoseconds(traffic_ends), 1);
  // Rows, whose columns links.js names.
  Json rows = Json::array();
  for (const RailLink& link : links) {
    duration = std::max(duration, link.busy_ns);
    rows.push_back({link.rail, link.label(), link.from, link.to, link.bytes, link.busy_ns,
                    link.peak_queue_bytes, link.drops, link.trims, link.marks, link.paused_ns, link.was_down,
                    link.slowed_by});
  }
  return {{"count", count}, {"duration", duration}, {"rows", rows}};
}

} // namespace twinrail::reports::timeline
