#pragma once

#include <simgrid/kernel/routing/NetZoneImpl.hpp>

#include "models/network/network.hpp"

namespace twinrail::models {

/// Gives SimGrid's solver paths that SimGrid has not chosen. It is a zone of two hosts, whose route is
/// whatever was last set. It has no parent, so it is never sealed, and can take new links during a run.
class PathZone final : public simgrid::kernel::routing::NetZoneImpl {
public:
  /// It shares the models of `root`.
  explicit PathZone(const NetZoneImpl& root);

  /// A communication from the first host to the second now takes these links.
  std::pair<simgrid::s4u::Host*, simgrid::s4u::Host*> lay(Links links);

private:
  void get_local_route(const simgrid::kernel::routing::NetPoint* from,
                       const simgrid::kernel::routing::NetPoint* to, simgrid::kernel::routing::Route* route,
                       double* latency) override;

  std::pair<simgrid::s4u::Host*, simgrid::s4u::Host*> hosts_;
  Links route_;
  std::size_t links_made_ = 0;
};

} // namespace twinrail::models
