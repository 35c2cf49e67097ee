#include "models/network/rail_model.hpp"

#include <algorithm>

namespace twinrail::models {
namespace {

std::uint64_t saturating_product(const std::vector<std::uint32_t>& factors) {
  std::uint64_t product = 1;
  for (const std::uint32_t factor : factors) product = std::min<std::uint64_t>(product * factor, UINT32_MAX);
  return product;
}

} // namespace

std::optional<std::uint64_t> node_count(const Topology& topology) {
  if (const auto* tree = std::get_if<FatTree>(&topology)) return saturating_product(tree->down);
  if (const auto* torus = std::get_if<Torus>(&topology)) return saturating_product(torus->dimensions);
  if (const auto* fly = std::get_if<Dragonfly>(&topology)) {
    return saturating_product({fly->groups, fly->chassis, fly->routers, fly->nodes});
  }
  return std::nullopt;
}

} // namespace twinrail::models
