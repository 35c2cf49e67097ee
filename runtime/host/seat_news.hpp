#pragma once

#include <string_view>

#include "backends/launch/job_board.hpp"

namespace twinrail::runtime {

/// A rank's seat on its way to the board of another node. It travels as its bytes.
struct SeatNews {
  static SeatNews of(const backends::JobBoard& board, core::Rank rank) {
    const backends::JobBoard::Seat& seat = board.seat(rank);
    return {
        seat.polls,    seat.progress,         seat.delivered,         seat.busy_until - board.now().count(),
        rank,          seat.barriers_reached, seat.is_in_application, seat.dead,
        seat.finished, board.stop_requested()};
  }
  /// They follow the first news after Barrier::published.
  static std::string_view addresses_of(const backends::JobBoard& board, core::Rank rank) {
    const auto& addresses = board.seat(rank).addresses;
    return {reinterpret_cast<const char*>(&addresses), sizeof(addresses)};
  }

  /// Several processes of a node may do this at once, with the same values.
  void copy_to(const backends::JobBoard& board, std::string_view addresses) const {
    backends::JobBoard::Seat& seat = board.seat(rank);
    if (addresses.size() == sizeof(seat.addresses))
      std::memcpy(&seat.addresses, addresses.data(), addresses.size());
    seat.polls = polls;
    seat.progress = progress;
    seat.delivered = delivered;
    seat.is_in_application = is_in_application;
    seat.busy_until = board.now().count() + busy_for;
    seat.finished = finished;
    if (dead) board.declare_dead(rank);
  }

  std::uint64_t polls = 0;
  std::uint64_t progress = 0;
  std::uint64_t delivered = 0;
  core::Time::rep busy_for = 0; ///< Nodes share no clock.
  core::Rank rank = 0;
  std::uint32_t barriers_reached = 0;
  bool is_in_application = false;
  bool dead = false;
  bool finished = false;
  bool stop = false;
  std::array<bool, 4> unused{};
};

} // namespace twinrail::runtime
