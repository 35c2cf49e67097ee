#pragma once

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>

namespace twinrail::backends::ofi {

/// The few functions that libfabric exports; the rest are reached through its objects. It is loaded only
/// when a rail needs it, because some of its providers spend 0.2 s in every process that links to it.
struct Library {
  /// Throws Unavailable.
  static const Library& load();

  decltype(&fi_getinfo) getinfo;
  decltype(&fi_dupinfo) dupinfo;
  decltype(&fi_freeinfo) freeinfo;
  decltype(&fi_fabric) fabric;
  decltype(&fi_strerror) strerror;
};

} // namespace twinrail::backends::ofi
