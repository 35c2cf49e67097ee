#pragma once

#include <utility>

#include "core/containers/slab.hpp"
#include "models/network/network.hpp"

namespace twinrail::models {

class QueueNetwork;
struct Port;

/// The packets of one frame.
struct Train {
  std::uint32_t index = 0;
  std::uint32_t holds = 0; ///< One for each packet in the network, and one while more are to leave the host.
  core::ForwardHook<Train> hook;
  QueueNetwork* network = nullptr;
  Flow* flow = nullptr;
  NetworkFrame* frame = nullptr;
  Time latency_beyond_links{};
  std::uint64_t unsent = 0;
  Time arrives_at{};
  Time paused_at_host{};
  Delivery delivery;

  void on_packet_left();
  void deliver();
};

struct Packet {
  std::uint32_t index = 0;
  std::uint32_t size = 0;
  QueueNetwork* network = nullptr;
  Train* train = nullptr;
  Port* came_by = nullptr;             ///< Null until it has left its host.
  NetworkLink* const* route = nullptr; ///< The links ahead. Null if each switch chooses.
  core::ForwardHook<Packet> hook;      ///< In its queue.
  Time tail_due{};                     ///< At the next link.
  Time waited{};
  Time paused{}; ///< Of `waited`.
  Vertex at = 0; ///< The end of `came_by`, kept here to spare a cache miss.
  Vertex destination = 0;
  bool is_control = false; ///< It overtakes data. A trimmed packet does too.
  bool is_marked = false;

  void on_reaching_switch();
};

/// A FIFO. It is linked one way, so that a packet leaves it without touching the next.
class PacketQueue {
public:
  bool empty() const { return head_ == nullptr; }
  const Packet* front() const { return head_; }

  void push(Packet& packet) {
    packet.hook.next = nullptr;
    (empty() ? head_ : tail_->hook.next) = &packet;
    tail_ = &packet;
  }
  Packet& pop() { return *std::exchange(head_, head_->hook.next); }

private:
  Packet* head_ = nullptr;
  Packet* tail_ = nullptr;
};

/// A link, with the egress queues at its start.
struct Port : NetworkLink {
  QueueNetwork* network = nullptr;
  double picoseconds_for_byte = 0; ///< Without faults.
  Time free_at{};
  PacketQueue control;
  PacketQueue data;
  std::uint64_t data_bytes = 0;
  std::uint64_t control_run = 0; ///< The control bytes that it has sent since it last sent data or was idle.
  /// The bytes that came by it and wait in the switch at its end. They are counted only for pausing.
  std::uint64_t held_downstream = 0;
  bool is_told_to_pause = false; ///< The pause takes one latency to get here.
  bool is_woken_when_free = false;

  /// The bytes that a packet would find ahead of it.
  double backlog(Time now) const {
    const auto bytes = static_cast<double>(data_bytes);
    return free_at > now
               ? bytes + static_cast<double>((free_at - now).count()) / (picoseconds_for_byte * slowdown)
               : bytes;
  }

  void on_free();
  void on_pause();
  void on_resume();
};

} // namespace twinrail::models
