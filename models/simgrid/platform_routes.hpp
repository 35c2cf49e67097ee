#pragma once

#include <map>

#include "core/containers/flat_map.hpp"
#include "models/network/rail_model.hpp"
#include "models/network/routes.hpp"

namespace twinrail::models {

using Hosts = std::vector<simgrid::s4u::Host*>;

/// Returns the hosts in the file's order. It must come before any zone is made, and only once, because the
/// names in such files are global to SimGrid.
Hosts load_platform_file(std::size_t rail, const PlatformFile& file, std::uint32_t nodes);

/// The links and routes of a platform file, as SimGrid has them. A route never changes.
class PlatformRoutes final : public Routes {
public:
  PlatformRoutes(Network& network, std::size_t rail, Hosts hosts, std::uint32_t nodes);

  Vertex adapter_of(Node node, std::uint32_t /*nic*/) const override { return node; }
  std::vector<NetworkLink*> select(const LinkSelector& selector) override;
  /// The first link of each route from the host, and the last of each route to it.
  std::vector<NetworkLink*> links_of_adapter(Vertex adapter) override;
  LinkName name_of(std::size_t position) const override;

private:
  void find_path(const FlowLabel& label, std::vector<NetworkLink*>& links, NetworkPath& path) override;
  /// Returns why there is none, if so.
  std::string look_up_route(Vertex from, Vertex to, double& latency);
  NetworkLink& own_copy_of(simgrid::s4u::Link& original);
  void on_bandwidth_changed(const simgrid::s4u::Link& original);

  std::size_t rail_;
  Hosts hosts_;
  std::uint32_t nodes_;
  core::FlatMap<std::uint64_t, NetworkLink*> by_address_;
  std::map<Vertex, std::vector<NetworkLink*>> by_adapter_;
  std::vector<simgrid::s4u::Link*> route_;
};

} // namespace twinrail::models
