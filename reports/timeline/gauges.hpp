#pragma once

// How many of something a rank or a link holds, over time.

#include "reports/timeline/history.hpp"

namespace twinrail::reports::timeline {

struct Holding {
  std::uint64_t owner = 0;
  Span span;
};

struct Level {
  std::uint64_t owner = 0;
  Span span;
  std::uint32_t count = 0;
};

/// By owner and then time, without the spans in which an owner has none.
std::vector<Level> levels_of(const std::vector<Holding>& holdings);

enum class Gauge : std::uint8_t {
  credits,
  ring_credits,
  waiting_sends,
  frames_in_flight,
  unexpected_messages,
  posted_receives
};
inline constexpr auto gauge_names =
    std::to_array<std::string_view>({"credits in use", "ring credits in use", "sends waiting",
                                     "frames in flight", "unexpected messages", "posted receives"});

/// Credits and ring credits belong to a link, which is one rail to one peer. All else belongs to a rank.
enum class Owner : std::uint8_t { rank, link_or_rank };
std::vector<Level> levels_of(Gauge gauge, const History& history, Owner owner);

inline bool holds_credit(const Flight& flight) {
  return flight.way == trace::Way::queue || flight.way == trace::Way::put;
}

} // namespace twinrail::reports::timeline
