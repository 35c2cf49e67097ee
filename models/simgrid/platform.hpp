#pragma once

#include <functional>
#include <memory>

#include "models/network/network.hpp"
#include "models/network/rail_model.hpp"

namespace twinrail::models {

/// The rails' links and routes, as SimGrid has them, and the loop that drives the event queue. SimGrid's
/// clock and exceptions stay behind this interface.
///
/// SimGrid allows one engine in the life of a process, and leaks it: make this in a forked child.
class Platform {
public:
  /// Throws PlatformError, as do `path` and `run`.
  Platform(EventQueue& events, std::span<const RailModel> rails, std::uint32_t nodes, std::uint64_t seed = 0);
  Platform(const Platform&) = delete;
  Platform& operator=(const Platform&) = delete;
  ~Platform();

  /// The rail's own link model.
  Network& network(std::size_t rail);
  NetworkPath path(std::size_t rail, Node from, Node to);
  /// In flops a second.
  double host_speed(std::size_t rail, Node node) const;
  /// Those of the rail's links that are on a path, in the order that they were first needed.
  void for_each_link(std::size_t rail, const std::function<void(std::string_view name, NetworkLink&)>& visit);

  /// Until the event queue is stopped, or neither events nor frames are left.
  void run();

private:
  struct Engine;
  std::unique_ptr<Engine> engine_;
};

} // namespace twinrail::models
