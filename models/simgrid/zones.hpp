#pragma once

#include <span>
#include <vector>

#include "models/network/rail_model.hpp"

namespace simgrid::s4u {
class Engine;
class Host;
} // namespace simgrid::s4u

namespace twinrail::models {

using Hosts = std::vector<simgrid::s4u::Host*>;

/// Builds one zone for each rail, with no route between them, and returns each rail's hosts by node.
/// At most one rail may have a platform file, because the names in such files are global to SimGrid.
std::vector<Hosts> build_zones(simgrid::s4u::Engine& engine, std::span<const RailModel> rails,
                               std::uint32_t nodes);

/// A link's name without what only keeps it apart from other rails'.
std::string_view name_within_rail(std::string_view name, std::size_t rail);

} // namespace twinrail::models
