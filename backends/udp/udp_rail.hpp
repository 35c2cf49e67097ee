#pragma once

#include <set>

#include "backends/rail/network_rail.hpp"
#include "backends/udp/datagram_socket.hpp"

namespace twinrail::backends::udp {

/// One rank's attachment to an IP network through one UDP socket. It resends nothing: a frame that loses a
/// datagram is lost.
///
/// A frame that does not fit one packet is cut into segments here. If IP cut it, the kernel would keep the
/// remains of lost ones for 30 seconds, and would soon refuse all others.
class UdpRail final : public NetworkRail {
public:
  static std::vector<Device> list_devices(const RailSettings& /*settings*/) { return list_interfaces(); }
  UdpRail(const JobBoard& board, const RailConfig& config);

  core::Posted try_send(const core::Outbound& frame) override { return post(RailHeader::Kind::queue, frame); }
  core::Posted try_write(const core::Outbound& frame, core::Key /*ring*/, std::uint32_t /*slot*/) override {
    return post(RailHeader::Kind::ring, frame);
  }
  /// A ring's frames are datagrams like any other, so there is nothing to make.
  core::Key make_ring(core::Rank /*peer*/) override { return 1; }
  bool sends_in_batches() const override { return true; }
  void flush() override;

  Rest prepare_to_rest(std::vector<pollfd>& wake_on) override;
  std::vector<Device> devices() const override { return {device_}; }

private:
  /// What a rank publishes.
  struct Contact {
    SocketAddress address;
    std::uint32_t largest_datagram;
    std::uint32_t window; ///< For each sender.
  };

  struct Peer {
    Contact contact;
    std::uint32_t frames_sent = 0;
    bool was_heard = false;
    // The frame that is being put together.
    std::uint32_t partial_number = 0;
    std::vector<std::byte> partial;
    std::uint32_t partial_marked_bytes = 0;
  };

  core::Posted post_control(RailHeader::Kind kind, const core::Outbound& frame) override {
    return post(kind, frame);
  }
  void complete_route(core::Rank peer, core::Route& route) override;
  void poll_network(core::RailListener& listener) override;
  /// Datagrams are copies, and those of the old epoch are discarded on arrival.
  void restart(core::Rank /*peer*/) override {}

  Peer& peer_at(core::Rank rank);
  std::uint32_t segment_size(const Peer& peer) const;
  core::Posted post(RailHeader::Kind kind, const core::Outbound& frame);
  void take(const Datagram& datagram, core::RailListener& listener);

  Device device_;
  DatagramSocket socket_;
  std::unordered_map<core::Rank, Peer> peers_;
  std::set<core::Rank> turned_away_;
};

} // namespace twinrail::backends::udp
