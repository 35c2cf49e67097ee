#include "backends/placement.hpp"

#include <hwloc.h>
#include <sys/utsname.h>

#include "backends/unavailable.hpp"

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

} // namespace

Placement::Placement() {
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) == 0) topology_.reset(topology, hwloc_topology_destroy);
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

std::vector<unsigned> Placement::bind(std::size_t rank) const {
  const Bitmap wanted = new_bitmap();
  for (const unsigned id : cores_[rank % cores_.size()]) hwloc_bitmap_set(wanted.get(), id);
  // A refusal is no reason to stop, and shows in what is read back.
  hwloc_set_cpubind(topology_.get(), wanted.get(), HWLOC_CPUBIND_PROCESS);
  return members(current_binding(topology_.get()).get());
}

std::string Placement::host_name() {
  utsname names{};
  uname(&names);
  return names.nodename;
}

} // namespace twinrail::backends
