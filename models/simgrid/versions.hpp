#pragma once

// All that differs between SimGrid 3.32 and 4.x.

#include <simgrid/kernel/routing/NetZoneImpl.hpp>
#include <simgrid/s4u/Engine.hpp>
#include <simgrid/s4u/Host.hpp>
#include <simgrid/s4u/NetZone.hpp>
#include <simgrid/version.h>

#include "models/network/rail_model.hpp"

namespace twinrail::models::any_simgrid {

namespace sg = simgrid::s4u;

#if SIMGRID_VERSION >= 33400
inline constexpr const char* picosecond_precision = "--cfg=precision/timing:1e-12";
template <class Resource> void on_turned_on_or_off(const auto& callback) { Resource::on_onoff_cb(callback); }
#else
inline constexpr const char* picosecond_precision = "--cfg=surf/precision:1e-12";
template <class Resource> void on_turned_on_or_off(const auto& callback) {
  Resource::on_state_change_cb(callback);
}
#endif

/// A zone that is yet to be made, and what each of its links is to be like.
struct ZonePlan {
  sg::NetZone& parent;
  std::string name;
  double bandwidth;
  double latency;
  std::function<sg::Host*(sg::NetZone&)> add_host;
};

inline constexpr auto full_duplex = sg::Link::SharingPolicy::SPLITDUPLEX;

#if SIMGRID_VERSION >= 40000

inline sg::NetZone& root_for_new_zones(const sg::Engine& engine) { return *engine.get_netzone_root(); }

inline sg::Host* add_host(sg::NetZone& zone, const std::string& name, double speed) {
  return zone.add_host(name, speed);
}

inline sg::Link* add_duplex_link(sg::NetZone& zone, const std::string& name, double bandwidth) {
  return zone.add_split_duplex_link(name, bandwidth);
}

inline sg::NetZone* add_zone(const ZonePlan& plan, const Switch& /*unused*/) {
  return plan.parent.add_netzone_star(plan.name);
}

/// Both ways between a host and the middle of its star.
inline void add_spoke(sg::NetZone& star, const sg::Host& host, const sg::Link& link) {
  star.add_route(&host, nullptr, {{&link, sg::LinkInRoute::Direction::UP}});
}

inline sg::NetZone* with_hosts(sg::NetZone* zone, const ZonePlan& plan) {
  return zone->set_host_cb([&plan](sg::NetZone* own, const auto&, auto) { return plan.add_host(*own); });
}

inline sg::NetZone* add_zone(const ZonePlan& plan, const FatTree& tree) {
  return with_hosts(plan.parent.add_netzone_fatTree(plan.name, tree.down.size(), tree.down, tree.up,
                                                    tree.links, plan.bandwidth, plan.latency, full_duplex),
                    plan);
}

inline sg::NetZone* add_zone(const ZonePlan& plan, const Torus& torus) {
  return with_hosts(plan.parent.add_netzone_torus(plan.name,
                                                  {torus.dimensions.begin(), torus.dimensions.end()},
                                                  plan.bandwidth, plan.latency, full_duplex),
                    plan);
}

inline sg::NetZone* add_zone(const ZonePlan& plan, const Dragonfly& fly) {
  return with_hosts(plan.parent.add_netzone_dragonfly(plan.name, {fly.groups, fly.group_links},
                                                      {fly.chassis, fly.chassis_links},
                                                      {fly.routers, fly.router_links}, fly.nodes,
                                                      plan.bandwidth, plan.latency, full_duplex),
                    plan);
}

#else

// The last of the 3.x releases deprecate some of these, and still have them.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

/// A loaded platform is sealed, so generated zones get a second root that shares its models.
inline sg::NetZone& root_for_new_zones(const sg::Engine& engine) {
  const sg::NetZone* loaded = engine.get_netzone_root();
  sg::NetZone& root = *sg::create_full_zone("twinrail");
  if (loaded != nullptr) {
    const auto& from = *loaded->get_impl();
    auto& to = *root.get_impl();
    to.set_network_model(from.get_network_model());
    to.set_cpu_pm_model(from.get_cpu_pm_model());
    to.set_cpu_vm_model(from.get_cpu_vm_model());
    to.set_disk_model(from.get_disk_model());
    to.set_host_model(from.get_host_model());
  }
  return root;
}

inline sg::Host* add_host(sg::NetZone& zone, const std::string& name, double speed) {
  return zone.create_host(name, speed);
}

inline sg::Link* add_duplex_link(sg::NetZone& zone, const std::string& name, double bandwidth) {
  return zone.create_split_duplex_link(name, bandwidth);
}

inline sg::NetZone* add_zone(const ZonePlan& plan, const Switch& /*unused*/) {
  return sg::create_star_zone(plan.name)->set_parent(&plan.parent);
}

inline void add_spoke(sg::NetZone& star, const sg::Host& host, const sg::Link& link) {
  star.add_route(host.get_netpoint(), nullptr, nullptr, nullptr, {{&link, sg::LinkInRoute::Direction::UP}});
}

inline sg::ClusterCallbacks hosts_for(const ZonePlan& plan) {
  return sg::ClusterCallbacks([&plan](sg::NetZone* zone, const auto& /*coordinates*/, auto /*id*/) {
    using simgrid::kernel::routing::NetPoint;
    return std::pair<NetPoint*, NetPoint*>(plan.add_host(*zone)->get_netpoint(), nullptr);
  });
}

inline sg::NetZone* add_zone(const ZonePlan& plan, const FatTree& tree) {
  const sg::FatTreeParams shape(static_cast<unsigned>(tree.down.size()), tree.down, tree.up, tree.links);
  return sg::create_fatTree_zone(plan.name, &plan.parent, shape, hosts_for(plan), plan.bandwidth,
                                 plan.latency, full_duplex);
}

inline sg::NetZone* add_zone(const ZonePlan& plan, const Torus& torus) {
  return sg::create_torus_zone(plan.name, &plan.parent, {torus.dimensions.begin(), torus.dimensions.end()},
                               hosts_for(plan), plan.bandwidth, plan.latency, full_duplex);
}

inline sg::NetZone* add_zone(const ZonePlan& plan, const Dragonfly& fly) {
  const sg::DragonflyParams shape({fly.groups, fly.group_links}, {fly.chassis, fly.chassis_links},
                                  {fly.routers, fly.router_links}, fly.nodes);
  return sg::create_dragonfly_zone(plan.name, &plan.parent, shape, hosts_for(plan), plan.bandwidth,
                                   plan.latency, full_duplex);
}

#pragma GCC diagnostic pop
#endif

} // namespace twinrail::models::any_simgrid
