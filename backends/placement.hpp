#pragma once

#include <memory>
#include <string>
#include <vector>

struct hwloc_topology;

namespace twinrail::backends {

/// Deals the cores that this process may use out to local ranks, in turn.
class Placement {
public:
  Placement();

  std::size_t cores() const { return cores_.size(); }
  /// Binds the calling process. Returns the logical processors that it then really has.
  std::vector<unsigned> bind(std::size_t rank) const;

  static std::string host_name();

private:
  std::shared_ptr<hwloc_topology> topology_;
  std::vector<std::vector<unsigned>> cores_;
};

} // namespace twinrail::backends
