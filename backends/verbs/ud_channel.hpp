#pragma once

#include "backends/verbs/queues.hpp"

namespace twinrail::backends::verbs {

/// An unreliable-datagram queue pair: how ranks reach each other before they have a connection. It needs no
/// IP address, so InfiniBand and RoCE are alike.
class UdChannel {
public:
  static constexpr std::size_t largest_datagram = 64;

  /// What a rank publishes.
  struct Address {
    PortAddress port;
    std::uint32_t number = 0;
  };

  explicit UdChannel(const DevicePort& port);

  Address address() const { return {port_.address(), queue_pair_->qp_num}; }
  /// It may be lost at any step, and nobody is told.
  void send(const Address& to, core::Bytes datagram);
  /// Valid until the next call.
  std::optional<core::Bytes> receive();
  bool arm(std::vector<pollfd>& wake_on) { return completions_.arm(wake_on); }

private:
  void start();

  const DevicePort& port_;
  CompletionQueue completions_;
  ReceiveBuffers incoming_;
  Buffers outgoing_;
  /// One for each datagram on its way. They are not kept, since a port that comes back may have a new path.
  std::deque<Handle<ibv_ah, ibv_destroy_ah>> paths_;
  Handle<ibv_qp, ibv_destroy_qp> queue_pair_;
  std::uint64_t datagrams_sent_ = 0;
  std::optional<ibv_wc> being_read_;
};

} // namespace twinrail::backends::verbs
