#include "models/simgrid/platform_routes.hpp"

#include <fmt/core.h>

#include "models/simgrid/versions.hpp"

namespace twinrail::models {
namespace {

namespace sg = simgrid::s4u;

std::uint64_t address_of(const sg::Link& link) { return reinterpret_cast<std::uintptr_t>(&link); }

} // namespace

void PlatformRoutes::require_on(const auto& resource) const {
  if (resource.is_on()) return;
  throw PlatformError(
      rail_, fmt::format(R"({} turns "{}" off; remove its state file, and describe outages under "faults")",
                         platform_.path, resource.get_name()));
}

PlatformRoutes::PlatformRoutes(Network& network, std::size_t rail, const LoadedPlatform& platform)
    : Routes(network), rail_(rail), platform_(platform) {
  // What a profile does at time zero has been done while loading.
  for (const sg::Host* host : platform.hosts) require_on(*host);
  any_simgrid::on_turned_on_or_off<sg::Host>([this](const sg::Host& host) {
    if (std::ranges::count(platform_.hosts, &host) > 0) require_on(host);
  });
  any_simgrid::on_turned_on_or_off<sg::Link>([this](const sg::Link& link) {
    if (by_address_.find(address_of(link)) != nullptr) require_on(link);
  });
  sg::Link::on_bandwidth_change_cb([this](const sg::Link& link) { on_bandwidth_changed(link); });
}

// Links

NetworkLink& PlatformRoutes::add_named_link(std::string name, const NetworkLink& like) {
  names_.push_back(std::move(name));
  return add_link(like);
}

NetworkLink& PlatformRoutes::own_copy_of(sg::Link& original) {
  NetworkLink*& link = by_address_[address_of(original)];
  if (link != nullptr) return *link;
  require_on(original);
  const bool is_fat_pipe = original.get_sharing_policy() == sg::Link::SharingPolicy::FATPIPE;
  NetworkLink like{.bandwidth = original.get_bandwidth(),
                   .latency = core::from_seconds(original.get_latency()),
                   .sharing = is_fat_pipe ? NetworkLink::Sharing::unlimited : NetworkLink::Sharing::shared,
                   .in_simgrid = &original};
  // While all stations have one rate, the air is an ordinary link, which each hop crosses once.
  if (const auto wifi = platform_.wifi_bandwidths.find(original.get_name());
      wifi != platform_.wifi_bandwidths.end()) {
    like.bandwidth = wifi->second;
    like.in_simgrid = nullptr;
  }
  link = &add_named_link(original.get_name(), like);
  if (platform_.links_with_latency_profile.contains(original.get_name()))
    with_latency_profile_.emplace_back(link, &original);
  return *link;
}

NetworkLink& PlatformRoutes::boundless_link(Vertex from) {
  constexpr double bytes_a_second = 1e15;
  NetworkLink*& link = boundless_[from];
  if (link == nullptr)
    link = &add_named_link(platform_.hosts[from]->get_name(), {.bandwidth = bytes_a_second});
  return *link;
}

void PlatformRoutes::follow_latency_profiles() {
  for (const auto& [link, original] : with_latency_profile_) {
    const Time latency = core::from_seconds(original->get_latency());
    if (std::exchange(link->latency, latency) != latency) invalidate_paths();
  }
}

void PlatformRoutes::on_bandwidth_changed(const sg::Link& original) {
  NetworkLink* const* link = by_address_.find(address_of(original));
  // The flow model sets the speed of a slowed link, and that is reported here too.
  if (link == nullptr || original.get_bandwidth() == (*link)->speed()) return;
  (*link)->bandwidth = original.get_bandwidth();
  network().on_speed_changed(**link);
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
  for (Vertex other = 0; is_new && other < platform_.hosts.size(); ++other) {
    if (other == adapter) continue;
    if (look_up_route(adapter, other, latency).empty() && !route_.empty()) note(*route_.front());
    if (look_up_route(other, adapter, latency).empty() && !route_.empty()) note(*route_.back());
  }
  return found;
}

// Paths

std::string PlatformRoutes::look_up_route(Vertex from, Vertex to, double& latency) {
  route_.clear();
  try {
    platform_.hosts[from]->route_to(platform_.hosts[to], route_, &latency);
  } catch (const std::exception& error) {
    return fmt::format("is missing ({}); add it to the platform", error.what());
  }
  return route_.empty() && latency <= 0 ? "is missing; add it to the platform" : "";
}

void PlatformRoutes::find_path(const FlowLabel& label, std::vector<NetworkLink*>& links, NetworkPath& path) {
  path.from = platform_.hosts[label.from];
  path.to = platform_.hosts[label.to];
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
    if (link.bandwidth <= 0) refuse("has a link with no bandwidth; give it some");
  }
  if (route_.empty()) links.push_back(&boundless_link(label.from));
  if (!std::ranges::equal(links, route_, {}, &NetworkLink::in_simgrid)) path.from = path.to = nullptr;
}

} // namespace twinrail::models
