#include <fmt/core.h>

#include <numeric>

#include "models/topology/graph.hpp"

namespace twinrail::models {
namespace {

std::vector<Vertex> level_sizes(const FatTree& shape) {
  std::vector<Vertex> sizes{std::accumulate(shape.down.begin(), shape.down.end(), 1U, std::multiplies())};
  for (std::size_t level = 0; level < shape.down.size(); ++level)
    sizes.push_back(sizes.back() / shape.down[level] * shape.up[level]);
  return sizes;
}

/// A parallel-ports generalised fat tree. The vertices of a level fall into subtrees, which each have the
/// same adapters below them. A vertex's index is its subtree times the level's `peers`, plus its place among
/// those. Cables go forward towards the top.
class FatTreeGraph final : public Graph {
public:
  FatTreeGraph(const FatTree& shape, NodeWiring wiring) : Graph(level_sizes(shape), shape.down[0], wiring) {
    Level level;
    for (std::size_t i = 0; i < shape.down.size(); ++i) {
      level.parents = shape.up[i];
      level.cables = shape.links[i];
      level.siblings = shape.down[i];
      levels_.push_back(level);
      level = {.peers = level.peers * level.parents,
               .adapters_below = level.adapters_below * level.siblings,
               .first_cable =
                   level.first_cable + CableId{level_start(i + 1) - level_start(i)} * level.uplinks()};
    }
    levels_.push_back(level);
  }

  /// Static routing is D-mod-k. On the way down it takes the cable that the destination's number chooses on
  /// the way up, so that parallel cables fill evenly in both directions.
  std::size_t next_hops(Vertex at, Vertex destination, std::vector<LinkId>& hops) const override {
    const std::size_t height = level_of(at);
    const Level& level = levels_[height];
    const std::uint32_t index = at - level_start(height);
    if (index / level.peers != destination / level.adapters_below) {
      append_uplinks(level, index, hops);
      const std::uint32_t port = destination / level.peers % level.uplinks();
      return std::size_t{port % level.parents} * level.cables + port / level.parents;
    }
    const Level& below = levels_[height - 1];
    append_downlinks(below, index % level.peers, destination / below.adapters_below, hops);
    return below.cables > 1 ? destination / below.peers % below.uplinks() / below.parents : 0;
  }

  std::vector<LinkId> links_from(Vertex at) const override {
    const std::size_t height = level_of(at);
    const Level& level = levels_[height];
    const std::uint32_t index = at - level_start(height);
    std::vector<LinkId> links;
    append_uplinks(level, index, links);
    if (height == 0) return links;
    const Level& below = levels_[height - 1];
    for (std::uint32_t child = 0; child < below.siblings; ++child)
      append_downlinks(below, index % level.peers, index / level.peers * below.siblings + child, links);
    return links;
  }

private:
  struct Level {
    std::uint32_t peers = 1;          ///< The vertices of one subtree.
    std::uint32_t adapters_below = 1; ///< In one subtree.
    CableId first_cable = 0;          ///< Of those to the level above.
    std::uint32_t parents = 0;
    std::uint32_t cables = 0;   ///< To each parent.
    std::uint32_t siblings = 0; ///< The subtrees that the level above joins into one.

    std::uint32_t uplinks() const { return parents * cables; }
  };

  static void append_uplinks(const Level& level, std::uint32_t index, std::vector<LinkId>& links) {
    const CableId first = level.first_cable + CableId{index} * level.uplinks();
    for (std::uint32_t port = 0; port < level.uplinks(); ++port) links.push_back(forward_link(first + port));
  }

  /// From a switch with that place among its peers, into one of the subtrees `below` it.
  static void append_downlinks(const Level& below, std::uint32_t place, std::uint32_t subtree,
                               std::vector<LinkId>& links) {
    const CableId child = subtree * below.peers + place % below.peers;
    const CableId first = below.first_cable + (child * below.parents + place / below.peers) * below.cables;
    for (std::uint32_t cable = 0; cable < below.cables; ++cable)
      links.push_back(backward_link(first + cable));
  }

  LinkEnds cable_ends(CableId cable) const override {
    std::size_t height = 0;
    while (cable >= levels_[height + 1].first_cable) ++height;
    const Level& level = levels_[height];
    const auto child = static_cast<std::uint32_t>((cable - level.first_cable) / level.uplinks());
    const auto port = static_cast<std::uint32_t>((cable - level.first_cable) % level.uplinks());
    const std::uint32_t place = child % level.peers + port / level.cables * level.peers;
    const std::uint32_t parent = child / level.peers / level.siblings * levels_[height + 1].peers + place;
    return {level_start(height) + child, level_start(height + 1) + parent, port % level.cables};
  }

  std::string cable_name(CableId cable) const override {
    const auto number_of = [count = std::int64_t{adapters()}](std::int64_t vertex) {
      return vertex < count ? vertex : 3 * count - 1 - vertex;
    };
    const LinkEnds ends = cable_ends(cable);
    return fmt::format("link_from_{}_{}_{}", number_of(ends.from), number_of(ends.to), cable);
  }

  std::vector<Level> levels_;
};

} // namespace

std::unique_ptr<Graph> make_graph(const FatTree& shape, NodeWiring wiring) {
  return std::make_unique<FatTreeGraph>(shape, wiring);
}

} // namespace twinrail::models
