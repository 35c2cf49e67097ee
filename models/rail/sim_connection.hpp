#pragma once

#include "core/send_order.hpp"
#include "models/rail/packet_loss.hpp"

namespace twinrail::models {

/// One direction between two ranks on one rail. Data leaves one frame at a time, each lane's in order, and
/// arrives one latency after its last byte has left, unless packets queue or are lost.
class SimConnection final : public Flow {
public:
  SimConnection(SimFabric& fabric, SimRail& from, SimRail& to);

  SimRail& from() const { return from_; }
  SimRail& to() const { return to_; }

  void enqueue(SimFrame& sim_frame);
  /// For a frame too small to matter to other traffic: it only takes its time.
  void send_as_delay(SimFrame& sim_frame);
  /// The frame is off the links.
  void on_arrival(SimFrame& sim_frame);
  /// The protocol waits for a get for as long as the peer lives, so the adapter has to ask again for a lost
  /// reply.
  void repeat_get(SimFrame& reply);
  /// Drops all that has not left yet.
  void cancel_queued();

  /// The sender's epoch, and by core::Path how many of the receiver's buffers and slots it fills.
  core::Epoch epoch = 0;
  std::array<std::uint32_t, 2> occupied{};
  std::uint32_t next_slot = 0;
  std::array<core::Sequence, 2> sent{};
  /// Of the frames that come the other way, by core::Path. Only a rail with lanes needs it.
  std::unique_ptr<std::array<core::SendOrder, 2>> arrivals;
  bool has_failed = false; ///< The sender has learnt that the receiver is dead.

private:
  std::uint64_t on_transmitted() override;
  void on_delivered(bool is_whole) override;
  void take_turn(SimFrame& sim_frame);
  void put_on_wire(SimFrame& sim_frame, Time sent_at);
  void start_next();
  void on_copied_within_node();
  void finish_head();
  void count_on_links(std::uint64_t bytes);

  SimFabric& fabric_;
  SimRail& from_;
  SimRail& to_;
  bool within_node_;

  core::IntrusiveList<SimFrame> queue_;
  core::IntrusiveList<SimFrame> in_network_; ///< Only where the network delivers.
  Time last_delay_ends_{};
  Time last_arrival_{};
  std::unique_ptr<PacketLoss> loss_;
};

} // namespace twinrail::models
