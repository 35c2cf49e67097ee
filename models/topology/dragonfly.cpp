#include <fmt/core.h>

#include <algorithm>

#include "models/topology/graph.hpp"

namespace twinrail::models {
namespace {

/// Numbers the pairs among some items: (0, 1), (0, 2) and so on, then (1, 2).
struct Pairs {
  std::uint32_t items;

  CableId count() const { return CableId{items} * (items - 1) / 2; }
  CableId number_of(std::uint32_t one, std::uint32_t other) const {
    const auto [low, high] = std::minmax(one, other);
    return count() - Pairs{items - low}.count() + (high - low - 1);
  }
  std::pair<std::uint32_t, std::uint32_t> operator[](CableId number) const {
    std::uint32_t low = 0;
    while (number >= items - low - 1) number -= items - ++low;
    return {low, low + 1 + static_cast<std::uint32_t>(number)};
  }
};

/// As Cray's Aries, with its colours for the cables. Green ones join all the routers of a chassis. Black ones
/// join those at the same blade in each chassis of a group. A blue one joins two groups, at the blade of
/// chassis 0 that has the other group's number. Cables go forward from the lower number.
class DragonflyGraph final : public Graph {
public:
  DragonflyGraph(const Dragonfly& shape, NodeWiring wiring)
      : Graph({routers_in(shape) * shape.nodes, routers_in(shape)}, shape.nodes, wiring), shape_(shape) {}

  /// Routes are minimal, and static routing takes green before black.
  std::size_t next_hops(Vertex at, Vertex destination, std::vector<LinkId>& hops) const override {
    if (at < adapters()) {
      hops.push_back(forward_link(at));
      return 0;
    }
    const Router here = router(at - adapters());
    const Router last = router(destination / shape_.nodes);
    const Router next = here.group == last.group ? last : Router{here.group, 0, last.group};
    if (here.blade != next.blade) hops.push_back(green(here, next.blade));
    if (here.chassis != next.chassis) hops.push_back(black(here, next.chassis));
    if (here == next) hops.push_back(here == last ? backward_link(destination) : blue(here));
    return 0;
  }

  std::vector<LinkId> links_from(Vertex at) const override {
    if (at < adapters()) return {forward_link(at)};
    const Router here = router(at - adapters());
    std::vector<LinkId> links(shape_.nodes);
    for (std::uint32_t port = 0; port < shape_.nodes; ++port)
      links[port] = backward_link((at - adapters()) * shape_.nodes + port);
    for (std::uint32_t blade = 0; blade < shape_.routers; ++blade) {
      if (blade != here.blade) links.push_back(green(here, blade));
    }
    for (std::uint32_t chassis = 0; chassis < shape_.chassis; ++chassis) {
      if (chassis != here.chassis) links.push_back(black(here, chassis));
    }
    if (here.chassis == 0 && here.blade < shape_.groups && here.blade != here.group)
      links.push_back(blue(here));
    return links;
  }

private:
  struct Router {
    std::uint32_t group;
    std::uint32_t chassis;
    std::uint32_t blade;

    bool operator==(const Router&) const = default;
  };

  static std::uint32_t routers_in(const Dragonfly& shape) {
    return shape.groups * shape.chassis * shape.routers;
  }
  static LinkId directed(CableId cable, bool is_forward) {
    return is_forward ? forward_link(cable) : backward_link(cable);
  }

  Router router(std::uint32_t index) const {
    return {index / shape_.routers / shape_.chassis, index / shape_.routers % shape_.chassis,
            index % shape_.routers};
  }
  Vertex vertex_of(Router at) const {
    return adapters() + (at.group * shape_.chassis + at.chassis) * shape_.routers + at.blade;
  }

  LinkId green(Router from, std::uint32_t blade) const {
    const CableId chassis = from.group * shape_.chassis + from.chassis;
    return directed(first_green_ + chassis * blades_.count() + blades_.number_of(from.blade, blade),
                    from.blade < blade);
  }
  LinkId black(Router from, std::uint32_t chassis) const {
    const CableId pair = from.group * chassis_.count() + chassis_.number_of(from.chassis, chassis);
    return directed(first_black_ + pair * shape_.routers + from.blade, from.chassis < chassis);
  }
  LinkId blue(Router from) const {
    return directed(first_blue_ + groups_.number_of(from.group, from.blade), from.group < from.blade);
  }

  LinkEnds cable_ends(CableId cable) const override {
    if (cable < first_green_)
      return {static_cast<Vertex>(cable), adapters() + static_cast<Vertex>(cable / shape_.nodes)};
    if (cable < first_black_) {
      const auto [low, high] = blades_[(cable - first_green_) % blades_.count()];
      const auto first =
          adapters() + static_cast<Vertex>((cable - first_green_) / blades_.count() * shape_.routers);
      return {first + low, first + high, 0, shape_.router_links};
    }
    if (cable < first_blue_) {
      const CableId pair = (cable - first_black_) / shape_.routers;
      const auto group = static_cast<std::uint32_t>(pair / chassis_.count());
      const auto blade = static_cast<std::uint32_t>((cable - first_black_) % shape_.routers);
      const auto [low, high] = chassis_[pair % chassis_.count()];
      return {vertex_of({group, low, blade}), vertex_of({group, high, blade}), 0, shape_.chassis_links};
    }
    const auto [low, high] = groups_[cable - first_blue_];
    return {vertex_of({low, 0, high}), vertex_of({high, 0, low}), 0, shape_.group_links};
  }

  std::string cable_name(CableId cable) const override {
    if (cable < first_green_)
      return fmt::format("local_link_from_router_{}_to_node_{}_{}", cable / shape_.nodes,
                         cable % shape_.nodes, cable);
    const LinkEnds ends = cable_ends(cable);
    const Router from = router(ends.from - adapters());
    const Router to = router(ends.to - adapters());
    if (cable < first_black_)
      return fmt::format("green_link_in_chassis_{}_between_routers_{}_and_{}_{}", from.chassis, from.blade,
                         to.blade, cable);
    if (cable < first_blue_)
      return fmt::format("black_link_in_group_{}_between_chassis_{}_and_{}_blade_{}_{}", from.group,
                         from.chassis, to.chassis, from.blade, cable);
    return fmt::format("blue_link_between_group_{}_and_{}_routers_{}_and_{}_{}", from.group, to.group,
                       ends.from - adapters(), ends.to - adapters(), cable);
  }

  Dragonfly shape_;
  Pairs blades_{shape_.routers};
  Pairs chassis_{shape_.chassis};
  Pairs groups_{shape_.groups};
  CableId first_green_ = adapters();
  CableId first_black_ = first_green_ + blades_.count() * shape_.groups * shape_.chassis;
  CableId first_blue_ = first_black_ + chassis_.count() * shape_.groups * shape_.routers;
};

} // namespace

std::unique_ptr<Graph> make_graph(const Dragonfly& shape, NodeWiring wiring) {
  return std::make_unique<DragonflyGraph>(shape, wiring);
}

} // namespace twinrail::models
