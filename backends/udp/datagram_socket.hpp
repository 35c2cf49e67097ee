#pragma once

#include <deque>

#include "backends/host/devices.hpp"
#include "backends/posix/descriptor.hpp"
#include "backends/rail/rail_settings.hpp"

namespace twinrail::backends::udp {

struct Datagram {
  core::Bytes bytes;
  bool is_marked = false; ///< For congestion, by ECN.
};

/// A UDP socket that never blocks, and that sends and receives many datagrams with each system call.
class DatagramSocket {
public:
  /// Binds to a free port of the device. Throws Unavailable. With `uses_ecn` its packets may be marked in
  /// place of being dropped.
  DatagramSocket(const Device& device, const UdpSettings& settings, bool uses_ecn);

  int descriptor() const { return socket_.number(); }
  const SocketAddress& address() const { return address_; }
  std::uint32_t mtu() const { return mtu_; }
  /// The most bytes that leave as one packet.
  std::uint32_t largest_datagram() const { return largest_datagram_; }
  /// As the kernel has granted it.
  std::size_t receive_buffer() const;

  /// Copies the parts into one datagram, which leaves with the next `flush`. `to` must stay valid until then.
  void add(core::Rank peer, const SocketAddress& to, std::span<const core::Bytes> parts);
  /// The datagrams that have been added and that the kernel has not taken yet.
  std::size_t backlog() const { return outgoing_.size(); }
  /// Sends until the kernel has no more room. Returns the peers to which there is no route.
  std::vector<core::Rank> flush();

  /// The next batch, valid until the next call. A datagram that is too long comes as an empty one.
  std::span<const Datagram> receive();
  /// The most that `receive` returns.
  std::size_t batch_size() const { return incoming_.size(); }

private:
  struct Outgoing {
    core::Rank peer = 0;
    const SocketAddress* to = nullptr;
    std::vector<std::byte> bytes;
  };

  /// Room for the control message that has a packet's ECN bits.
  struct alignas(cmsghdr) TrafficClass {
    std::array<std::byte, CMSG_SPACE(sizeof(int))> bytes;
  };

  void bind_to(const Device& device);
  void turn_on_ecn(const Device& device);
  void retire_oldest();

  Descriptor socket_;
  SocketAddress address_{};
  std::uint32_t mtu_ = 0;
  std::uint32_t largest_datagram_ = 0;

  std::deque<Outgoing> outgoing_;
  std::vector<std::vector<std::byte>> spare_buffers_;

  std::vector<std::byte> incoming_bytes_;
  std::vector<iovec> incoming_rooms_;
  std::vector<mmsghdr> incoming_;
  std::vector<TrafficClass> incoming_classes_; ///< None without ECN.
  std::vector<Datagram> received_;
};

} // namespace twinrail::backends::udp
