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
  std::uint32_t link_header = 0;       ///< What the link adds to each packet, beyond `packet_size`.
};

/// What a simulated adapter answers, other than that it has started a transfer.
struct AdapterLimits {
  std::optional<std::uint32_t> inline_size; ///< A transfer of up to this size is done when the call returns.
  std::optional<std::uint32_t> send_queue;  ///< The transfers to one peer that it takes before it is full.
  bool refuses_single_copy = false;
};

struct RailModel : HostCosts, Queues, AdapterLimits {
  LinkModel link_model = LinkModel::flow;
  double bandwidth = 12.5e9; ///< Bytes per second.
  core::Time latency = std::chrono::microseconds(1);
  Topology topology;
  bool can_put = true;
  bool can_get = true;
  core::Lane lanes = 0;
  double loss = 0; ///< The chance of each packet.
  LossRecovery recovery;
  /// Each packet is a datagram with a header of this size, and the transport does not resend one that is
  /// lost.
  std::optional<std::uint32_t> datagram_header;

  std::uint32_t frame_bytes_in_packet() const { return packet_size - datagram_header.value_or(0); }
};

/// A platform that cannot carry the scenario.
class PlatformError : public std::runtime_error {
public:
  PlatformError(std::size_t rail_index, const std::string& what)
      : std::runtime_error(what), rail(rail_index) {}
  std::size_t rail;
};

} // namespace twinrail::models
