#pragma once

#include <cstdint>
#include <vector>

namespace twinrail::models {

/// Non-blocking and full duplex. The rail's latency is from node to node.
struct Switch {};

/// From the nodes upwards: each level's children, parents, and cables to each parent.
struct FatTree {
  std::vector<std::uint32_t> down;
  std::vector<std::uint32_t> up;
  std::vector<std::uint32_t> links;
};

struct Torus {
  std::vector<std::uint32_t> dimensions;
};

/// Each count is per item of the one before.
struct Dragonfly {
  std::uint32_t groups = 1;
  std::uint32_t chassis = 1;
  std::uint32_t routers = 1;
  std::uint32_t nodes = 1;
  std::uint32_t group_links = 1;
  std::uint32_t chassis_links = 1;
  std::uint32_t router_links = 1;
};

enum class Wiring : std::uint8_t {
  by_node, ///< A node's adapters take neighbouring ports.
  by_nic,  ///< The same adapter of neighbouring nodes shares a switch.
};

/// How nodes are plugged into a topology.
struct NodeWiring {
  std::uint32_t nics = 1;
  Wiring wiring = Wiring::by_node;
};

} // namespace twinrail::models
