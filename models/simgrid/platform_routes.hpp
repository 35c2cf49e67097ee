#pragma once

#include <map>

#include "core/containers/flat_map.hpp"
#include "models/network/routes.hpp"
#include "models/simgrid/platform_file.hpp"

namespace twinrail::models {

/// The links and routes of a platform file, as SimGrid has them. A route never changes.
class PlatformRoutes final : public Routes {
public:
  /// The platform must outlive it.
  PlatformRoutes(Network& network, std::size_t rail, const LoadedPlatform& platform);

  /// SimGrid has no signal for a change of latency.
  void follow_latency_profiles();

  Vertex adapter_of(Node node, std::uint32_t /*nic*/) const override { return node; }
  std::vector<NetworkLink*> select(const LinkSelector& selector) override;
  /// The first link of each route from the host, and the last of each route to it.
  std::vector<NetworkLink*> links_of_adapter(Vertex adapter) override;
  LinkName name_of(std::size_t position) const override { return {names_[position]}; }

private:
  void find_path(const FlowLabel& label, std::vector<NetworkLink*>& links, NetworkPath& path) override;
  /// Returns why there is none, if so.
  std::string look_up_route(Vertex from, Vertex to, double& latency);
  NetworkLink& own_copy_of(simgrid::s4u::Link& original);
  /// Stands in for a route that is only a distance, as in a Vivaldi zone.
  NetworkLink& boundless_link(Vertex from);
  NetworkLink& add_named_link(std::string name, const NetworkLink& like);
  void require_on(const auto& resource) const;
  void on_bandwidth_changed(const simgrid::s4u::Link& original);

  std::size_t rail_;
  const LoadedPlatform& platform_;
  std::vector<std::string> names_; ///< Of the links.
  std::vector<std::pair<NetworkLink*, const simgrid::s4u::Link*>> with_latency_profile_;
  std::map<Vertex, NetworkLink*> boundless_;
  core::FlatMap<std::uint64_t, NetworkLink*> by_address_;
  std::map<Vertex, std::vector<NetworkLink*>> by_adapter_;
  std::vector<simgrid::s4u::Link*> route_;
};

} // namespace twinrail::models
