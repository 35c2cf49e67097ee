#include "models/simgrid_zones.hpp"

#include <fmt/core.h>
#include <simgrid/kernel/routing/NetZoneImpl.hpp>
#include <simgrid/s4u/Engine.hpp>
#include <simgrid/s4u/Host.hpp>
#include <simgrid/s4u/NetZone.hpp>

#include <memory>

namespace twinrail::models {
namespace {

namespace sg = simgrid::s4u;

// Only a platform file's speeds are ever used.
constexpr double host_speed = 1e9;
constexpr auto full_duplex = sg::Link::SharingPolicy::SPLITDUPLEX;

std::string zone_name(std::size_t rail) { return fmt::format("twinrail-{}-", rail); }

/// Makes the zone of one generated topology.
class ZoneBuilder {
public:
  ZoneBuilder(sg::NetZone& parent, std::size_t rail, const RailModel& model, std::uint32_t nodes)
      : parent_(parent), name_(zone_name(rail)), bandwidth_(model.bandwidth),
        latency_(core::to_seconds(model.latency)), nodes_(nodes) {}

  Hosts operator()(const Switch& /*unused*/) {
    sg::NetZone* zone = sg::create_star_zone(name_)->set_parent(&parent_);
    for (std::uint32_t node = 0; node < nodes_; ++node) {
      sg::Host* host = add_host(*zone);
      const sg::Link* link =
          zone->create_split_duplex_link(host->get_name(), bandwidth_)->set_latency(latency_ / 2)->seal();
      zone->add_route(host->get_netpoint(), nullptr, nullptr, nullptr,
                      {{link, sg::LinkInRoute::Direction::UP}});
    }
    return seal(zone);
  }

  Hosts operator()(const FatTree& tree) {
    const sg::FatTreeParams shape(static_cast<unsigned>(tree.down.size()), tree.down, tree.up, tree.links);
    return seal(
        sg::create_fatTree_zone(name_, &parent_, shape, host_maker(), bandwidth_, latency_, full_duplex));
  }

  Hosts operator()(const Torus& torus) {
    const std::vector<unsigned long> shape(torus.dimensions.begin(), torus.dimensions.end());
    return seal(
        sg::create_torus_zone(name_, &parent_, shape, host_maker(), bandwidth_, latency_, full_duplex));
  }

  Hosts operator()(const Dragonfly& fly) {
    const sg::DragonflyParams shape({fly.groups, fly.group_links}, {fly.chassis, fly.chassis_links},
                                    {fly.routers, fly.router_links}, fly.nodes);
    return seal(
        sg::create_dragonfly_zone(name_, &parent_, shape, host_maker(), bandwidth_, latency_, full_duplex));
  }

  Hosts operator()(const PlatformFile& /*unused*/) { return {}; }
  Hosts operator()(const WithinNode& /*unused*/) { return {}; }

private:
  sg::Host* add_host(sg::NetZone& zone) {
    return hosts_.emplace_back(
        zone.create_host(fmt::format("{}node{}", name_, hosts_.size()), host_speed)->seal());
  }

  sg::ClusterCallbacks host_maker() {
    return sg::ClusterCallbacks([this](sg::NetZone* zone, const auto& /*coordinates*/, auto /*id*/) {
      using simgrid::kernel::routing::NetPoint;
      return std::pair<NetPoint*, NetPoint*>(add_host(*zone)->get_netpoint(), nullptr);
    });
  }

  Hosts seal(sg::NetZone* zone) {
    zone->seal();
    return std::move(hosts_);
  }

  sg::NetZone& parent_;
  std::string name_;
  double bandwidth_;
  double latency_;
  std::uint32_t nodes_;
  Hosts hosts_;
};

Hosts load_platform_file(sg::Engine& engine, std::size_t rail, const std::string& path, std::uint32_t nodes) {
  // The engine lists hosts by name, and the file's order is wanted. The signal comes twice for each.
  const auto created = std::make_shared<Hosts>();
  sg::Host::on_creation_cb([created](sg::Host& host) {
    if (created->empty() || created->back() != &host) created->push_back(&host);
  });
  try {
    engine.load_platform(path);
  } catch (const std::exception& error) {
    throw PlatformError(rail, fmt::format("SimGrid cannot load {}: {}", path, error.what()));
  }
  if (created->size() < nodes) {
    throw PlatformError(rail, fmt::format("{} has {} hosts and the scenario needs {}; lower ranks or raise "
                                          "ranks_per_node",
                                          path, created->size(), nodes));
  }
  const auto refuse_outage = [rail, path](const auto& resource) {
    if (resource.is_on()) return;
    throw PlatformError(rail, fmt::format("{} turns \"{}\" off; remove its state file, and describe outages "
                                          "under \"faults\"",
                                          path, resource.get_name()));
  };
  sg::Link::on_state_change_cb(refuse_outage);
  sg::Host::on_state_change_cb(refuse_outage);
  return *created;
}

/// A loaded platform is sealed, so generated zones get a second root that shares its models.
sg::NetZone& make_root(const sg::Engine& engine) {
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

} // namespace

std::string_view name_within_rail(std::string_view name, std::size_t rail) {
  const std::string zone = zone_name(rail);
  return name.starts_with(zone) ? name.substr(zone.size()) : name;
}

std::vector<Hosts> build_zones(sg::Engine& engine, std::span<const RailModel> rails, std::uint32_t nodes) {
  std::vector<Hosts> hosts(rails.size());
  for (std::size_t rail = 0; rail < rails.size(); ++rail) {
    if (const auto* file = std::get_if<PlatformFile>(&rails[rail].topology)) {
      hosts[rail] = load_platform_file(engine, rail, file->path, nodes);
    }
  }
  sg::NetZone& root = make_root(engine);
  for (std::size_t rail = 0; rail < rails.size(); ++rail) {
    if (hosts[rail].empty())
      hosts[rail] = std::visit(ZoneBuilder(root, rail, rails[rail], nodes), rails[rail].topology);
  }
  return hosts;
}

} // namespace twinrail::models
