#pragma once

#include <memory>

#include "models/network/rail_model.hpp"
#include "models/network/routes.hpp"

namespace twinrail::models {

/// The rails' networks and routes, and the loop that drives the event queue. SimGrid's clock and exceptions
/// stay behind this interface.
///
/// SimGrid allows one engine in the life of a process, and leaks it: make this in a forked child.
class Platform {
public:
  /// Throws PlatformError, as does `run`.
  Platform(EventQueue& events, std::span<const RailModel> rails, std::uint32_t nodes, std::uint64_t seed = 0);
  Platform(const Platform&) = delete;
  Platform& operator=(const Platform&) = delete;
  ~Platform();

  /// Null for a rail within the nodes.
  Routes* routes(std::size_t rail);
  /// In flops a second. It needs a platform file.
  double host_speed(Node node) const;
  /// What of a platform file is not honoured.
  const std::vector<std::string>& notes() const;
  /// The queue model counts what its links carry in any case.
  void count_flows_on_links();
  /// The most flows that were in the flow model's solver at one time, if it has had far more work than the
  /// rest of the simulation.
  std::optional<std::uint64_t> flows_that_slowed_solver() const;

  /// Until the event queue is stopped, or neither events nor frames are left.
  void run();

private:
  struct Engine;
  std::unique_ptr<Engine> engine_;
};

} // namespace twinrail::models
