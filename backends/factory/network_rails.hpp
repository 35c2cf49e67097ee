#pragma once

// The way in to the rails that cross a network, any of which may be left out of a build. Both functions
// throw Unavailable, and may load libraries and start threads: call them in a process that will not fork.

#include "backends/rail/real_rail.hpp"

namespace twinrail::backends {

std::vector<Device> list_devices(RailKind kind, const RailSettings& settings);

/// Publishes its address on the board. Peers may be connected to once they have all done so.
std::unique_ptr<RealRail> open_network_rail(RailKind kind, const JobBoard& board, RailConfig config);

} // namespace twinrail::backends
