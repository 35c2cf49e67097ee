#pragma once

#include <deque>
#include <map>
#include <set>

#include "backends/rail/network_rail.hpp"

namespace twinrail::backends {

/// Makes a rail of a user's Transport. Each frame is one packet, and there are no gets, puts or lanes.
class TransportRail final : public NetworkRail {
public:
  static std::vector<Device> list_devices(const RailSettings& /*settings*/) { return {}; }
  TransportRail(const JobBoard& board, const RailConfig& config);

  core::Posted try_send(const core::Outbound& frame) override { return post(RailHeader::Kind::queue, frame); }
  core::Posted try_write(const core::Outbound& frame, core::Key /*ring*/, std::uint32_t /*slot*/) override {
    return post(RailHeader::Kind::ring, frame);
  }
  core::Key make_ring(core::Rank /*peer*/) override { return 1; }

  Rest prepare_to_rest(std::vector<pollfd>& wake_on) override;
  void before_exit() override { transport_.reset(); }

private:
  using Packet = std::vector<std::byte>;

  /// What the transport has had no room for. Credits bound it.
  struct Backlog {
    std::deque<Packet> packets;
    bool starts_with_ack = false;
  };

  core::Posted post_control(RailHeader::Kind kind, const core::Outbound& frame) override;
  void poll_network(core::RailListener& listener) override;
  void restart(core::Rank peer) override;

  core::Posted post(RailHeader::Kind kind, const core::Outbound& frame);
  Transport::Sent offer(core::Rank peer, const Packet& packet);
  void serve(core::Rank peer, Backlog& backlog);
  void take(core::Bytes packet, core::RailListener& listener);

  std::unique_ptr<Transport> transport_;
  Packet outgoing_;
  std::map<core::Rank, Backlog> backlogs_;
  std::set<core::Rank> heard_from_;
};

} // namespace twinrail::backends
