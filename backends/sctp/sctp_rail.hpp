#pragma once

#include <deque>
#include <list>
#include <map>

#include "backends/rail/network_rail.hpp"
#include "backends/sctp/socket.hpp"
#include "backends/sctp/window.hpp"

namespace twinrail::backends::sctp {

/// One rank's attachment to kernel SCTP: one socket, an association for each peer, and a stream for each
/// lane.
class SctpRail final : public NetworkRail {
public:
  static std::vector<Device> list_devices(const RailSettings& /*settings*/) { return Socket::list_devices(); }
  SctpRail(const JobBoard& board, const RailConfig& config);

  core::Posted try_send(const core::Outbound& frame) override { return post(RailHeader::Kind::queue, frame); }
  core::Posted try_write(const core::Outbound& frame, core::Key /*ring*/, std::uint32_t /*slot*/) override {
    return post(RailHeader::Kind::ring, frame);
  }
  /// A ring's frames are messages like any other, so there is nothing to make.
  core::Key make_ring(core::Rank /*peer*/) override { return 1; }

  Rest prepare_to_rest(std::vector<pollfd>& wake_on) override;
  std::vector<Device> devices() const override { return devices_; }

private:
  struct Peer {
    Association association = 0;
    Window window;
  };

  /// A frame, or the rest of one, that the socket has had no room for.
  struct Waiting {
    std::vector<std::byte> own; ///< The rail header and the frame's header.
    core::Bytes borrowed;
    std::optional<core::TransferId> id; ///< While there is a payload to give back.
    std::size_t sent = 0;
  };

  /// It exists only while it has frames.
  struct SendQueue {
    core::Rank peer = 0;
    core::Lane stream = 0;
    std::deque<Waiting> frames;
  };

  core::Posted post_control(RailHeader::Kind kind, const core::Outbound& frame) override;
  void poll_network(core::RailListener& listener) override;
  void restart(core::Rank peer) override;
  void on_own_message(core::Rank sender, core::Bytes message) override;

  Window new_window(core::Rank peer) const;
  /// Null if there is no route.
  Peer* associate(core::Rank rank);
  std::size_t largest_message(const Peer& peer) const;
  core::Posted send_message(Peer& peer, core::Lane stream, std::span<const core::Bytes> parts) const;
  SendQueue* find_queue(core::Rank peer, core::Lane stream);
  core::Posted post(RailHeader::Kind kind, const core::Outbound& frame);
  void serve_queues(core::RailListener& listener);
  core::Posted send_piece(SendQueue& queue, core::RailListener& listener);
  void on_data(const Socket::Data& data, core::RailListener& listener);
  void on_lost(const Socket::Lost& lost);

  std::vector<Device> devices_;
  Socket socket_;
  std::uint32_t window_size_;
  std::unordered_map<core::Rank, Peer> peers_;
  /// Those that this end has started, or on which the job's key has been seen.
  std::unordered_map<Association, core::Rank> peer_of_;
  std::map<std::pair<Association, core::Lane>, std::vector<std::byte>> partial_frames_;
  std::map<core::Rank, core::Sequence> totals_to_tell_;
  std::list<SendQueue> queues_; ///< In the order of their next turns.
};

} // namespace twinrail::backends::sctp
