#pragma once

#include "core/position_set.hpp"
#include "models/rail/packet_loss.hpp"

namespace twinrail::models {

/// One direction between two ranks on one rail. Data leaves one frame at a time, each lane's in order, and
/// arrives one latency after its last byte has left, unless packets queue or are lost.
class SimConnection final : public Flow {
public:
  SimConnection(SimFabric& fabric, SimRail& from, SimRail& to);

  SimRail& from() const { return from_; }
  SimRail& to() const { return to_; }
  /// The other direction.
  SimConnection& back();
  const SimConnection* back_if_known() const { return back_; }
  void prefetch(int step) const override;

  /// Whether frames can vanish on it without a fault.
  bool is_lossy() const {
    return !within_node_ && (fabric_.model.can_lose() || fabric_.model.datagram_header);
  }
  bool has_packets() const { return !within_node_ && fabric_.has_packets; }
  /// Packets may take different routes, and a trimmed one overtakes data.
  bool reorders() const {
    return has_packets() && (fabric_.model.routes_each_packet() || fabric_.model.on_full == OnFull::trim);
  }
  /// The frames that have not left yet.
  std::uint32_t backlog() const { return backlog_; }

  /// For a rail with a `connect_time`. The first call at either end begins to make the connection.
  bool is_being_made();
  void enqueue(SimFrame& sim_frame);
  /// For a small frame that does not wait behind data.
  void send_apart(SimFrame& sim_frame);
  void put_in_network(SimFrame& sim_frame);
  /// The frame is off the links.
  void on_arrival(SimFrame& sim_frame);
  /// The frame is at the receiver's adapter.
  void on_reaching_rank(SimFrame& sim_frame);
  /// Drops all that has not left yet.
  void cancel_queued();

  /// The sender's epoch, and by core::Path how many of the receiver's buffers and slots it fills.
  core::Epoch epoch = 0;
  std::array<std::uint32_t, 2> occupied{};
  std::uint32_t next_slot = 0;
  std::uint32_t open_gets = 0;
  bool owes_room = false;     ///< The sender has been turned away.
  bool has_failed = false;    ///< The sender has learnt that the receiver is dead.
  bool has_made_ring = false; ///< For the frames of the other direction.

private:
  enum class Setup : std::uint8_t { not_begun, under_way, done };

  void on_made();
  /// The transport takes a frame once its window has let the last one go.
  Time departure_of(const SimFrame& head) const {
    return loss_ ? std::max(head.state.departs_at, loss_->last_sent_at()) : head.state.departs_at;
  }
  NetworkFrame& leaving() override { return *queue_.front(); }
  std::uint64_t on_transmitted(bool is_lost) override;
  void on_delivered(NetworkFrame& frame, const Delivery& delivery) override;
  void take_from_network(SimFrame& sim_frame);
  void send_as_delay(SimFrame& sim_frame);
  void admit(SimFrame& sim_frame);
  std::uint64_t size_on_links(const SimFrame& sim_frame) const;
  bool loses_a_datagram(const SimFrame& sim_frame);
  /// The frame will never arrive.
  void discard(SimFrame& sim_frame);
  /// The same, where the network is at fault.
  void lose(SimFrame& sim_frame);
  void release_followers();
  void take_turn(SimFrame& sim_frame);
  void put_on_wire(SimFrame& sim_frame, Time sent_at);
  void start_next();
  void on_copied_within_node();
  void finish_head(bool is_lost);

  SimFabric& fabric_;
  SimRail& from_;
  SimRail& to_;
  SimConnection* back_ = nullptr;

  core::IntrusiveList<SimFrame> queue_;
  core::IntrusiveList<SimFrame> in_network_; ///< The data, where packets keep their order.
  core::IntrusiveList<SimFrame> followers_;  ///< They have arrived before the frames that they must follow.
  core::PositionSet settled_;                ///< The serials of the frames that have arrived or vanished.
  core::Sequence next_serial_ = 0;
  std::uint32_t departures_due_ = 0; ///< Of frames that are sent apart.
  std::uint32_t backlog_ = 0;
  bool within_node_;
  Setup setup_ = Setup::not_begun;
  Time last_delay_ends_{};
  Time last_data_off_wire_{};
  Time last_arrival_{};
  std::unique_ptr<PacketLoss> loss_;
  std::optional<Random> datagram_loss_;
};

} // namespace twinrail::models
