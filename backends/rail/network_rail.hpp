#pragma once

#include <unordered_map>

#include "backends/rail/arrival_order.hpp"
#include "backends/rail/real_rail.hpp"

namespace twinrail::backends {

/// Counts attempts to reach a peer. An attempt counts only if the peer has polled since the last one, so a
/// peer that is computing is not taken for unreachable.
class RetryBudget {
public:
  bool is_exhausted_by_another_try(const JobBoard& board, core::Rank peer) {
    constexpr int most_tries = 16;
    return board.has_polled(peer, polls_seen_) && ++tries_ > most_tries;
  }

private:
  std::uint64_t polls_seen_ = 0;
  int tries_ = 0;
};

/// What the rails that cross a network share: addresses, rail headers and the job's key, epochs, and
/// reassembly.
class NetworkRail : public RealRail {
public:
  std::optional<core::Route> connect(core::Rank peer) final;
  core::Posted try_ack(core::Rank peer, core::Bytes header) final {
    return post_control(RailHeader::Kind::ack, {peer, header});
  }
  core::Posted try_probe(core::Rank peer, core::Bytes header) final {
    return post_control(RailHeader::Kind::probe, {peer, header});
  }
  void poll(core::RailListener& listener) final;
  void reopen(core::Rank peer, core::Epoch epoch) final;
  bool peer_is_busy(core::Rank peer) final;
  NetworkCounters counters() const override { return counters_; }

  // For a rail whose route offers no put or no get.
  core::Posted try_put(const core::Outbound& /*frame*/, core::RemoteAddress /*to*/) override {
    return core::Posted::refused;
  }
  core::Posted try_get(core::Rank /*peer*/, core::RemoteAddress /*from*/, core::MutableBytes /*to*/,
                       core::TransferId /*id*/) override {
    return core::Posted::refused;
  }
  core::Key expose(core::Rank /*peer*/, core::Bytes /*range*/, core::Access /*access*/) override { return 0; }
  void revoke(core::Key /*key*/) override {}

protected:
  /// `abilities` need not have a latency, bandwidth or jitter.
  NetworkRail(const JobBoard& board, RailConfig config, const core::Route& abilities);

  /// Sends a header that needs no credit. These keep their order among themselves.
  virtual core::Posted post_control(RailHeader::Kind kind, const core::Outbound& frame) = 0;
  /// Adds what depends on the peer.
  virtual void complete_route(core::Rank /*peer*/, core::Route& /*route*/) {}
  virtual void poll_network(core::RailListener& listener) = 0;
  /// The transport's own part of `reopen`.
  virtual void restart(core::Rank peer) = 0;
  virtual void on_own_message(core::Rank /*sender*/, core::Bytes /*message*/) {}

  void publish(core::Bytes address) const;
  core::Bytes address_of(core::Rank peer) const;
  core::Epoch epoch_of(core::Rank peer) { return peers_[peer].epoch; }
  std::size_t largest_frame() const { return size_with_headers(config().needs.buffer_payload); }

  /// For a frame that is certain to be taken, since this gives it its position.
  RailHeader label_for(RailHeader::Kind kind, const core::Outbound& frame);
  /// Nothing, and a refusal counted, unless the bytes start with a valid rail header of this job.
  std::optional<RailHeader> admit(core::Bytes bytes);
  void hand_over(const RailHeader& rail_header, const std::byte* contents, core::RailListener& listener,
                 std::uint32_t marked_bytes = 0);
  /// Takes the next piece of a frame that starts with its rail header, and hands the frame over once it is
  /// whole. `earlier` keeps the pieces meanwhile. Returns the sender, or nothing if the frame is refused.
  std::optional<core::Rank> assemble(std::vector<std::byte>& earlier, core::Bytes piece,
                                     core::RailListener& listener);

  // These two reach the listener at the end of the next poll.
  void report_failure(core::Rank peer) { failures_.push_back(peer); }
  void report_room(core::Rank peer);
  core::Posted turn_away(core::Rank peer);
  bool has_news_to_report() const { return !failures_.empty() || !with_room_.empty(); }

  void count_connection() { ++counters_.connections; }
  void count_refusal() { ++counters_.refused; }

private:
  struct Peer {
    core::Epoch epoch = 0;
    std::array<core::Sequence, 2> sent{}; ///< By core::Path.
    ArrivalOrder arrivals;
    bool was_turned_away = false;
    std::uint64_t polls_seen = 0;
  };

  core::Route route_;
  std::unordered_map<core::Rank, Peer> peers_;
  std::vector<core::Rank> failures_;
  std::vector<core::Rank> with_room_;
  NetworkCounters counters_;
};

} // namespace twinrail::backends
