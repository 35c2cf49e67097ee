#pragma once

#include "core/containers/slab.hpp"
#include "models/engine/random.hpp"
#include "models/network/network.hpp"
#include "models/network/rail_model.hpp"

namespace twinrail::models {

/// Cuts frames into packets, which wait their turn at each link of the route.
///
/// Switches cut through: a packet's head moves on as soon as it is on a link, and its tail follows no faster
/// than it came. A lone frame thus takes the same time as in the flow model.
class QueueNetwork final : public Network {
public:
  QueueNetwork(EventQueue& events, const Queues& settings, Random random)
      : events_(events), settings_(settings), random_(random) {}

  void transmit(Flow& flow, std::uint64_t bytes) override;
  bool delivers() const override { return true; }

private:
  /// The packets of one frame.
  struct Train {
    std::uint32_t index = 0;
    QueueNetwork* network = nullptr;
    Flow* flow = nullptr;
    std::uint64_t unsent = 0;
    std::uint32_t transmission = 0;
    std::uint32_t holds =
        1; ///< One for each packet in the network, and one until the last has left its host.
    bool is_whole = true;

    void on_packet_left();
    void let_go();
  };

  struct Packet {
    std::uint32_t index = 0;
    std::uint32_t size = 0;
    Train* train = nullptr;
    std::span<NetworkLink* const> links_ahead;
    Time latency_ahead{};
    Time tail_due{}; ///< At the next link.
    bool is_last = false;

    void on_reaching_link() { train->network->forward(*this); }
  };

  void send_packet(Train& train);
  bool overflows(const Packet& packet, const NetworkLink& link);
  void forward(Packet& packet);
  /// Returns when its head starts on the link.
  Time enter(Packet& packet, NetworkLink& link);
  void pass_on(Packet& packet, Time head_starts);

  EventQueue& events_;
  Queues settings_;
  Random random_;
  core::Slab<Train> trains_;
  core::Slab<Packet> packets_;
};

} // namespace twinrail::models
