#include "reports/timeline/gauges.hpp"

namespace twinrail::reports::timeline {
namespace {

std::uint64_t as_owner(Rank rank) { return static_cast<std::uint64_t>(rank); }

std::vector<Holding> holdings_of(Gauge gauge, const History& history, Owner owner) {
  std::vector<Holding> holdings;
  const auto add = [&](std::uint64_t whose, Time from, Time until) {
    if (from < until) holdings.push_back({whose, {from, until}});
  };
  switch (gauge) {
  case Gauge::credits:
  case Gauge::ring_credits:
    for (const Flight& flight : history.flights) {
      if (gauge == Gauge::credits ? !holds_credit(flight) : flight.way != trace::Way::ring) continue;
      const std::uint64_t link =
          (as_owner(flight.from) << 32U | as_owner(flight.to)) * core::max_rails + flight.rail;
      add(owner == Owner::rank ? as_owner(flight.from) : link, flight.sent, flight.credit_back);
    }
    break;
  case Gauge::frames_in_flight:
    for (const Flight& flight : history.flights)
      add(as_owner(flight.from), flight.sent,
          flight.fate == Flight::Fate::lost ? flight.left : flight.landed);
    break;
  case Gauge::waiting_sends:
    for (const Message& message : history.messages)
      add(as_owner(message.name.from), message.posted, std::min(message.first_sent, message.send_ended));
    break;
  case Gauge::unexpected_messages:
    for (const Message& message : history.messages)
      add(as_owner(message.name.to), message.first_landed, message.asked_for);
    break;
  case Gauge::posted_receives:
    for (const Activity& receive : history.receives)
      add(as_owner(receive.rank), receive.span.from, receive.span.until);
  }
  return holdings;
}

} // namespace

std::vector<Level> levels_of(const std::vector<Holding>& holdings) {
  struct Change {
    std::uint64_t owner;
    Time at;
    int by;
  };
  std::vector<Change> changes;
  changes.reserve(2 * holdings.size());
  for (const auto& [owner, span] : holdings) {
    if (span.from < span.until)
      changes.insert(changes.end(), {{owner, span.from, 1}, {owner, span.until, -1}});
  }
  std::ranges::sort(changes, {}, [](const Change& change) { return std::pair(change.owner, change.at); });

  std::vector<Level> levels;
  int count = 0;
  for (std::size_t i = 0; i + 1 < changes.size(); ++i) {
    count += changes[i].by;
    if (count > 0 && changes[i].at < changes[i + 1].at)
      levels.push_back(
          {changes[i].owner, {changes[i].at, changes[i + 1].at}, static_cast<std::uint32_t>(count)});
  }
  return levels;
}

std::vector<Level> levels_of(Gauge gauge, const History& history, Owner owner) {
  return levels_of(holdings_of(gauge, history, owner));
}

} // namespace twinrail::reports::timeline
