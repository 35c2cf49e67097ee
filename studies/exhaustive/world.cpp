#include "studies/exhaustive/world.hpp"

#include <fmt/core.h>

#include <numeric>

namespace twinrail::studies::exhaustive {
namespace {

using Kind = Move::Kind;
using Way = Packet::Way;

/// A timer that has expired so often in a row, or a frame that was lost so often, is not going to mend
/// anything.
constexpr std::uint32_t most_expiries = 8;

auto link_of(const Packet& packet) { return std::tuple(packet.from, packet.to, packet.rail); }

std::uint8_t narrow(auto number) { return static_cast<std::uint8_t>(number); }

} // namespace

World::World(const scenarios::Scenario& scenario, Automata& automata)
    : scenario_(scenario), automata_(automata), ranks_(static_cast<std::size_t>(scenario.ranks)) {
  const std::vector<std::uint32_t> nodes = scenario.node_of_each_rank();
  for (std::size_t rank = 0; rank < ranks_; ++rank) {
    for (std::size_t peer = 0; peer < ranks_; ++peer) {
      for (std::size_t rail = 0; rail < scenario.rails.size(); ++rail) {
        if (peer != rank && (!scenario.rails[rail].is_within_node() || nodes[peer] == nodes[rank]))
          rail_errors_.push_back({Kind::rail_error, narrow(rank), narrow(rail), narrow(peer)});
      }
    }
  }
}

State World::start() const {
  State state(ranks_);
  std::iota(state.begin(), state.end(), 0);
  return state;
}

// Which moves there are

bool World::is_unordered(std::uint32_t entry) const {
  return (entry & late) != 0 ||
         (packet(entry).spends_credit() && reorders(scenario_.rails[packet(entry).rail]));
}

bool World::may_arrive(std::span<const std::uint32_t> packets, std::size_t place) const {
  if (is_unordered(packets[place])) return place == 0 || packets[place - 1] != packets[place];
  const Packet& own = packet(packets[place]);
  return std::ranges::none_of(packets.first(place), [&](std::uint32_t entry) {
    const Packet& earlier = packet(entry);
    return (entry & late) == 0 && link_of(earlier) == link_of(own) &&
           (own.way == Way::probe ? earlier.is_frame() : earlier.way == own.way && earlier.lane == own.lane);
  });
}

void World::list_arrivals(const State& state, std::vector<Move>& moves) const {
  const auto packets = under_way(state);
  for (std::size_t place = 0; place < packets.size(); ++place) {
    const Packet& its = packet(packets[place]);
    if (may_arrive(packets, place)) moves.push_back({Kind::deliver, narrow(its.to), its.rail, narrow(place)});
  }
}

void World::list_timers(const State& state, bool timeouts, std::vector<Move>& moves) const {
  for (std::size_t rank = 0; rank < ranks_; ++rank) {
    const core::NextTimer& timer = automata_.state(state[rank]).timer;
    if (timer.at != core::never && timer.is_timeout == timeouts && timer.expiries < most_expiries)
      moves.push_back({Kind::timer, narrow(rank)});
  }
}

void World::list_faults(const State& state, std::vector<Move>& moves) const {
  std::vector<Move> arrivals;
  list_arrivals(state, arrivals);
  for (const Move arrival : arrivals) {
    const auto add = [&](Kind kind) { moves.push_back({kind, arrival.rank, arrival.rail, arrival.item}); };
    const Packet& its = packet_of(state, arrival);
    // A rail that offers gets makes them reliable.
    if (!its.is_frame()) continue;
    for (const Kind kind : {Kind::lose, Kind::duplicate, Kind::corrupt_header}) add(kind);
    if ((under_way(state)[arrival.item] & late) == 0) add(Kind::delay);
    if (its.spends_credit()) add(Kind::drop);
    if (its.size > 0) add(Kind::corrupt_data);
  }
  moves.insert(moves.end(), rail_errors_.begin(), rail_errors_.end());
}

void World::list_moves(const State& state, Cost cost, std::vector<Move>& moves) const {
  moves.clear();
  const auto loses_for_ever = [this](StateId id) {
    return automata_.state(id).timer.most_losses >= most_expiries;
  };
  if (is_complete(state) || std::ranges::any_of(std::span(state).first(ranks_), loses_for_ever)) return;
  if (cost == Cost::fault) return list_faults(state, moves);

  list_arrivals(state, moves);
  for (std::size_t rank = 0; rank < ranks_; ++rank) {
    const RankState& its = automata_.state(state[rank]);
    if (its.is_computing) moves.push_back({Kind::resume, narrow(rank)});
    for (const auto& [rail, peer] : its.backlogs)
      moves.push_back({Kind::sent, narrow(rank), rail, narrow(peer)});
  }
  list_timers(state, false, moves);
  const bool is_quiet = moves.empty();
  if (cost == Cost::early_timeout) moves.clear();
  if (is_quiet == (cost == Cost::nothing)) list_timers(state, true, moves);
}

// What they do

std::optional<Action> World::action_of(const State& state, Move move) const {
  const auto with_packet = [&](Input::Kind kind) {
    return Action{kind, move.rail, 0, under_way(state)[move.item] & ~late};
  };
  switch (move.kind) {
  case Kind::resume: return Action{Input::Kind::resume};
  case Kind::timer: return Action{Input::Kind::timer};
  case Kind::sent: return Action{Input::Kind::sent, move.rail, move.item};
  case Kind::rail_error: return Action{Input::Kind::rail_error, move.rail, move.item};
  case Kind::deliver:
  case Kind::duplicate: return with_packet(Input::Kind::arrival);
  case Kind::drop: return with_packet(Input::Kind::discard);
  case Kind::corrupt_data: return with_packet(Input::Kind::corrupt_data);
  case Kind::corrupt_header: return with_packet(Input::Kind::corrupt_header);
  case Kind::lose:
  case Kind::delay: break;
  }
  return std::nullopt;
}

void World::apply(State& state, Move move) {
  if (const auto action = action_of(state, move)) {
    const Automata::Transition& transition = automata_.transition(state[move.rank], *action);
    state[move.rank] = transition.next;
    state.insert(state.end(), transition.sent.begin(), transition.sent.end());
  }
  if (move.has_packet()) {
    std::uint32_t& entry = state[ranks_ + move.item];
    if (move.kind == Kind::duplicate && packet(entry).is_put()) {
      // The bytes of a put are written once, and only its header can come again.
      Packet header = packet(entry);
      header.payload.reset();
      header.size = header.key = header.offset = 0;
      entry = automata_.id_of(std::move(header));
    }
    entry |= late;
    if (move.kind != Kind::duplicate && move.kind != Kind::delay)
      state.erase(state.begin() + static_cast<std::ptrdiff_t>(ranks_ + move.item));
  }
  put_in_order(state);
}

/// Two states are the same if they differ only in an order that decides nothing. What does decide is the
/// order within a way and lane, and which side of a probe a frame is on.
void World::put_in_order(State& state) const {
  const auto packets = under_way(state);
  using SortKey =
      std::tuple<core::Rank, core::Rank, core::RailIndex, std::size_t, Way, core::Lane, std::size_t>;
  thread_local std::vector<std::pair<SortKey, std::uint32_t>> sorted;
  sorted.clear();
  for (std::size_t place = 0; place < packets.size(); ++place) {
    const std::uint32_t entry = packets[place];
    const Packet& own = packet(entry);
    const auto is_probe_before = [&](std::uint32_t other) {
      return (other & late) == 0 && packet(other).way == Way::probe && link_of(packet(other)) == link_of(own);
    };
    const std::size_t probes_before =
        (entry & late) != 0 || !own.is_frame()
            ? SIZE_MAX
            : static_cast<std::size_t>(std::ranges::count_if(packets.first(place), is_probe_before));
    sorted.emplace_back(SortKey{own.from, own.to, own.rail, probes_before, own.way, own.lane,
                                is_unordered(entry) ? entry : place},
                        entry);
  }
  std::ranges::sort(sorted);
  for (std::size_t place = 0; place < sorted.size(); ++place) state[ranks_ + place] = sorted[place].second;
}

// How a state stands

bool World::is_complete(const State& state) const {
  return state.size() == ranks_ &&
         std::ranges::all_of(state, [this](StateId id) { return automata_.state(id).is_done; });
}

bool World::has_failed_rank(const State& state) const {
  return std::ranges::any_of(std::span(state).first(ranks_),
                             [this](StateId id) { return automata_.state(id).has_failed; });
}

std::optional<std::string> World::overrun(const State& state) const {
  const auto packets = under_way(state);
  for (std::size_t place = 0; place < packets.size(); ++place) {
    const Packet& own = packet(packets[place]);
    if ((packets[place] & late) != 0 || !own.spends_credit()) continue;
    const scenarios::RailSpec& rail = scenario_.rails[own.rail];
    const auto rivals = std::ranges::count_if(packets.first(place), [&](std::uint32_t entry) {
      const Packet& other = packet(entry);
      return (entry & late) == 0 && link_of(other) == link_of(own) && other.epoch == own.epoch &&
             other.way == own.way && other.slot == own.slot;
    });
    if (rivals < (own.way == Way::ring ? 1 : rail.protocol.receive_credits)) continue;
    return fmt::format("Rank {} overran the {} of rank {} on rail {}.", own.from,
                       own.way == Way::ring ? "ring" : "receive buffers", own.to, rail.name);
  }
  return std::nullopt;
}

} // namespace twinrail::studies::exhaustive
