#include "models/network/routes.hpp"

#include <cmath>

namespace twinrail::models {

NetworkPath Routes::path(const FlowLabel& label, Links previous) {
  NetworkPath path{.bandwidth = HUGE_VAL, .links = previous};
  found_.clear();
  find_path(label, found_, path);
  path.latency = path.latency_beyond_links;
  for (const NetworkLink* link : found_) {
    path.latency += link->latency;
    path.bandwidth = std::min(path.bandwidth, link->bandwidth);
  }
  if (std::ranges::equal(found_, previous)) return path;

  NetworkLink** const kept =
      std::pmr::polymorphic_allocator<NetworkLink*>(&paths_).allocate(found_.size() + 1);
  *std::ranges::copy(found_, kept).out = nullptr;
  path.links = {kept, found_.size()};
  return path;
}

void Flow::route_by(Routes& routes, const FlowLabel& label) {
  routes_ = &routes;
  label_ = label;
  routes_version_ = routes.version();
  path_ = routes.path(label);
}

void Flow::update_path() {
  if (routes_ == nullptr || routes_version_ == routes_->version()) return;
  routes_version_ = routes_->version();
  path_ = routes_->path(label_, path_.links);
}

} // namespace twinrail::models
