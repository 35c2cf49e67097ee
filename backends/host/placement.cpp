#include "backends/host/placement.hpp"

#include <hwloc.h>
#include <sys/utsname.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "twinrail/errors.hpp"

namespace twinrail::backends {
namespace {

using Bitmap = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;

Bitmap new_bitmap() { return {hwloc_bitmap_alloc(), hwloc_bitmap_free}; }

std::vector<unsigned> members(hwloc_const_bitmap_t set) {
  std::vector<unsigned> ids;
  for (int id = hwloc_bitmap_first(set); id >= 0; id = hwloc_bitmap_next(set, id))
    ids.push_back(static_cast<unsigned>(id));
  return ids;
}

Bitmap current_binding(hwloc_topology_t topology) {
  Bitmap binding = new_bitmap();
  if (hwloc_get_cpubind(topology, binding.get(), HWLOC_CPUBIND_PROCESS) != 0) {
    throw Unavailable("hwloc cannot read this process's binding; allow sched_getaffinity");
  }
  return binding;
}

void look_for_adapters(hwloc_topology_t topology) {
  hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
  // Linux lists the buses itself. The first would only look up their names, and the rest start GPU drivers.
  for (const char* component : {"pci", "gl", "opencl", "cuda", "nvml", "rsmi", "levelzero"})
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, component);
}

} // namespace

Placement::Placement(bool with_adapters) {
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) == 0) topology_.reset(topology, hwloc_topology_destroy);
  if (topology_ && with_adapters) look_for_adapters(topology);
  if (!topology_ || hwloc_topology_load(topology) != 0) {
    throw Unavailable("hwloc cannot read this machine's topology; check that lstopo works");
  }
  const Bitmap allowed = current_binding(topology);
  const Bitmap usable = new_bitmap();
  const int depth = hwloc_get_type_or_below_depth(topology, HWLOC_OBJ_CORE);
  for (hwloc_obj_t core = nullptr; (core = hwloc_get_next_obj_by_depth(topology, depth, core)) != nullptr;) {
    hwloc_bitmap_and(usable.get(), core->cpuset, allowed.get());
    if (hwloc_bitmap_iszero(usable.get()) == 0) cores_.push_back(members(usable.get()));
  }
  if (cores_.empty())
    throw Unavailable("hwloc finds no core that this process may use; check that lstopo works");
}

std::vector<Placement::Core> Placement::cores_near(const Device& device) const {
  std::vector<Core> near;
  for (hwloc_obj_t each = nullptr; (each = hwloc_get_next_osdev(topology_.get(), each)) != nullptr;) {
    if (each->name != device.adapter()) continue;
    const hwloc_const_cpuset_t around = hwloc_get_non_io_ancestor_obj(topology_.get(), each)->cpuset;
    std::ranges::copy_if(cores_, std::back_inserter(near),
                         [&](const Core& core) { return hwloc_bitmap_isset(around, core.front()) != 0; });
  }
  return near;
}

Placement::Core Placement::choose(Turn turn, std::span<const Device> devices) const {
  std::vector<Core> near;
  for (const Device& device : devices) {
    if (near.empty()) near = cores_near(device);
  }
  // A core of its own helps a rank more than one near the adapter does.
  return turn.ranks <= near.size() ? near[turn.position] : cores_[turn.position % cores_.size()];
}

Placement::Core Placement::bind(const Core& core) const {
  const Bitmap wanted = new_bitmap();
  for (const unsigned id : core) hwloc_bitmap_set(wanted.get(), id);
  // If the kernel refuses, the rank runs unbound, and the result shows the cores that it really has.
  hwloc_set_cpubind(topology_.get(), wanted.get(), HWLOC_CPUBIND_PROCESS);
  return members(current_binding(topology_.get()).get());
}

std::string Placement::host_name() {
  utsname names{};
  uname(&names);
  return names.nodename;
}

std::string Placement::node_identity() {
  std::string identity;
  std::getline(std::ifstream("/proc/sys/kernel/random/boot_id"), identity);
  std::error_code absent;
  for (const char* space : {"/proc/self/ns/pid", "/proc/self/ns/net", "/proc/self/ns/ipc"})
    identity += std::filesystem::read_symlink(space, absent).string();
  return identity + host_name();
}

} // namespace twinrail::backends
