#include "core/endpoint/peer_table.hpp"

namespace twinrail::core {

Peer& PeerTable::find_or_activate(Rank rank) {
  Place& place = places_[static_cast<std::uint64_t>(rank)];
  if (place.active == nullptr) activate(rank, place);
  recent_rank_ = rank;
  return *(recent_ = place.active);
}

void PeerTable::activate(Rank rank, Place& place) {
  place.active = &vacant_peer();
  place.record ? place.active->move_from(rank, *place.record) : place.active->channel.connect(rank);
}

/// The objects are tried in turn, so the one that has served its rank longest comes first.
Peer& PeerTable::vacant_peer() {
  constexpr int most_tries = 3;
  for (int tries = 0; tries < most_tries && active_.size() >= least_active_; ++tries) {
    if (next_candidate_ == active_.size()) next_candidate_ = 0;
    Peer& candidate = *active_[next_candidate_++];
    if (!candidate.is_idle()) continue;
    Place& place = *places_.find(static_cast<std::uint64_t>(candidate.channel.peer()));
    if (!place.record) place.record = std::make_unique<Peer::Record>(env_);
    candidate.move_to(*place.record);
    place.active = nullptr;
    return candidate;
  }
  return *active_.emplace_back(std::make_unique<Peer>(env_, requests_, inbox_));
}

} // namespace twinrail::core
