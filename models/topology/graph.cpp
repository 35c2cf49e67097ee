#include "models/topology/graph.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <optional>

namespace twinrail::models {
namespace {

struct Numbers {
  std::uint32_t first = 0;
  std::optional<std::uint32_t> second;
};

/// From "word3" or "word3.1".
std::optional<Numbers> numbers_after(std::string_view word, std::string_view name) {
  if (!name.starts_with(word)) return std::nullopt;
  const char* const end = name.data() + name.size();
  Numbers numbers;
  auto parsed = std::from_chars(name.data() + word.size(), end, numbers.first);
  if (parsed.ec == std::errc() && parsed.ptr != end && *parsed.ptr == '.')
    parsed = std::from_chars(parsed.ptr + 1, end, numbers.second.emplace());
  return parsed.ec == std::errc() && parsed.ptr == end ? std::optional(numbers) : std::nullopt;
}

} // namespace

Graph::Graph(const std::vector<Vertex>& level_sizes, std::uint32_t ports, NodeWiring wiring)
    : level_starts_{0}, nics_(wiring.nics), nodes_side_by_side_(wiring.wiring == Wiring::by_nic ? ports : 1) {
  for (const Vertex size : level_sizes) level_starts_.push_back(level_starts_.back() + size);
}

LinkEnds Graph::ends_of(LinkId link) const {
  LinkEnds ends = cable_ends(link / 2);
  if (link != forward_link(link / 2)) std::swap(ends.from, ends.to);
  return ends;
}

std::string Graph::link_name(LinkId link) const {
  return cable_name(link / 2) + (link == forward_link(link / 2) ? "_UP" : "_DOWN");
}

Vertex Graph::adapter_of(Node node, std::uint32_t nic) const {
  return (node / nodes_side_by_side_ * nics_ + nic) * nodes_side_by_side_ + node % nodes_side_by_side_;
}

Node Graph::node_of(Vertex adapter) const {
  return adapter / nodes_side_by_side_ / nics_ * nodes_side_by_side_ + adapter % nodes_side_by_side_;
}

std::string Graph::name_of(Vertex vertex) const {
  const std::size_t level = level_of(vertex);
  return level == 0 ? fmt::format("node{}", node_of(vertex))
                    : fmt::format("switch{}.{}", level, vertex - level_start(level));
}

std::vector<Vertex> Graph::vertices_named(std::string_view name) const {
  std::vector<Vertex> found;
  if (const auto node = numbers_after("node", name); node && node->first < adapters()) {
    for (std::uint32_t nic = 0; nic < nics_; ++nic) {
      if (node->second.value_or(nic) == nic && adapter_of(node->first, nic) < adapters())
        found.push_back(adapter_of(node->first, nic));
    }
  } else if (const auto place = numbers_after("switch", name); place && place->second) {
    const std::size_t level = place->first;
    if (level > 0 && level + 1 < level_starts_.size() &&
        *place->second < level_start(level + 1) - level_start(level))
      found.push_back(level_start(level) + *place->second);
  }
  return found;
}

std::vector<LinkId> Graph::links_between(const std::vector<Vertex>& these,
                                         const std::vector<Vertex>& those) const {
  std::vector<LinkId> links;
  for (const Vertex vertex : these) {
    for (const LinkId link : links_from(vertex)) {
      if (std::ranges::count(those, ends_of(link).to) > 0) links.insert(links.end(), {link, opposite(link)});
    }
  }
  return links;
}

std::vector<LinkId> Graph::links_at(Vertex vertex) const {
  std::vector<LinkId> links;
  for (const LinkId link : links_from(vertex)) links.insert(links.end(), {link, opposite(link)});
  return links;
}

} // namespace twinrail::models
