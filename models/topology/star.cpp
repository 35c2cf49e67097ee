#include <fmt/core.h>

#include "models/topology/graph.hpp"

namespace twinrail::models {
namespace {

/// One switch. A cable has its adapter's number, and goes forward from it.
class StarGraph final : public Graph {
public:
  StarGraph(std::uint32_t nics, std::uint32_t nodes) : Graph({nodes * nics, 1}, 1, {nics}) {}

  std::size_t next_hops(Vertex at, Vertex destination, std::vector<LinkId>& hops) const override {
    hops.push_back(at < adapters() ? forward_link(at) : backward_link(destination));
    return 0;
  }

  std::vector<LinkId> links_from(Vertex at) const override {
    if (at < adapters()) return {forward_link(at)};
    std::vector<LinkId> links(adapters());
    for (Vertex adapter = 0; adapter < adapters(); ++adapter) links[adapter] = backward_link(adapter);
    return links;
  }

private:
  LinkEnds cable_ends(CableId cable) const override { return {static_cast<Vertex>(cable), adapters()}; }

  std::string cable_name(CableId cable) const override {
    const auto adapter = static_cast<Vertex>(cable);
    return nics() == 1 ? name_of(adapter) : fmt::format("{}_nic{}", name_of(adapter), nic_of(adapter));
  }
};

} // namespace

std::unique_ptr<Graph> make_graph(Switch /*shape*/, NodeWiring wiring, std::uint32_t nodes) {
  return std::make_unique<StarGraph>(wiring.nics, nodes);
}

} // namespace twinrail::models
