#include <fmt/core.h>

#include "scenarios/format/tables.hpp"
#include "scenarios/text/text_file.hpp"

namespace twinrail::scenarios {
namespace {

using models::Dragonfly;
using models::FatTree;
using models::Torus;

// A search for a detour round a dead link visits every switch and cable.
constexpr std::uint64_t most_topology_nodes = 1U << 17U;
constexpr double most_cables = 4e6;

template <class Shape> Table<Shape> shape_table(std::string_view type) {
  const Codec<Shape> name{[](const Node& /*node*/, Shape& /*shape*/) {},
                          [type](const Shape& /*shape*/) { return Json(type); },
                          {{"const", type}, {"x-values", "fat_tree, torus, dragonfly"}}};
  return Table<Shape>().add("type", name, "The shape; adapters fill it in order", Presence::required);
}

Table<FatTree> fat_tree_table() {
  const auto per_level = list_of(count(1, 4096));
  return shape_table<FatTree>("fat_tree")
      .add("down", &FatTree::down, per_level, "Fat tree: children of a switch at each level, from the bottom",
           Presence::required)
      .add("up", &FatTree::up, per_level, "Fat tree: parents of a node or switch below each level",
           Presence::required)
      .add("links", &FatTree::links, per_level,
           "Fat tree: cables to each parent; 1 at each level by default");
}

Table<Torus> torus_table() {
  return shape_table<Torus>("torus").add("dimensions", &Torus::dimensions, list_of(count(1, 65536)),
                                         "Torus: nodes along each dimension", Presence::required);
}

Table<Dragonfly> dragonfly_table() {
  const auto some = count(1, 4096);
  return shape_table<Dragonfly>("dragonfly")
      .add("groups", &Dragonfly::groups, some, "Dragonfly: groups, at most as many as routers")
      .add("chassis", &Dragonfly::chassis, some, "Dragonfly: chassis in a group")
      .add("routers", &Dragonfly::routers, some, "Dragonfly: routers in a chassis")
      .add("nodes", &Dragonfly::nodes, some, "Dragonfly: nodes on a router")
      .add("group_links", &Dragonfly::group_links, some, "Dragonfly: cables between two groups")
      .add("chassis_links", &Dragonfly::chassis_links, some, "Dragonfly: cables between two chassis")
      .add("router_links", &Dragonfly::router_links, some, "Dragonfly: cables between two routers");
}

void require_few_cables(const Node& node, double cables) {
  if (cables > most_cables)
    node.fail(fmt::format("has more than {:.0f} cables; make it smaller", most_cables));
}

void require_levels(const Node& node, std::size_t levels) {
  constexpr std::size_t most_levels = 16;
  if (levels == 0 || levels > most_levels) node.fail(fmt::format("needs from 1 to {} numbers", most_levels));
}

FatTree read_fat_tree(const Node& node) {
  FatTree tree;
  fat_tree_table().read(node, tree);
  require_levels(node["down"], tree.down.size());
  if (!node.has("links")) tree.links.assign(tree.down.size(), 1);
  for (const auto& [key, list] : {std::pair("up", tree.up), std::pair("links", tree.links)}) {
    if (list.size() != tree.down.size())
      node[key].fail(fmt::format("needs {} numbers, as \"down\" has", tree.down.size()));
  }
  auto width = static_cast<double>(*models::port_count(tree));
  for (std::size_t level = 0; level < tree.down.size(); ++level) {
    require_few_cables(node, width * tree.up[level] * tree.links[level]);
    width = width * tree.up[level] / tree.down[level];
  }
  return tree;
}

Torus read_torus(const Node& node) {
  Torus torus;
  torus_table().read(node, torus);
  require_levels(node["dimensions"], torus.dimensions.size());
  return torus;
}

Dragonfly read_dragonfly(const Node& node) {
  Dragonfly fly;
  dragonfly_table().read(node, fly);
  if (fly.groups > fly.routers) {
    node["groups"].fail(fmt::format(
        "each group needs a router of its own in every other; raise \"routers\" to {}", fly.groups));
  }
  require_few_cables(node, 1.0 * fly.groups * fly.chassis * fly.routers * (fly.routers + fly.chassis));
  return fly;
}

} // namespace

Codec<RailSpec> topology_codec() {
  const auto read = [](const Node& node, RailSpec& rail) {
    if (!node.has("type")) node.fail(R"(needs a "type", as in {"type": "torus", "dimensions": [4, 4]})");
    std::size_t type = 0;
    position_in({"fat_tree", "torus", "dragonfly"}).read(node["type"], type);
    if (type == 0) rail.topology = read_fat_tree(node);
    if (type == 1) rail.topology = read_torus(node);
    if (type == 2) rail.topology = read_dragonfly(node);
    if (models::port_count(rail.topology) > most_topology_nodes) {
      node.fail(fmt::format("has more than {} nodes; make it smaller, or leave it out for one switch",
                            most_topology_nodes));
    }
  };
  const auto write = [](const RailSpec& rail) {
    if (const auto* tree = std::get_if<FatTree>(&rail.topology)) return fat_tree_table().write(*tree);
    if (const auto* torus = std::get_if<Torus>(&rail.topology)) return torus_table().write(*torus);
    if (const auto* fly = std::get_if<Dragonfly>(&rail.topology)) return dragonfly_table().write(*fly);
    return Json();
  };
  return {read,
          write,
          {{"oneOf", {fat_tree_table().schema(), torus_table().schema(), dragonfly_table().schema()}}}};
}

Codec<RailSpec> platform_codec() {
  const auto read = [](const Node& node, RailSpec& rail) {
    if (!std::holds_alternative<models::Switch>(rail.topology))
      node.fail(R"(replaces "topology"; remove one of the two)");
    const std::string path = existing_file(node);
    rail.topology = models::PlatformFile{path, read_text(path)};
  };
  const auto write = [](const RailSpec& rail) {
    const auto* file = std::get_if<models::PlatformFile>(&rail.topology);
    return file != nullptr ? file_path().write(file->path) : Json();
  };
  return {read, write, file_path().schema};
}

} // namespace twinrail::scenarios
