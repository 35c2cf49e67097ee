#pragma once

// What the two link models have in common.

#include <span>

#include "models/engine/event_queue.hpp"

namespace simgrid::s4u {
class Host;
} // namespace simgrid::s4u

namespace twinrail::models {

using Node = std::uint32_t;

class Flow;

struct LinkUse {
  std::uint64_t bytes = 0;
  Time busy{};
  Time longest_wait{};
  std::uint64_t drops = 0;
};

/// A link of the platform, or one direction of it. It belongs to one rail, and so to one model.
struct NetworkLink {
  enum class Sharing : std::uint8_t {
    shared,
    unlimited, ///< Every flow gets the whole bandwidth.
    by_a_rule, ///< Such as Wi-Fi's, which only SimGrid knows.
  };

  double bandwidth = 0;
  Time latency{};
  Sharing sharing{};

  // For the flow model.
  std::uint32_t flows_in_solver = 0;
  Flow* last_alone = nullptr;

  // For the queue model.
  Time free_at{};
  LinkUse use;
};

struct NetworkPath {
  Time latency{};
  double bandwidth = 0; ///< Of the narrowest link.
  std::span<NetworkLink* const> links;
  simgrid::s4u::Host* from = nullptr;
  simgrid::s4u::Host* to = nullptr;
};

/// One sender's stream of frames to one receiver, of which one at a time is leaving.
class Flow {
public:
  explicit Flow(const NetworkPath& path) : path_(path) {}
  virtual ~Flow() = default;

  const NetworkPath& path() const { return path_; }

  /// The frame's last byte has left. Returns the size of the next frame, or zero to go idle.
  virtual std::uint64_t on_transmitted() = 0;
  /// Only where `Network::delivers`: a frame that has left is at its end, or has lost a packet. Frames are
  /// numbered from 0 as they leave.
  virtual void on_delivered(std::uint32_t transmission, bool is_whole) = 0;

private:
  friend class FlowNetwork;
  friend class QueueNetwork;

  void on_end_alone();

  NetworkPath path_;
  // The flow model's, which keeps them here to save a lookup for each frame.
  class FlowNetwork* network_ = nullptr;
  void* action_ = nullptr;
  Time alone_until_ = Time::min();
  std::uint32_t trains_sent_ = 0; ///< The queue model's.
};

class Network {
public:
  virtual ~Network() = default;

  /// Wakes an idle flow.
  virtual void transmit(Flow& flow, std::uint64_t bytes) = 0;
  /// If not, a frame arrives one latency after it has left, and that is the caller's to arrange.
  virtual bool delivers() const = 0;
};

} // namespace twinrail::models
