#pragma once

#include "studies/exhaustive/automata.hpp"

namespace twinrail::studies::exhaustive {

/// One step from a state of the whole.
struct Move {
  enum class Kind : std::uint8_t {
    deliver,
    resume,
    timer,
    sent,
    // The faults.
    lose,
    drop,
    duplicate,
    delay,
    corrupt_data,
    corrupt_header,
    rail_error,
  };

  bool has_packet() const {
    return kind == Kind::deliver || (kind >= Kind::lose && kind != Kind::rail_error);
  }

  Kind kind{};
  std::uint8_t rank = 0;
  core::RailIndex rail = 0;
  std::uint8_t item = 0; ///< A packet's place among those under way, or else a peer.
};

/// What a move spends of the search's bounds.
enum class Cost : std::uint8_t { nothing, fault, early_timeout };

/// The state of each rank, and then the packets under way in a canonical order.
using State = std::vector<std::uint32_t>;

/// The rules by which a state of the whole leads to the next.
class World {
public:
  World(const scenarios::Scenario& scenario, Automata& automata);

  State start() const;
  /// Those of one cost. A timeout costs nothing only if nothing else can happen.
  void list_moves(const State& state, Cost cost, std::vector<Move>& moves) const;
  void apply(State& state, Move move);
  /// What the move does to its rank. Nothing if it only changes the packets.
  std::optional<Action> action_of(const State& state, Move move) const;

  bool is_complete(const State& state) const;
  bool has_failed_rank(const State& state) const;
  /// A sentence, if more frames are under way than their receiver has buffers for.
  std::optional<std::string> overrun(const State& state) const;

  const Packet& packet_of(const State& state, Move move) const { return packet(state[ranks_ + move.item]); }
  const RankState& rank_of(const State& state, Move move) const { return automata_.state(state[move.rank]); }

private:
  /// Marks a packet that a fault has taken out of its order. It holds no buffer, and may arrive at any time.
  static constexpr std::uint32_t late = 1U << 31U;

  const Packet& packet(std::uint32_t entry) const { return automata_.packet(entry & ~late); }
  std::span<const std::uint32_t> under_way(const State& state) const {
    return std::span(state).subspan(ranks_);
  }
  bool is_unordered(std::uint32_t entry) const;
  bool may_arrive(std::span<const std::uint32_t> packets, std::size_t place) const;
  void list_arrivals(const State& state, std::vector<Move>& moves) const;
  void list_timers(const State& state, bool timeouts, std::vector<Move>& moves) const;
  void list_faults(const State& state, std::vector<Move>& moves) const;
  void put_in_order(State& state) const;

  const scenarios::Scenario& scenario_;
  Automata& automata_;
  std::size_t ranks_;
  std::vector<Move> rail_errors_;
};

} // namespace twinrail::studies::exhaustive
