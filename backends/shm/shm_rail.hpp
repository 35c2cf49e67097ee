#pragma once

#include "backends/rail/real_rail.hpp"
#include "backends/shm/segment.hpp"

namespace twinrail::backends::shm {

/// One rank's attachment to shared memory. Everything it does is a copy, so it never borrows a payload.
class ShmRail final : public RealRail {
public:
  ShmRail(const Segment& segment, const JobBoard& board, RailConfig config);

  std::optional<core::Route> connect(core::Rank peer) override;
  core::Posted try_send(const core::Outbound& frame) override;
  core::Posted try_write(const core::Outbound& frame, core::Key ring, std::uint32_t slot) override;
  core::Posted try_put(const core::Outbound& frame, core::RemoteAddress to) override;
  core::Posted try_get(core::Rank peer, core::RemoteAddress from, core::MutableBytes to,
                       core::TransferId id) override;
  core::Posted try_ack(core::Rank peer, core::Bytes header) override {
    return post_control(peer, header, false);
  }
  core::Posted try_probe(core::Rank peer, core::Bytes header) override {
    return post_control(peer, header, true);
  }
  void poll(core::RailListener& listener) override;
  core::Key make_ring(core::Rank peer) override;
  core::Key expose(core::Rank peer, core::Bytes range, core::Access access) override;
  void revoke(core::Key key) override;
  void reopen(core::Rank peer, core::Epoch epoch) override;
  bool peer_is_busy(core::Rank peer) override;

  /// Nobody rings the doorbell when room appears.
  Rest prepare_to_rest(std::vector<pollfd>& /*wake_on*/) override {
    return awaiting_room_.empty() ? Rest::sleep : Rest::doze;
  }

private:
  struct Peer {
    Fifo frames;
    Fifo acks;
    JobBoard::Seat* seat = nullptr;
    core::Epoch epoch = 0;
    std::uint32_t write_mark = RingSlot::mark_before_first_lap(0);
    core::Key ring_key = 0; ///< Of the peer's ring, which this rank writes to.
    RingMemory ring;
    std::optional<std::uint64_t> last_ack;
    bool is_streaming = false; ///< This rank has written to the peer's ring since it last read from the peer.
    bool frames_were_full = false;
    bool acks_were_full = false;
  };

  struct Ring {
    core::Rank writer = 0;
    RingMemory memory;
    std::uint32_t next_slot = 0;
    std::uint32_t mark = 0; ///< The stamp that the next slot will have.

    bool has_frame() const { return memory.slots[next_slot].is_written(mark); }
  };

  Peer& peer_at(core::Rank rank) { return peers_[static_cast<std::size_t>(rank)]; }
  std::uint32_t slot_ahead(std::uint32_t slot, std::uint32_t distance) const {
    return slot + distance < segment_.ring_slots() ? slot + distance
                                                   : std::min(slot + distance - segment_.ring_slots(), slot);
  }
  [[gnu::noinline]] void write_with_annex(const Peer& peer, const core::Outbound& frame,
                                          std::uint32_t slot) const;
  core::Posted turn_away(core::Rank peer, bool& was_full);
  core::Posted post_control(core::Rank peer, core::Bytes header, bool is_probe);
  Ring ring_at_start(core::Rank writer, std::size_t index);
  [[gnu::noinline]] void poll_ring(Ring& ring, core::RailListener& listener);
  [[gnu::noinline]] void poll_frames(core::RailListener& listener);
  [[gnu::noinline]] void poll_acks(core::RailListener& listener);
  [[gnu::cold]] bool catch_up_with_probe(core::Rank sender, core::RailListener& listener);
  [[gnu::noinline]] void poll_room(core::RailListener& listener);

  const Segment& segment_;
  Fifo frames_;
  Fifo acks_;
  /// While a probe is at the front of `acks_`: how many of `frames_` must be handed over before it.
  std::optional<std::uint64_t> frames_before_probe_;
  std::vector<Peer> peers_;
  std::vector<Ring> rings_;
  std::vector<core::Rank> awaiting_room_;
  std::vector<core::Key> free_keys_;
  std::vector<core::Rank> exposed_to_; ///< By position in the table of exposures.
};

} // namespace twinrail::backends::shm
