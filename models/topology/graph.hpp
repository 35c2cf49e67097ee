#pragma once

#include <memory>
#include <string>

#include "models/topology/shapes.hpp"

namespace twinrail::models {

using Node = std::uint32_t;
/// An adapter or a switch. The adapters come first, and then the switches, level by level.
using Vertex = std::uint32_t;
using CableId = std::uint64_t;
/// One direction of a cable.
using LinkId = std::uint64_t;

constexpr LinkId forward_link(CableId cable) { return 2 * cable; }
constexpr LinkId backward_link(CableId cable) { return 2 * cable + 1; }
constexpr LinkId opposite(LinkId link) { return link ^ 1U; }

struct LinkEnds {
  Vertex from = 0;
  Vertex to = 0;
  std::uint32_t cable = 0; ///< Which of several between the same two.
  std::uint32_t width = 1; ///< How many cables are bonded into it.
};

/// The adapters, switches and cables of a generated topology. It is computed and not stored, so its size
/// costs nothing.
class Graph {
public:
  virtual ~Graph() = default;

  /// Appends the links from `at` that start a shortest route to another vertex, the adapter `destination`.
  /// Returns the position of the one that static routing takes.
  virtual std::size_t next_hops(Vertex at, Vertex destination, std::vector<LinkId>& hops) const = 0;
  virtual std::vector<LinkId> links_from(Vertex at) const = 0;
  LinkEnds ends_of(LinkId link) const;
  /// Results and users' expectations have these names, so they never change.
  std::string link_name(LinkId link) const;

  Vertex adapters() const { return level_starts_[1]; }
  Vertex vertices() const { return level_starts_.back(); }
  /// Only on a torus do adapters pass on others' packets.
  bool forwards(Vertex vertex) const { return vertex >= adapters() || adapters() == vertices(); }

  Vertex adapter_of(Node node, std::uint32_t nic) const;
  Node node_of(Vertex adapter) const;
  std::uint32_t nic_of(Vertex adapter) const { return adapter / nodes_side_by_side_ % nics_; }
  std::uint32_t nics() const { return nics_; }
  /// Such as "switch2.0", or "node3" for any of that node's adapters.
  std::string name_of(Vertex vertex) const;
  /// What has that name. "node3.1" is one adapter of a node.
  std::vector<Vertex> vertices_named(std::string_view name) const;
  /// Both directions of each cable that joins one of these to one of those.
  std::vector<LinkId> links_between(const std::vector<Vertex>& these, const std::vector<Vertex>& those) const;
  /// Both directions of each of its cables.
  std::vector<LinkId> links_at(Vertex vertex) const;

protected:
  /// `level_sizes` starts with the adapters. `ports` is how many of them a switch at the bottom has.
  Graph(const std::vector<Vertex>& level_sizes, std::uint32_t ports, NodeWiring wiring);

  /// In the forward direction.
  virtual LinkEnds cable_ends(CableId cable) const = 0;
  virtual std::string cable_name(CableId cable) const = 0;

  Vertex level_start(std::size_t level) const { return level_starts_[level]; }
  std::size_t level_of(Vertex vertex) const {
    std::size_t level = 0;
    while (vertex >= level_starts_[level + 1]) ++level;
    return level;
  }

private:
  std::vector<Vertex> level_starts_; ///< And the end.
  std::uint32_t nics_;
  std::uint32_t nodes_side_by_side_; ///< How many nodes' same adapter take neighbouring ports.
};

std::unique_ptr<Graph> make_graph(Switch shape, NodeWiring wiring, std::uint32_t nodes);
std::unique_ptr<Graph> make_graph(const FatTree& shape, NodeWiring wiring);
std::unique_ptr<Graph> make_graph(const Torus& shape);
std::unique_ptr<Graph> make_graph(const Dragonfly& shape, NodeWiring wiring);

} // namespace twinrail::models
