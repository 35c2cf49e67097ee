#include "models/simgrid/platform_routes.hpp"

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

std::uint64_t address_of(const sg::Link& link) { return reinterpret_cast<std::uintptr_t>(&link); }

NetworkLink::Sharing sharing_of(const sg::Link& link) {
  using enum sg::Link::SharingPolicy;
  const auto policy = link.get_sharing_policy();
  if (policy == FATPIPE) return NetworkLink::Sharing::unlimited;
  return policy == SHARED || policy == SPLITDUPLEX ? NetworkLink::Sharing::shared
                                                   : NetworkLink::Sharing::by_a_rule;
}

/// SimGrid parses only files, so the text is given to it as one in memory.
void parse_platform(std::size_t rail, const PlatformFile& file) {
  const std::string copy = fmt::format("/proc/self/fd/{}", memfd_create("twinrail platform", MFD_CLOEXEC));
  std::ofstream(copy) << file.text;
  // SimGrid looks there for the files that a platform names.
  sg::Engine::set_config("path", std::filesystem::absolute(file.path).parent_path().string());
  try {
    sg::Engine::get_instance()->load_platform(copy);
  } catch (const std::exception& error) {
    throw PlatformError(rail,
                        fmt::format("SimGrid cannot load {}: {}", file.path,
                                    boost::replace_all_copy(std::string(error.what()), copy, file.path)));
  }
}

} // namespace

Hosts load_platform_file(std::size_t rail, const PlatformFile& file, std::uint32_t nodes) {
  const std::string& path = file.path;
  // The engine lists hosts by name, and the file's order is wanted. The signal comes twice for each.
  const auto created = std::make_shared<Hosts>();
  sg::Host::on_creation_cb([created](sg::Host& host) {
    if (created->empty() || created->back() != &host) created->push_back(&host);
  });
  parse_platform(rail, file);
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

PlatformRoutes::PlatformRoutes(Network& network, std::size_t rail, Hosts hosts, std::uint32_t nodes)
    : Routes(network), rail_(rail), hosts_(std::move(hosts)), nodes_(nodes) {
  sg::Link::on_bandwidth_change_cb([this](const sg::Link& link) { on_bandwidth_changed(link); });
}

// Links

NetworkLink& PlatformRoutes::own_copy_of(sg::Link& original) {
  NetworkLink*& link = by_address_[address_of(original)];
  if (link == nullptr) {
    link = &add_link({.bandwidth = original.get_bandwidth(),
                      .latency = core::from_seconds(original.get_latency()),
                      .sharing = sharing_of(original),
                      .in_simgrid = &original});
  }
  return *link;
}

void PlatformRoutes::on_bandwidth_changed(const sg::Link& original) {
  NetworkLink* const* link = by_address_.find(address_of(original));
  // The flow model sets the speed of a slowed link, and that is reported here too.
  if (link == nullptr || original.get_bandwidth() == (*link)->speed()) return;
  (*link)->bandwidth = original.get_bandwidth();
  network().on_speed_changed(**link);
}

LinkName PlatformRoutes::name_of(std::size_t position) const {
  return {links()[position]->in_simgrid->get_name()};
}

std::vector<NetworkLink*> PlatformRoutes::select(const LinkSelector& selector) {
  std::vector<NetworkLink*> found;
  for (const char* direction : {"", "_UP", "_DOWN"}) {
    if (sg::Link* link = sg::Link::by_name_or_null(selector.front() + direction))
      found.push_back(&own_copy_of(*link));
  }
  if (found.empty())
    throw PlatformError(rail_, fmt::format("it has no link \"{}\" for a fault to strike", selector.front()));
  return found;
}

std::vector<NetworkLink*> PlatformRoutes::links_of_adapter(Vertex adapter) {
  const auto [entry, is_new] = by_adapter_.try_emplace(adapter);
  std::vector<NetworkLink*>& found = entry->second;
  const auto note = [&](sg::Link& original) {
    NetworkLink& link = own_copy_of(original);
    if (std::ranges::count(found, &link) == 0) found.push_back(&link);
  };
  double latency = 0;
  for (Vertex other = 0; is_new && other < nodes_; ++other) {
    if (other != adapter && look_up_route(adapter, other, latency).empty()) note(*route_.front());
    if (other != adapter && look_up_route(other, adapter, latency).empty()) note(*route_.back());
  }
  return found;
}

// Paths

std::string PlatformRoutes::look_up_route(Vertex from, Vertex to, double& latency) {
  route_.clear();
  try {
    hosts_[from]->route_to(hosts_[to], route_, &latency);
  } catch (const std::exception& error) {
    return fmt::format("is missing ({}); add it to the platform", error.what());
  }
  return route_.empty() ? "is missing; add it to the platform" : "";
}

void PlatformRoutes::find_path(const FlowLabel& label, std::vector<NetworkLink*>& links, NetworkPath& path) {
  path.from = hosts_[label.from];
  path.to = hosts_[label.to];
  const auto refuse = [&](std::string_view why) {
    throw PlatformError(rail_, fmt::format("the route from host \"{}\" to \"{}\" {}", path.from->get_name(),
                                           path.to->get_name(), why));
  };

  double latency = 0;
  if (const std::string why = look_up_route(label.from, label.to, latency); !why.empty()) refuse(why);
  path.latency_beyond_links = core::from_seconds(latency);
  for (sg::Link* original : route_) {
    const NetworkLink& link = *links.emplace_back(&own_copy_of(*original));
    path.latency_beyond_links -= link.latency;
    if (network().delivers() && link.sharing == NetworkLink::Sharing::by_a_rule)
      refuse(R"(has a Wi-Fi link, which is no queue; set "model" to "flow")");
    if (link.bandwidth <= 0) refuse("has a link with no bandwidth; give it some");
  }
}

} // namespace twinrail::models
