#include "models/network/node_layout.hpp"

#include <hwloc.h>

#include <algorithm>
#include <map>
#include <memory>
#include <stdexcept>

namespace twinrail::models {
namespace {

/// Numbers things in the order in which they are first seen.
class Numbering {
public:
  std::uint32_t of(const void* thing) { return numbers_.try_emplace(thing, numbers_.size()).first->second; }
  std::uint32_t size() const { return static_cast<std::uint32_t>(numbers_.size()); }

private:
  std::map<const void*, std::uint32_t> numbers_;
};

hwloc_obj_t ancestor(hwloc_topology_t topology, hwloc_obj_t thread, hwloc_obj_type_t type,
                     hwloc_obj_t otherwise) {
  hwloc_obj_t found = hwloc_get_ancestor_obj_by_type(topology, type, thread);
  return found != nullptr ? found : otherwise;
}

hwloc_obj_t cache_within(hwloc_obj_t socket, hwloc_obj_t core) {
  hwloc_obj_t largest = core;
  for (hwloc_obj_t above = core->parent; above != nullptr && above->depth > socket->depth;
       above = above->parent) {
    if (hwloc_obj_type_is_dcache(above->type) != 0 &&
        hwloc_bitmap_isequal(above->cpuset, socket->cpuset) == 0)
      largest = above;
  }
  return largest;
}

} // namespace

std::pair<core::Time, double> NodeLayout::between(std::uint32_t one, std::uint32_t other, core::Time latency,
                                                  double bandwidth) const {
  if (seats.empty()) return {latency, bandwidth};
  if (seats[one].socket != seats[other].socket)
    return {same_node.latency.value_or(2 * latency), same_node.bandwidth.value_or(bandwidth / 1.5)};
  if (seats[one].cache != seats[other].cache)
    return {same_socket.latency.value_or(latency), same_socket.bandwidth.value_or(bandwidth)};
  return {same_cache.latency.value_or(latency / 2), same_cache.bandwidth.value_or(1.5 * bandwidth)};
}

Machine machine_from_hwloc(const std::string& xml, Binding binding) {
  hwloc_topology_t topology = nullptr;
  hwloc_topology_init(&topology);
  const std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)> owner(topology, hwloc_topology_destroy);
  if (hwloc_topology_set_xmlbuffer(topology, xml.c_str(), static_cast<int>(xml.size() + 1)) != 0 ||
      hwloc_topology_load(topology) != 0)
    throw std::invalid_argument("hwloc cannot load it");

  Numbering sockets;
  Numbering caches;
  Numbering cores;
  std::map<hwloc_obj_t, std::uint32_t> threads_of_core;
  std::map<std::pair<hwloc_obj_t, std::uint32_t>, std::uint32_t> taken_in_socket;
  std::multimap<std::pair<std::uint32_t, std::uint32_t>, Seat> in_order;
  for (hwloc_obj_t thread = nullptr;
       (thread = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_PU, thread)) != nullptr;) {
    hwloc_obj_t socket = ancestor(topology, thread, HWLOC_OBJ_PACKAGE, hwloc_get_root_obj(topology));
    hwloc_obj_t core = ancestor(topology, thread, HWLOC_OBJ_CORE, thread);
    cores.of(core);
    const std::uint32_t round = binding == Binding::hwthread ? 0 : threads_of_core[core]++;
    const std::uint32_t turn = binding == Binding::socket ? taken_in_socket[{socket, round}]++ : 0;
    in_order.insert({{round, turn}, {sockets.of(socket), caches.of(cache_within(socket, core))}});
  }

  Machine machine{.cores = cores.size()};
  for (const auto& [order, seat] : in_order) machine.seats.push_back(seat);
  return machine;
}

} // namespace twinrail::models
