#include "models/simgrid/zones.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <fmt/core.h>
#include <sys/mman.h>

#include <filesystem>
#include <fstream>
#include <memory>

#include "models/simgrid/versions.hpp"

namespace twinrail::models {
namespace {

namespace sg = simgrid::s4u;

// Only a platform file's speeds are ever used.
constexpr double host_speed = 1e9;

std::string zone_name(std::size_t rail) { return fmt::format("twinrail-{}-", rail); }

/// Makes the zone of one generated topology.
class ZoneBuilder {
public:
  ZoneBuilder(sg::NetZone& parent, std::size_t rail, const RailModel& model, std::uint32_t nodes)
      : plan_{parent, zone_name(rail), model.bandwidth, core::to_seconds(model.latency),
              [this](sg::NetZone& zone) { return add_host(zone); }},
        nodes_(nodes) {}

  Hosts operator()(const Switch& star) {
    sg::NetZone& zone = *any_simgrid::add_zone(plan_, star);
    for (std::uint32_t node = 0; node < nodes_; ++node) {
      const sg::Host& host = *add_host(zone);
      sg::Link* link = any_simgrid::add_duplex_link(zone, host.get_name(), plan_.bandwidth);
      any_simgrid::add_spoke(zone, host, *link->set_latency(plan_.latency / 2)->seal());
    }
    return seal(zone);
  }

  // A dimension of 1 adds no route, and SimGrid would give two of them the same link.
  Hosts operator()(Torus torus) {
    std::erase(torus.dimensions, 1U);
    if (torus.dimensions.empty()) torus.dimensions = {1};
    return seal(*any_simgrid::add_zone(plan_, torus));
  }

  Hosts operator()(const auto& shape) { return seal(*any_simgrid::add_zone(plan_, shape)); }
  Hosts operator()(const PlatformFile& /*unused*/) { return {}; }
  Hosts operator()(const WithinNode& /*unused*/) { return {}; }

private:
  sg::Host* add_host(sg::NetZone& zone) {
    const std::string name = fmt::format("{}node{}", plan_.name, hosts_.size());
    return hosts_.emplace_back(any_simgrid::add_host(zone, name, host_speed)->seal());
  }

  Hosts seal(sg::NetZone& zone) {
    zone.seal();
    return std::move(hosts_);
  }

  any_simgrid::ZonePlan plan_;
  std::uint32_t nodes_;
  Hosts hosts_;
};

/// SimGrid parses only files, so the text is given to it as one in memory.
void parse_platform(sg::Engine& engine, std::size_t rail, const PlatformFile& file) {
  const std::string copy = fmt::format("/proc/self/fd/{}", memfd_create("twinrail platform", MFD_CLOEXEC));
  std::ofstream(copy) << file.text;
  // SimGrid looks there for the files that a platform names.
  sg::Engine::set_config("path", std::filesystem::absolute(file.path).parent_path().string());
  try {
    engine.load_platform(copy);
  } catch (const std::exception& error) {
    throw PlatformError(rail,
                        fmt::format("SimGrid cannot load {}: {}", file.path,
                                    boost::replace_all_copy(std::string(error.what()), copy, file.path)));
  }
}

Hosts load_platform_file(sg::Engine& engine, std::size_t rail, const PlatformFile& file,
                         std::uint32_t nodes) {
  const std::string& path = file.path;
  // The engine lists hosts by name, and the file's order is wanted. The signal comes twice for each.
  const auto created = std::make_shared<Hosts>();
  sg::Host::on_creation_cb([created](sg::Host& host) {
    if (created->empty() || created->back() != &host) created->push_back(&host);
  });
  parse_platform(engine, rail, file);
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
  any_simgrid::on_turned_on_or_off<sg::Link>(refuse_outage);
  any_simgrid::on_turned_on_or_off<sg::Host>(refuse_outage);
  return *created;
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
      hosts[rail] = load_platform_file(engine, rail, *file, nodes);
    }
  }
  sg::NetZone& root = any_simgrid::root_for_new_zones(engine);
  for (std::size_t rail = 0; rail < rails.size(); ++rail) {
    if (hosts[rail].empty())
      hosts[rail] = std::visit(ZoneBuilder(root, rail, rails[rail], nodes), rails[rail].topology);
  }
  return hosts;
}

} // namespace twinrail::models
