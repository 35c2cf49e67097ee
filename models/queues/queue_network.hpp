#pragma once

#include <deque>

#include "core/containers/slab.hpp"
#include "models/engine/random.hpp"
#include "models/network/graph_routes.hpp"
#include "models/queues/port.hpp"

namespace twinrail::models {

/// Cuts frames into packets, which wait their turn at each link of the route.
///
/// Switches cut through: a packet's head moves on as soon as it is on a link, and its tail follows no faster
/// than it came. A lone frame thus takes the same time as in the flow model. A packet costs one event for
/// each switch, and another wherever it has to wait.
class QueueNetwork final : public Network {
public:
  QueueNetwork(EventQueue& events, const RailModel& model, Random random)
      : events_(events), settings_(model), is_adaptive_(model.routing == Routing::adaptive), random_(random) {
  }

  /// From now on, each switch chooses among these routes for each packet.
  void route_each_packet(GraphRoutes& routes) { routes_ = &routes; }

  NetworkLink& add_link(const NetworkLink& like) override;
  void on_speed_changed(NetworkLink& link) override;
  void on_link_down(NetworkLink& link) override;
  void transmit(Flow& flow, std::uint64_t bytes) override;
  bool delivers() const override { return true; }
  void send_control(Flow& flow, NetworkFrame& frame, std::uint32_t bytes) override;
  std::vector<const NetworkLink*> find_pause_deadlock() const override;

private:
  friend Train;
  friend Packet;
  friend Port;

  // Hosts.
  Train& new_train(Flow& flow, NetworkFrame& frame);
  void send_next_packet(Train& train);
  void inject(Train& train, std::uint32_t size, bool is_control);
  void arrive(Packet& packet);
  void let_go(Train& train);

  // Switches.
  Port& next_port(Packet& packet, Vertex at);
  Port& least_loaded(std::span<const LinkId> choices);
  void enqueue(Packet& packet, Port& port);
  /// Marks or trims a packet of data. False if there is no room for it.
  bool admit(Packet& packet, Port& port);
  bool overflows(const Packet& packet, const Port& port, double backlog);
  void drop(Packet& packet, Port& port);

  // Egress queues.
  bool is_turn_of_control(Port& port) const;
  void wait(Packet& packet, Port& port);
  void wake_when_free(Port& port);
  void serve(Port& port);
  Packet& dequeue(Port& port, PacketQueue& queue);
  void start(Packet& packet, Port& port);

  // Pausing.
  void hold(Port& input, std::uint32_t bytes);
  void release(Port& input, std::uint32_t bytes);
  std::uint64_t resume_level() const { return *settings_.buffer / 5 * 4; }

  EventQueue& events_;
  Queues settings_;
  bool is_adaptive_;
  Random random_;
  GraphRoutes* routes_ = nullptr;
  std::deque<Port> ports_;
  core::Slab<Train> trains_;
  core::Slab<Packet> packets_;
};

} // namespace twinrail::models
