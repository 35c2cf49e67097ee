#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#include "core/rail.hpp"
#include "models/network/frame_costs.hpp"
#include "models/network/node_layout.hpp"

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

struct PlatformFile {
  std::string path;
  std::string text; ///< In plain UTF-8, which is all that SimGrid reads.
};

/// The memory of each node, which leads to no other.
struct WithinNode {
  NodeLayout layout;
};

using Topology = std::variant<Switch, FatTree, Torus, Dragonfly, PlatformFile, WithinNode>;

/// How many nodes a generated topology has, saturating; nothing for the others.
std::optional<std::uint64_t> node_count(const Topology& topology);

/// The time that a rank's processor spends on frames.
struct HostCosts {
  core::Time send_overhead{};
  core::Time receive_overhead{};
  core::Time gap{}; ///< The least time between two frames from one rank.
  std::optional<double> copy_bandwidth;
  SizedCosts costs; ///< On top of those.
};

/// How a transport recovers from lost packets by itself.
struct LossRecovery {
  std::uint32_t packet_size = 4096;
  /// Later packets that must arrive before a loss is repaired without the timer.
  std::uint32_t packets_to_notice = 1;
  core::Time least_timeout{};
  core::Time longest_timeout{};
};

enum class LinkModel : std::uint8_t { flow, queue };

/// For the queue model.
struct Queues {
  std::uint32_t packet_size = 4096;
  std::optional<std::uint64_t> buffer; ///< Before each link. Without one, nothing is dropped.
};

struct RailModel : HostCosts, Queues {
  LinkModel link_model = LinkModel::flow;
  double bandwidth = 12.5e9; ///< Bytes per second.
  core::Time latency = std::chrono::microseconds(1);
  Topology topology;
  bool can_put = true;
  bool can_get = true;
  core::Lane lanes = 0;
  double loss = 0; ///< The chance of each packet.
  LossRecovery recovery;
};

/// A platform that cannot carry the scenario.
class PlatformError : public std::runtime_error {
public:
  PlatformError(std::size_t rail_index, const std::string& what)
      : std::runtime_error(what), rail(rail_index) {}
  std::size_t rail;
};

} // namespace twinrail::models
