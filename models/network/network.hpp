#pragma once

// What the two link models have in common.

#include <span>

#include "models/engine/event_queue.hpp"
#include "models/network/slow_spells.hpp"
#include "models/topology/graph.hpp"

namespace simgrid::s4u {
class Host;
class Link;
} // namespace simgrid::s4u

namespace twinrail::models {

struct LinkUse {
  std::uint64_t bytes = 0;
  Time busy{};
  Time paused{}; ///< Without a pause that has not ended.
  std::uint64_t peak_queue = 0;
  std::uint64_t drops = 0;
  std::uint64_t marks = 0;
  std::uint64_t pauses = 0;
  std::uint64_t trims = 0;
  Time last_loss_at{}; ///< Of a drop or a trim.

  void count_drop(Time now) {
    ++drops;
    last_loss_at = now;
  }
};

/// A link, or one direction of it. It belongs to one rail. That rail's model makes it, and adds its own
/// state.
struct NetworkLink {
  enum class Sharing : std::uint8_t {
    shared,
    unlimited, ///< Every flow gets the whole bandwidth.
  };

  double bandwidth = 0; ///< Without faults.
  Time latency{};
  Vertex to = 0; ///< In a generated topology.
  Sharing sharing{};
  std::uint32_t known_outages = 0; ///< While there are any, routes avoid it.
  Time down_until{};
  double slowdown = 1;
  const SlowSpells* slow_spells = nullptr;
  Time paused_since = core::never;
  LinkUse use;
  simgrid::s4u::Link* in_simgrid = nullptr; ///< A generated link has none until the solver needs it.

  double speed() const { return bandwidth / slowdown; }
  bool is_paused() const { return paused_since != core::never; }
  Time time_paused(Time now) const { return use.paused + (is_paused() ? now - paused_since : Time()); }
};

using Links = std::span<NetworkLink* const>;

struct NetworkPath {
  Time latency{};
  double bandwidth = 0; ///< Of the narrowest link, without faults.
  Links links;          ///< A null follows the last. They stay valid for the whole run.
  // On a platform:
  Time latency_beyond_links{};
  simgrid::s4u::Host* from = nullptr; ///< Null if some of the links are not the platform's own.
  simgrid::s4u::Host* to = nullptr;
};

/// What routing knows of a connection.
struct FlowLabel {
  Vertex from = 0;
  Vertex to = 0;
  std::uint64_t hash = 0;
};

/// To a network, a frame is only something to hand back.
struct NetworkFrame {};

/// What became of a frame's packets.
struct Delivery {
  enum class Fate : std::uint8_t { whole, trimmed, lost };

  Fate fate = Fate::whole;
  std::uint32_t marked_bytes = 0;
  Time queued{}; ///< How long the packet that arrived last waited in switches, pauses aside.
  Time paused{}; ///< How long pauses held that packet up, or the frame's sender.
};

class Routes;

/// One sender's stream of frames to one receiver, of which one at a time is leaving.
class Flow {
public:
  virtual ~Flow() = default;

  const FlowLabel& label() const { return label_; }
  const NetworkPath& path() const { return path_; }
  /// Looks the path up again, if routes have changed.
  void update_path();

  /// As EventQueue calls it.
  virtual void prefetch(int /*step*/) const {}
  virtual NetworkFrame& leaving() = 0;
  /// The frame's last byte has left. Returns the size of the next frame, or zero to go idle.
  virtual std::uint64_t on_transmitted(bool is_lost) = 0;
  /// Only where `Network::delivers`: none of the frame's packets is in the network any more.
  virtual void on_delivered(NetworkFrame& frame, const Delivery& delivery) = 0;

protected:
  // One of these two comes first.
  void route_by(Routes& routes, const FlowLabel& label);
  void stay_in_node(const NetworkPath& path) { path_ = path; }

private:
  friend class FlowNetwork;

  void on_end_alone();

  Routes* routes_ = nullptr;
  FlowLabel label_;
  std::uint32_t routes_version_ = 0;
  NetworkPath path_;
  // The flow model's, which keeps them here to save a lookup for each frame.
  class FlowNetwork* network_ = nullptr;
  void* action_ = nullptr;
  class LinkShare* share_ = nullptr; ///< That its frame is in.
  Links loaded_; ///< The path of the frame that is leaving, as far as the first dead link.
  std::uint64_t bytes_leaving_ = 0;
  Time started_at_{};
  Time alone_until_ = Time::min();
  double rate_alone_ = 0;
};

class Network {
public:
  virtual ~Network() = default;

  virtual NetworkLink& add_link(const NetworkLink& like) = 0;
  /// Its `bandwidth` or `slowdown` has changed.
  virtual void on_speed_changed(NetworkLink& link) = 0;
  virtual void on_link_down(NetworkLink& link) = 0;

  /// Wakes an idle flow.
  virtual void transmit(Flow& flow, std::uint64_t bytes) = 0;
  /// If not, a frame arrives one latency after it has left, and that is the caller's to arrange.
  virtual bool delivers() const = 0;
  /// Only where it `delivers`: sends a small frame that overtakes data.
  virtual void send_control(Flow& /*flow*/, NetworkFrame& /*frame*/, std::uint32_t /*bytes*/) {}
  /// Paused links that each wait for the next, and the last for the first. None unless that can never end.
  virtual std::vector<const NetworkLink*> find_pause_deadlock() const { return {}; }
};

} // namespace twinrail::models
