#include "models/network/rail_model.hpp"

#include <algorithm>
#include <cmath>

namespace twinrail::models {
namespace {

std::uint64_t saturating_product(const std::vector<std::uint32_t>& factors) {
  std::uint64_t product = 1;
  for (const std::uint32_t factor : factors) product = std::min<std::uint64_t>(product * factor, UINT32_MAX);
  return product;
}

} // namespace

double LossRecovery::mean_window(double loss) const { return packet_size * std::sqrt(1.5 / loss); }

core::Time LossRecovery::time_for(std::uint32_t timeouts, core::Time latency) const {
  core::Time total{};
  for (std::uint32_t earlier = 0; earlier < timeouts; ++earlier)
    total += core::backed_off(std::max(least_timeout, 3 * latency), earlier, longest_timeout);
  return total;
}

std::optional<std::uint64_t> port_count(const Topology& topology) {
  if (const auto* tree = std::get_if<FatTree>(&topology)) return saturating_product(tree->down);
  if (const auto* torus = std::get_if<Torus>(&topology)) return saturating_product(torus->dimensions);
  if (const auto* fly = std::get_if<Dragonfly>(&topology)) {
    return saturating_product({fly->groups, fly->chassis, fly->routers, fly->nodes});
  }
  return std::nullopt;
}

std::unique_ptr<Graph> RailModel::graph(std::uint32_t nodes) const {
  if (const auto* star = std::get_if<Switch>(&topology)) return make_graph(*star, *this, nodes);
  if (const auto* tree = std::get_if<FatTree>(&topology)) return make_graph(*tree, *this);
  if (const auto* torus = std::get_if<Torus>(&topology)) return make_graph(*torus);
  if (const auto* fly = std::get_if<Dragonfly>(&topology)) return make_graph(*fly, *this);
  return nullptr;
}

} // namespace twinrail::models
