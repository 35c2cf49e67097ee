#pragma once

#include <memory>
#include <span>

#include "models/event_queue.hpp"
#include "models/rail_model.hpp"

namespace twinrail::models {

using Node = std::uint32_t;

/// One sender's stream of frames to one receiver. Only the frame at its head uses the links.
class Flow {
public:
  virtual ~Flow() = default;
  /// The frame's last byte has left. Returns the size of the next frame, or zero to go idle.
  virtual std::uint64_t on_transmitted() = 0;

private:
  friend class FlowNetwork;
  void* action_ = nullptr;
};

/// Shares link bandwidth among flows, max-min fairly, and drives the event queue. SimGrid does the
/// sharing; its clock, its exceptions and its kernel classes stay behind this interface.
///
/// SimGrid allows one engine in the life of a process, and leaks it: make this in a forked child.
class FlowNetwork {
public:
  struct Path {
    Time latency{};
    double bandwidth = 0; ///< Of the narrowest link.
  };

  /// Throws PlatformError, as do `path` and `run`.
  FlowNetwork(EventQueue& events, std::span<const RailModel> rails, std::uint32_t nodes);
  FlowNetwork(const FlowNetwork&) = delete;
  FlowNetwork& operator=(const FlowNetwork&) = delete;
  ~FlowNetwork();

  Path path(std::size_t rail, Node from, Node to);
  /// Wakes an idle flow, which keeps its rail and ends for life. Latency is the caller's to add.
  void transmit(Flow& flow, std::size_t rail, Node from, Node to, std::uint64_t bytes);
  /// Until the event queue is stopped, or neither events nor frames are left.
  void run();

private:
  struct Engine;
  std::unique_ptr<Engine> engine_;
};

} // namespace twinrail::models
