#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#include "core/rail.hpp"
#include "models/network/frame_costs.hpp"
#include "models/network/node_layout.hpp"
#include "models/topology/graph.hpp"

namespace twinrail::models {

struct PlatformFile {
  std::string path;
  std::string text; ///< In plain UTF-8, which is all that SimGrid reads.
};

/// The memory of each node, which leads to no other.
struct WithinNode {
  NodeLayout layout;
};

using Topology = std::variant<Switch, FatTree, Torus, Dragonfly, PlatformFile, WithinNode>;

/// How many adapters a fat tree, torus or dragonfly has ports for, saturating; nothing for the others.
std::optional<std::uint64_t> port_count(const Topology& topology);

/// How a transport recovers from lost packets by itself.
struct LossRecovery {
  std::uint32_t packet_size = 4096;
  /// Later packets that must arrive before a loss is repaired without the timer.
  std::uint32_t packets_to_notice = 1;
  core::Time least_timeout{};
  core::Time longest_timeout{};
  /// In packets: the least to which a loss halves its congestion window, if it has one.
  std::optional<std::uint32_t> least_window;

  /// So many timeouts in a row, each longer than the last, on a path of this latency.
  core::Time time_for(std::uint32_t timeouts, core::Time latency) const;
  /// In bytes, by the square-root law of a window that halves with each loss.
  double mean_window(double loss) const;
};

enum class LinkModel : std::uint8_t { flow, queue };

/// How a switch chooses among the shortest routes.
enum class Routing : std::uint8_t {
  fixed,    ///< By the destination.
  ecmp,     ///< By a hash of the connection.
  spray,    ///< At random, for each packet.
  adaptive, ///< The shortest queue, for each packet.
};

enum class OnFull : std::uint8_t { drop, pause, trim };

/// The chance of an ECN mark rises from 0 to 1 between these queue lengths.
struct MarkingRamp {
  std::uint64_t from = 0;
  std::uint64_t to = 0;
};

/// For the queue model.
struct Queues {
  std::uint32_t packet_size = 4096;
  std::optional<std::uint64_t> buffer; ///< Before each link. Without one, nothing is dropped.
  std::uint32_t link_header = 0;       ///< What the link adds to each packet, beyond `packet_size`.
  OnFull on_full = OnFull::drop;
  std::optional<MarkingRamp> ecn;

  bool can_lose() const { return buffer && on_full != OnFull::pause; }
};

/// What a simulated adapter answers, other than that it has started a transfer.
struct AdapterLimits {
  std::optional<std::uint32_t> inline_size; ///< A transfer of up to this size is done when the call returns.
  std::optional<std::uint32_t> send_queue;  ///< The transfers to one peer that it takes before it is full.
  bool refuses_single_copy = false;
};

struct RailModel : HostCosts, Queues, AdapterLimits, NodeWiring {
  LinkModel link_model = LinkModel::flow;
  double bandwidth = 12.5e9; ///< Bytes per second.
  core::Time latency = std::chrono::microseconds(1);
  Topology topology;
  Routing routing = Routing::fixed;
  core::Time reroute_after = std::chrono::milliseconds(1);
  bool can_put = true;
  bool can_get = true;
  core::Lane lanes = 0;
  double loss = 0; ///< The chance of each packet.
  LossRecovery recovery;
  /// Each packet is a datagram with a header of this size, and the transport does not resend one that is
  /// lost.
  std::optional<std::uint32_t> datagram_header;

  std::uint32_t frame_bytes_in_packet() const { return packet_size - datagram_header.value_or(0); }
  bool routes_each_packet() const { return routing >= Routing::spray; }
  /// Null for a platform file, and within a node.
  std::unique_ptr<Graph> graph(std::uint32_t nodes) const;
};

/// A platform that cannot carry the scenario.
class PlatformError : public std::runtime_error {
public:
  PlatformError(std::size_t rail_index, const std::string& what)
      : std::runtime_error(what), rail(rail_index) {}
  std::size_t rail;
};

} // namespace twinrail::models
