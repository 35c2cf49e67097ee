#include <fmt/core.h>

#include <numeric>

#include "models/topology/graph.hpp"

namespace twinrail::models {
namespace {

/// It has no switches. Each node has one cable going forward in each dimension.
class TorusGraph final : public Graph {
public:
  explicit TorusGraph(const Torus& shape)
      : Graph({std::accumulate(shape.dimensions.begin(), shape.dimensions.end(), 1U, std::multiplies())}, 1,
              {}) {
    std::uint32_t stride = 1;
    for (const std::uint32_t size : shape.dimensions) {
      if (size > 1) rings_.push_back({size, stride});
      stride *= size;
    }
  }

  /// Static routing is in dimension order. Where both ways round are as long, it goes forward, except from
  /// the middle of the ring.
  std::size_t next_hops(Vertex at, Vertex destination, std::vector<LinkId>& hops) const override {
    for (std::size_t dimension = 0; dimension < rings_.size(); ++dimension) {
      const Ring& ring = rings_[dimension];
      const std::uint32_t ahead = (ring.position(destination) + ring.size - ring.position(at)) % ring.size;
      if (ahead == 0) continue;
      const bool is_tie = 2 * ahead == ring.size;
      const bool goes_forward = is_tie ? ring.position(at) != ahead : 2 * ahead < ring.size;
      hops.push_back(link_along(dimension, at, goes_forward));
      if (is_tie) hops.push_back(link_along(dimension, at, !goes_forward));
    }
    return 0;
  }

  std::vector<LinkId> links_from(Vertex at) const override {
    std::vector<LinkId> links;
    for (std::size_t dimension = 0; dimension < rings_.size(); ++dimension)
      links.insert(links.end(), {link_along(dimension, at, true), link_along(dimension, at, false)});
    return links;
  }

private:
  struct Ring {
    std::uint32_t size;
    std::uint32_t stride;

    std::uint32_t position(Vertex vertex) const { return vertex / stride % size; }
    Vertex moved(Vertex vertex, std::uint32_t steps) const {
      return vertex - position(vertex) * stride + (position(vertex) + steps) % size * stride;
    }
  };

  LinkId link_along(std::size_t dimension, Vertex at, bool is_forward) const {
    const Ring& ring = rings_[dimension];
    return is_forward ? forward_link(at * rings_.size() + dimension)
                      : backward_link(ring.moved(at, ring.size - 1) * rings_.size() + dimension);
  }

  LinkEnds cable_ends(CableId cable) const override {
    const auto from = static_cast<Vertex>(cable / rings_.size());
    const Ring& ring = rings_[cable % rings_.size()];
    // In a ring of two, the cable that closes it is a second one between the same nodes.
    return {from, ring.moved(from, 1), ring.size == 2 ? ring.position(from) : 0};
  }

  std::string cable_name(CableId cable) const override {
    const LinkEnds ends = cable_ends(cable);
    return fmt::format("_link_from_{}_to_{}", ends.from, ends.to);
  }

  std::vector<Ring> rings_;
};

} // namespace

std::unique_ptr<Graph> make_graph(const Torus& shape) { return std::make_unique<TorusGraph>(shape); }

} // namespace twinrail::models
