#pragma once

#include "core/link/link_health.hpp"
#include "core/link/link_receiver.hpp"
#include "core/link/link_sender.hpp"

namespace twinrail::core {

/// One rail to one peer: the lowest of the protocol's three layers.
struct Link {
  Link(Environment& env, LocalRail& local_rail, Rank peer, const Route& rail_route)
      : rail(&local_rail), route(rail_route), out(env, local_rail, peer, rail_route),
        in(env, local_rail, peer) {}

  RailIndex index() const { return rail->index; }
  Rail& device() const { return *rail->device; }
  const RailParameters& parameters() const { return rail->parameters; }

  LocalRail* rail;
  Route route;
  LinkSender out;
  LinkReceiver in;
  LinkHealth health;

  Epoch epoch = 0;
  std::optional<Epoch> epoch_to_adopt; ///< The peer has moved on to it.
  bool carries_fragments = false;
  bool carries_first_frames = false;
  // What the scheduler has given it since the set of working links last changed.
  std::uint64_t assigned_bytes = 0;
  std::uint64_t assigned_fragments = 0;
};

} // namespace twinrail::core
