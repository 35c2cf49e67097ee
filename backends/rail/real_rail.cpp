#include "backends/rail/real_rail.hpp"

namespace twinrail::backends {

bool RealRail::get_to_know(core::Rank peer) {
  if (!config_.reaches(peer)) return false;
  is_known_[static_cast<std::size_t>(peer)] = true;
  if (board_.seat(peer).dead) deaths_reported_ = 0;
  return true;
}

void RealRail::report_deaths(std::uint32_t deaths, core::RailListener& listener) {
  deaths_reported_ = deaths;
  for (core::Rank rank = 0; rank < board_.ranks(); ++rank) {
    auto is_known = is_known_[static_cast<std::size_t>(rank)];
    if (!is_known || !board_.seat(rank).dead) continue;
    is_known = false;
    ++activity_;
    listener.on_peer_gone(rank);
  }
}

} // namespace twinrail::backends
