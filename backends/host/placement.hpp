#pragma once

#include <memory>

#include "backends/host/devices.hpp"

struct hwloc_topology;

namespace twinrail::backends {

/// A rank's place among the ranks of its node that may use the same cores.
struct Turn {
  std::size_t position = 0;
  std::size_t ranks = 1;
};

/// Deals the cores that this process may use out to local ranks.
class Placement {
public:
  /// Logical processors.
  using Core = std::vector<unsigned>;

  /// Finding the adapters takes time, so it is done only on request.
  explicit Placement(bool with_adapters);

  const std::vector<Core>& cores() const { return cores_; }
  /// One near the first of the devices that is on a bus, provided that all the ranks fit there.
  Core choose(Turn turn, std::span<const Device> devices) const;
  /// Binds the calling process. Returns what it then really has.
  Core bind(const Core& core) const;

  static std::string host_name();
  /// The same in processes that can share memory, signals and a loopback interface.
  static std::string node_identity();

private:
  std::vector<Core> cores_near(const Device& device) const;

  std::shared_ptr<hwloc_topology> topology_;
  std::vector<Core> cores_;
};

} // namespace twinrail::backends
