#pragma once

#include <functional>
#include <memory_resource>

#include "models/network/network.hpp"

namespace twinrail::models {

struct LinkName {
  std::string name;
  // In a generated topology:
  std::string from;
  std::string to;
  std::uint32_t cable = 0; ///< Tells apart the links that have the same ends.
};

/// The links that a fault names: all those of one switch or of a platform's link, or those between two ends.
using LinkSelector = std::vector<std::string>;

/// One rail's links, and the paths over them. A link is made when it is first needed.
class Routes {
public:
  explicit Routes(Network& network) : network_(network) {}
  virtual ~Routes() = default;

  Network& network() const { return network_; }
  virtual Vertex adapter_of(Node node, std::uint32_t nic) const = 0;
  /// Throws PlatformError.
  NetworkPath path(const FlowLabel& label, Links previous = {});

  virtual std::vector<NetworkLink*> select(const LinkSelector& selector) = 0;
  /// In both directions.
  virtual std::vector<NetworkLink*> links_of_adapter(Vertex adapter) = 0;
  /// In the order that they were first needed.
  Links links() const { return links_; }
  virtual LinkName name_of(std::size_t position) const = 0;

  /// It changes whenever paths may have.
  std::uint32_t version() const { return version_; }
  /// Some link's `known_outages` have changed.
  virtual void on_outage_changed() {}

  bool has_faults = false; ///< One of its links has been down or slow.

protected:
  NetworkLink& add_link(const NetworkLink& like) { return *links_.emplace_back(&network_.add_link(like)); }
  /// Appends the path's links. Sets what else it knows that does not follow from them.
  virtual void find_path(const FlowLabel& label, std::vector<NetworkLink*>& links, NetworkPath& path) = 0;
  void invalidate_paths() { ++version_; }

private:
  Network& network_;
  std::vector<NetworkLink*> links_;
  std::vector<NetworkLink*> found_;
  std::pmr::monotonic_buffer_resource paths_;
  std::uint32_t version_ = 0;
};

} // namespace twinrail::models
