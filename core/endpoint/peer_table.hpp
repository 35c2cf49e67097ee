#pragma once

#include "core/messages/peer.hpp"

namespace twinrail::core {

/// An endpoint's peers. An idle one is kept as a small record, and its Peer object goes on to serve another
/// rank. So a rank that talks to thousands in turn needs only as many objects as are busy at one time.
class PeerTable {
public:
  /// No peer is made a record before there are `least_active` objects.
  PeerTable(Environment& env, RequestTable& requests, Inbox& inbox, std::uint32_t least_active)
      : env_(env), requests_(requests), inbox_(inbox), least_active_(least_active) {}

  /// The next call may take the object away if it is idle then.
  Peer& operator[](Rank rank) { return rank == recent_rank_ ? *recent_ : find_or_activate(rank); }

  /// Null before the first.
  const Peer* recent() const { return recent_; }

  void for_each_active(auto visit) const {
    for (const auto& peer : active_) visit(std::as_const(*peer));
  }
  /// Calls `visit(rank, record)`.
  void for_each_idle(auto visit) const {
    places_.for_each([&](std::uint64_t rank, const Place& place) {
      if (place.active == nullptr) visit(static_cast<Rank>(rank), std::as_const(*place.record));
    });
  }

private:
  struct Place {
    Peer* active = nullptr;
    std::unique_ptr<Peer::Record> record; ///< It is made when the peer first goes idle, and then reused.
  };

  [[gnu::noinline]] Peer& find_or_activate(Rank rank);
  [[gnu::noinline]] void activate(Rank rank, Place& place);
  Peer& vacant_peer();

  Environment& env_;
  RequestTable& requests_;
  Inbox& inbox_;
  std::uint32_t least_active_;

  Rank recent_rank_ = any_source;
  Peer* recent_ = nullptr;
  FlatMap<std::uint64_t, Place> places_; ///< By rank.
  std::vector<std::unique_ptr<Peer>> active_;
  std::size_t next_candidate_ = 0;
};

} // namespace twinrail::core
