#include "backends/shm/shm_rail.hpp"

#include <sched.h>

#include <algorithm>
#include <utility>

namespace twinrail::backends::shm {
namespace {

using core::Posted;
using core::Rank;

// A healthy peer may answer this late, because it can lose its core for a whole time slice.
constexpr core::Time scheduling_jitter = std::chrono::milliseconds(1);

// Bounds one poll, so that a fast sender cannot keep this rank from answering it.
constexpr std::uint32_t frames_per_poll = 32;
constexpr std::uint32_t write_ahead = 8;
constexpr std::uint32_t read_ahead = 3;

} // namespace

ShmRail::ShmRail(const Segment& segment, const JobBoard& board, RailConfig config)
    : RealRail(board, std::move(config)), segment_(segment), frames_(segment.frames(this->config().rank)),
      acks_(segment.acks(this->config().rank)) {
  for (Rank rank = 0; rank < board.ranks(); ++rank) {
    peers_.push_back({segment.frames(rank), segment.acks(rank), &board.seat(rank)});
  }
  // A ring may be made while the others are being polled, so they must not move.
  rings_.reserve(segment.rings());
}

std::optional<core::Route> ShmRail::connect(Rank peer) {
  if (!get_to_know(peer)) return std::nullopt;
  return core::Route{.latency = config().latency,
                     .bandwidth = config().bandwidth,
                     .jitter = scheduling_jitter,
                     .can_put = true,
                     .can_get = true,
                     .sends_inline = true};
}

// Sending

Posted ShmRail::turn_away(Rank peer, bool& was_full) {
  const Peer& state = peer_at(peer);
  if (!state.frames_were_full && !state.acks_were_full) awaiting_room_.push_back(peer);
  was_full = true;
  return Posted::full;
}

Posted ShmRail::try_send(const core::Outbound& frame) {
  Peer& peer = peer_at(frame.peer);
  if (!peer.frames.push(config().rank, peer.epoch, frame.header, frame.payload)) {
    return turn_away(frame.peer, peer.frames_were_full);
  }
  peer.seat->doorbell.ring();
  return Posted::done;
}

Posted ShmRail::try_write(const core::Outbound& frame, core::Key ring, std::uint32_t slot) {
  Peer& peer = peer_at(frame.peer);
  if (ring != peer.ring_key || ring == 0) [[unlikely]] {
    if (ring - 1 >= segment_.rings()) return Posted::failed;
    peer.ring_key = ring;
    peer.ring = segment_.ring(frame.peer, ring - 1);
  }
  if (slot == 0) peer.write_mark = RingSlot::next_mark(peer.write_mark);
  RingSlot* const slots = peer.ring.slots;
  // Stores leave in order, so in a stream each line that has to be taken from the reader would hold up all
  // later frames. But a reader that answers each frame is about to look at those lines.
  if (std::exchange(peer.is_streaming, true)) __builtin_prefetch(&slots[slot_ahead(slot, write_ahead)], 1);
  if (RingSlot::holds(frame.header.size, frame.payload.size)) {
    slots[slot].write(peer.write_mark, frame.header, frame.payload);
  } else {
    write_with_annex(peer, frame, slot);
  }
  peer.seat->doorbell.ring();
  return Posted::done;
}

void ShmRail::write_with_annex(const Peer& peer, const core::Outbound& frame, std::uint32_t slot) const {
  peer.ring.slots[slot].write(peer.write_mark, frame.header, frame.payload, peer.ring.annex(slot));
  // Nobody polls an annex, so the next one can be claimed now. The next message is likely to be as large.
  RingSlot::prefetch_payload<true>(peer.ring.annex(slot_ahead(slot, 1)), frame.payload.size);
}

Posted ShmRail::try_put(const core::Outbound& frame, core::RemoteAddress to) {
  Peer& peer = peer_at(frame.peer);
  // Another writer may still take the last slot. The same bytes are then written again later.
  if (!peer.frames.has_room()) return turn_away(frame.peer, peer.frames_were_full);
  const Posted written = segment_.exposure(frame.peer, to.key).write(peer.seat->pid, to, frame.payload);
  return written == Posted::done ? try_send({frame.peer, frame.header}) : written;
}

Posted ShmRail::try_get(Rank peer, core::RemoteAddress from, core::MutableBytes to, core::TransferId /*id*/) {
  return segment_.exposure(peer, from.key).read(peer_at(peer).seat->pid, from, to);
}

Posted ShmRail::post_control(Rank peer, core::Bytes header, bool is_probe) {
  Peer& state = peer_at(peer);
  if (is_reported_dead(peer)) return Posted::failed;
  const auto position = state.acks.push(config().rank, state.epoch, header, {}, is_probe);
  if (!position) return turn_away(peer, state.acks_were_full);
  state.last_ack = position;
  state.seat->doorbell.ring();
  return Posted::done;
}

// Receiving

void ShmRail::poll(core::RailListener& listener) {
  poll_then_report_deaths(listener, [&] {
    for (Ring& ring : rings_) {
      if (ring.has_frame()) poll_ring(ring, listener);
    }
    if (frames_.front() != nullptr) poll_frames(listener);
    if (acks_.front() != nullptr) poll_acks(listener);
    if (!awaiting_room_.empty()) poll_room(listener);
  });
}

void ShmRail::poll_ring(Ring& ring, core::RailListener& listener) {
  note_activity();
  peer_at(ring.writer).is_streaming = false;
  RingSlot* const first = &ring.memory.slots[ring.next_slot];
  RingSlot* const last = first + std::min(frames_per_poll, segment_.ring_slots() - ring.next_slot) - 1;
  const std::uint32_t mark = ring.mark;
  core::Inbound frame{ring.writer};
  RingSlot* slot = first;
  for (;;) {
    if (!slot->read(frame))
      slot->read_annex(frame, ring.memory.annex(static_cast<std::uint32_t>(slot - ring.memory.slots)));
    listener.on_frame(frame);
    if (slot == last || !slot[1].is_written(mark)) break;
    // In a burst the writer is well ahead. Otherwise this would only take a line that it is about to need.
    __builtin_prefetch(++slot + read_ahead);
  }
  ring.next_slot += static_cast<std::uint32_t>(slot + 1 - first);
  if (ring.next_slot < segment_.ring_slots()) return;
  ring.next_slot = 0;
  ring.mark = RingSlot::next_mark(mark);
}

void ShmRail::poll_frames(core::RailListener& listener) {
  for (std::uint32_t count = 0; count < frames_per_poll; ++count, frames_.pop()) {
    Fifo::Slot* slot = frames_.front();
    if (slot == nullptr) return;
    note_activity();
    if (slot->epoch == peer_at(slot->sender).epoch) listener.on_frame(slot->frame());
  }
}

void ShmRail::poll_acks(core::RailListener& listener) {
  for (std::uint32_t count = 0; count < frames_per_poll; ++count, acks_.pop()) {
    Fifo::Slot* slot = acks_.front();
    if (slot == nullptr || (slot->is_probe && !catch_up_with_probe(slot->sender, listener))) return;
    note_activity();
    listener.on_frame(slot->frame());
  }
}

/// Hands over all that was sent before a probe. False if some of it lies behind a slot that another rank is
/// still writing.
bool ShmRail::catch_up_with_probe(Rank sender, core::RailListener& listener) {
  if (!frames_before_probe_) frames_before_probe_ = frames_.claimed();
  while (frames_.popped() < *frames_before_probe_) {
    if (frames_.front() == nullptr) return false;
    poll_frames(listener);
  }
  frames_before_probe_.reset();
  // The sender gets no ring credit back during a poll, so this ends.
  const auto ring = std::ranges::find(rings_, sender, &Ring::writer);
  while (ring != rings_.end() && ring->has_frame()) poll_ring(*ring, listener);
  return true;
}

void ShmRail::poll_room(core::RailListener& listener) {
  std::erase_if(awaiting_room_, [&](Rank rank) {
    Peer& peer = peer_at(rank);
    const bool has_room =
        (peer.frames_were_full && peer.frames.has_room()) || (peer.acks_were_full && peer.acks.has_room());
    if (!has_room) return false;
    peer.frames_were_full = peer.acks_were_full = false;
    note_activity();
    listener.on_room(rank);
    return true;
  });
}

// Memory

ShmRail::Ring ShmRail::ring_at_start(Rank writer, std::size_t index) {
  return {writer, segment_.ring(config().rank, index), 0,
          RingSlot::next_mark(RingSlot::mark_before_first_lap(peer_at(writer).epoch))};
}

core::Key ShmRail::make_ring(Rank peer) {
  // A peer gets its old ring back, since only that peer can still be writing to it.
  auto ring =
      std::find_if(rings_.begin(), rings_.end(), [&](const Ring& each) { return each.writer == peer; });
  if (ring == rings_.end()) {
    if (rings_.size() == segment_.rings()) return 0;
    ring = rings_.insert(rings_.end(), ring_at_start(peer, rings_.size()));
  }
  return static_cast<core::Key>(ring - rings_.begin()) + 1;
}

core::Key ShmRail::expose(Rank peer, core::Bytes range, core::Access /*access*/) {
  if (free_keys_.empty()) {
    if (exposed_to_.size() == Segment::exposures_per_rank) return 0;
    free_keys_.push_back(Segment::exposures_per_rank + exposed_to_.size());
    exposed_to_.emplace_back();
  }
  const core::Key key = free_keys_.back();
  free_keys_.pop_back();
  exposed_to_[key % Segment::exposures_per_rank] = peer;
  segment_.exposure(config().rank, key).open(key, range);
  return key;
}

void ShmRail::revoke(core::Key key) {
  Exposure& exposure = segment_.exposure(config().rank, key);
  const JobBoard::Seat& peer = *peer_at(exposed_to_[key % Segment::exposures_per_rank]).seat;
  while (!exposure.try_close(key)) {
    if (peer.dead) {
      exposure.force_close();
      break;
    }
    sched_yield();
  }
  // The entry's next key is a new one, so a late copy cannot reach the next buffer.
  free_keys_.push_back(key + Segment::exposures_per_rank);
}

// Failure

void ShmRail::reopen(Rank peer, core::Epoch epoch) {
  peer_at(peer).epoch = epoch;
  peer_at(peer).write_mark = RingSlot::mark_before_first_lap(epoch);
  for (std::size_t index = 0; index < rings_.size(); ++index) {
    if (rings_[index].writer == peer) rings_[index] = ring_at_start(peer, index);
  }
}

bool ShmRail::peer_is_busy(Rank peer) {
  const Peer& state = peer_at(peer);
  const bool unread = state.acks_were_full || (state.last_ack && !state.acks.was_read(*state.last_ack));
  return unread && !state.seat->dead;
}

} // namespace twinrail::backends::shm
