#pragma once

#include "core/containers/flat_map.hpp"
#include "models/rail/processor.hpp"
#include "models/rail/sim_connection.hpp"

namespace twinrail::models {

/// One rank's attachment to a simulated rail.
///
/// It is as strict as hardware: it reads a borrowed payload at the last moment it may, so a buffer that
/// is reused too early shows, and it notices a sender that fills more buffers than it was granted.
class SimRail final : public core::Rail {
public:
  SimRail(SimFabric& fabric, core::Rank rank, SimHost& host);

  std::optional<core::Route> connect(core::Rank peer) override;
  core::Posted try_send(const core::Outbound& frame) override;
  core::Posted try_write(const core::Outbound& frame, core::Key ring, std::uint32_t slot) override;
  core::Posted try_put(const core::Outbound& frame, core::RemoteAddress to) override;
  core::Posted try_get(core::Rank peer, core::RemoteAddress from, core::MutableBytes to,
                       core::TransferId id) override;
  core::Posted try_ack(core::Rank peer, core::Bytes header) override {
    return post_header(SimFrame::Kind::ack, peer, header);
  }
  core::Posted try_control(core::Rank peer, core::Bytes header) override {
    return post_header(SimFrame::Kind::control, peer, header);
  }
  core::Posted try_probe(core::Rank peer, core::Bytes header) override {
    return post_header(SimFrame::Kind::probe, peer, header);
  }
  void poll(core::RailListener& listener) override;
  core::Key make_ring(core::Rank peer) override;
  core::Key expose(core::Rank peer, core::Bytes range, core::Access access) override;
  void revoke(core::Key key) override;
  void reopen(core::Rank peer, core::Epoch epoch) override;
  bool peer_is_busy(core::Rank peer) override;

  /// The rank's process is gone. Its peers' rails report that one latency later.
  void kill();
  /// On a rail within the node: slows the copies from and to this rank.
  void slow_copies(Time until, double factor);
  Vertex adapter() const;
  /// What `poll` would hand over first, or null.
  const SimFrame* next_news() const { return news_.front(); }
  const SimHost& host() const { return host_; }

  // For SimConnection.
  core::Rank rank() const { return rank_; }
  Node node() const { return fabric_.node_of_rank[static_cast<std::size_t>(rank_)]; }
  SimConnection& connection_to(core::Rank peer);
  /// Within a node, the copies from one rank queue up behind each other, and so do those to one. Returns when
  /// this one ends.
  Time reserve_copy_to(SimRail& receiver, Time duration);
  void repeat_get(SimFrame& request);
  /// False if the frame is to be dropped.
  bool on_transmitted(SimFrame& sim_frame);
  void on_arrival(SimFrame& sim_frame);
  void report_room(SimConnection& connection);

private:
  SimRail& rail_of(core::Rank peer) const { return *fabric_.rails[static_cast<std::size_t>(peer)]; }
  [[gnu::noinline]] std::unique_ptr<SimConnection> open_connection(core::Rank peer);
  core::Posted post(const core::Outbound& frame, SimFrame::State state);
  core::Posted post_header(SimFrame::Kind kind, core::Rank peer, core::Bytes header);
  /// Says whether the send queue is full, or the connection is still being made. If so, the sender is told
  /// when it has room.
  bool turns_away(SimConnection& connection) const;
  core::Posted get_at_once(core::Rank peer, core::RemoteAddress from, core::MutableBytes to);
  void serve_get(SimFrame& request, SimConnection& back);
  void note_overrun(core::Rank peer, std::string_view what);
  void report_death_to(SimRail& peer);
  Time reserve(Time& free_at, Time duration) const;
  void land(const SimFrame& sim_frame);
  void hand_over(const SimFrame& sim_frame, core::RailListener& listener);
  void hand_over_frame(const SimFrame& sim_frame, core::RailListener& listener);
  std::optional<core::MutableBytes> find_exposed(core::RemoteAddress at, std::uint64_t size);

  SimFabric& fabric_;
  core::Rank rank_;
  SimHost& host_;
  Processor processor_{fabric_, host_};
  core::FlatMap<std::uint64_t, std::unique_ptr<SimConnection>> connections_;
  core::IntrusiveList<SimFrame> news_;
  core::FlatMap<core::Key, core::Bytes> exposed_;
  core::Key last_key_ = 0;
  Time copies_out_end_{};
  Time copies_in_end_{};
  std::unique_ptr<SlowSpells> slow_copies_;
  std::uint32_t rings_ = 0;
  bool has_arrivals_ = false; ///< Since the last poll.
  bool dead_ = false;
};

} // namespace twinrail::models
