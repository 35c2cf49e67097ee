#pragma once

#include <algorithm>
#include <utility>

#include "core/containers/intrusive_list.hpp"
#include "core/containers/slab.hpp"
#include "core/parameters.hpp"
#include "core/wire.hpp"

namespace twinrail::core {

struct SendRequest;

/// A frame that is being sent. It lives until neither the rail nor a resend can need it.
struct OutgoingFrame {
  enum class Place : std::uint8_t {
    nowhere,
    waiting,   ///< In its channel's queue, to be sent or sent again.
    with_rail, ///< On its link; the rail has borrowed the payload.
    on_wire,   ///< On its link; only the ack is missing.
  };

  /// Everything that starts afresh when a frame is taken from the pool.
  struct State {
    Bytes payload;
    SendRequest* request = nullptr; ///< The send that waits for this frame, if any.
    Place place = Place::nowhere;
    Movement movement = Movement::in_frame;
    Path path = Path::queue;
    RailIndex rail = 0;
    bool unacked = false;
    bool sent = false;
    bool resent = false;
    std::optional<RailIndex> pipeline; ///< The rail whose pipeline depth it counts against.
    std::uint8_t losses = 0;           ///< On its present rail.
    std::uint32_t topic = 0;           ///< From its message's tag and context; it chooses the lane.
    /// An earlier transmission may still be accepted, so the frame must keep its size.
    bool must_stay_whole = false;
    std::uint32_t cuts_before = 0; ///< How often its link had reacted to a loss when it was sent.
  };

  std::uint32_t index = 0;
  State state;
  ListHook<OutgoingFrame> hook;
  Header<max_data_header> header;
  Time left_at{};
  RemoteAddress put_target;
  PayloadCopy copy;

  FrameType type() const { return header.prefix().type; }

  /// As a window counts it. The bytes of a get or put count, though they travel apart from the header.
  std::uint64_t size() const { return header.bytes().size + state.payload.size; }

  /// Turns a get or a put into a fragment that carries its bytes.
  void carry_bytes_in_frame() {
    auto fragment = header.body<FragmentBody>();
    fragment.movement = state.movement = Movement::in_frame;
    header.set(FrameType::fragment, fragment, offsetof(FragmentBody, source));
  }
};

/// The fragment buffers: a few at first, more in steps, up to a cap.
class FramePool {
public:
  explicit FramePool(const Parameters& parameters)
      : cap_(parameters.fragment_pool), step_(parameters.fragment_pool_step) {
    frames_.grow(std::min(parameters.fragment_pool_initial, cap_));
  }

  bool exhausted() const { return data_frames_ >= cap_; }

  /// A peer may have one buffer, and more only while it holds fewer than are left. However slow it is,
  /// it then cannot starve the others.
  bool has_room_for(std::uint32_t already_held) const {
    return !exhausted() && (already_held == 0 || already_held < cap_ - data_frames_);
  }

  OutgoingFrame& acquire_for_data() {
    if (frames_.in_use() == frames_.capacity()) frames_.grow(std::min(step_, cap_ - data_frames_));
    ++data_frames_;
    return acquire_reserved();
  }

  /// Takes a frame past the cap, for a clear-to-send, which must not wait for data. Posted receives bound
  /// their number.
  OutgoingFrame& acquire_reserved() {
    OutgoingFrame& frame = frames_.acquire();
    frame.state = {};
    frame.header.prefix() = {};
    return frame;
  }

  void release(OutgoingFrame& frame) {
    if (frame.type() != FrameType::clear_to_send) {
      --data_frames_;
      replenished_ = true;
    }
    frame.state.place = OutgoingFrame::Place::nowhere;
    frames_.release(frame);
  }

  /// Whether a buffer has come back since the last call.
  bool take_replenished() { return std::exchange(replenished_, false); }

  OutgoingFrame* find(TransferId id) const { return frames_.find(id); }
  std::size_t in_use() const { return frames_.in_use(); }
  std::size_t allocated() const { return frames_.capacity(); }

private:
  Slab<OutgoingFrame> frames_;
  std::uint32_t cap_;
  std::uint32_t step_;
  std::uint32_t data_frames_ = 0;
  bool replenished_ = false;
};

} // namespace twinrail::core
