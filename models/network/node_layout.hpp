#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "core/types.hpp"

namespace twinrail::models {

/// Where in a node a rank runs.
struct Seat {
  std::uint32_t socket = 0;
  /// The largest of its caches that some of the socket's cores lack.
  std::uint32_t cache = 0;
};

/// The order in which a node's ranks take their seats.
enum class Binding : std::uint8_t {
  core,     ///< Core by core, and second hardware threads only after all first ones.
  hwthread, ///< All of one core's threads before the next core's.
  socket,   ///< The sockets take turns.
};

/// What it costs two ranks of a node to share memory, by how near they are.
struct NodeLayout {
  /// What is not given follows from the rail's own figures.
  struct Reach {
    std::optional<core::Time> latency;
    std::optional<double> bandwidth;
  };

  std::vector<Seat> seats; ///< By a rank's position in its node. Without any, all pairs are alike.
  Reach same_cache;
  Reach same_socket;
  Reach same_node;

  /// The latency and bandwidth between two positions, given the rail's.
  std::pair<core::Time, double> between(std::uint32_t one, std::uint32_t other, core::Time latency,
                                        double bandwidth) const;
};

struct Machine {
  std::vector<Seat> seats;
  std::uint32_t cores = 0;
};

/// From hwloc's XML, in which hwloc may abort on a mistake. Throws std::invalid_argument for those it
/// reports.
Machine machine_from_hwloc(const std::string& xml, Binding binding);

} // namespace twinrail::models
