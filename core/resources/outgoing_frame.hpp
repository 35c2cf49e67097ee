#pragma once

#include "core/containers/intrusive_list.hpp"
#include "core/fingerprint.hpp"
#include "core/wire.hpp"

namespace twinrail::core {

struct SendRequest;

/// The record of a frame that is being sent. It lives until neither the rail nor a resend can need it. It has
/// no prefix, since most of that changes from one transmission to the next.
class OutgoingFrame {
public:
  enum class Place : std::uint8_t {
    nowhere,
    waiting,   ///< In its channel's queue, to be sent or sent again.
    with_rail, ///< On its link; the rail has borrowed the payload.
    on_wire,   ///< On its link; only the ack is missing.
  };

  /// Everything that starts afresh when a frame is taken from the pool. It is all that sending needs, beside
  /// the body.
  struct State {
    /// As a window counts it. The bytes of a get or put count, though they travel apart from the header.
    std::uint64_t size() const { return sizeof(Prefix) + body_size + payload.size; }

    Bytes payload;
    SendRequest* request = nullptr; ///< The send that waits for this frame, if any.
    FrameType type{};
    std::uint8_t body_size = 0;
    Movement movement = Movement::in_frame;
    bool resent = false;
    bool is_in_pipeline = false; ///< It counts against the pipeline depth of `pipeline_rail`.
    RailIndex pipeline_rail = 0;
    std::uint8_t losses = 0; ///< On its present rail.
    bool sent = false;
    /// An earlier transmission may still be accepted, so the frame must keep its size.
    bool must_stay_whole = false;
    Place place = Place::nowhere;
    Path path = Path::queue;
    RailIndex rail = 0;
    bool unacked = false;
    std::uint8_t flags = 0;  ///< Those of its prefix that are about the frame itself.
    std::uint32_t topic = 0; ///< From its message's tag and context; it chooses the lane.
    Sequence number = 0;
    Sequence position = 0; ///< Of its last transmission.
    std::uint32_t data_crc = 0;
  };

  FrameType type() const { return state.type; }
  std::uint64_t size() const { return state.size(); }

  /// Only the first `size` bytes of the body travel; a reader takes the rest for zeros.
  template <WireStruct Body> void set(FrameType type, const Body& body, std::size_t size = sizeof(Body)) {
    state.type = type;
    state.body_size = static_cast<std::uint8_t>(size);
    // A clear-to-send for many rails is too large. It has no payload, so the copy's memory is free.
    if (sizeof(Body) > sizeof(body_) && size > sizeof(body_))
      return void(copy.assign({reinterpret_cast<const std::byte*>(&body), size}));
    std::memcpy(body_.data(), &body, std::min(sizeof(Body), sizeof(body_)));
  }

  /// After `set`, for a rendezvous.
  void add_wide_fields(WideTag tag, std::uint64_t immediate) {
    static_assert(sizeof(RendezvousBody) + sizeof(WideFields) <= sizeof(body_));
    const WideFields fields(tag, immediate);
    if (!fields.are_needed(static_cast<Tag>(tag))) return;
    std::memcpy(&body_[state.body_size], &fields, sizeof(fields));
    state.body_size += sizeof(fields);
  }

  /// Of a put, its `source` is the target, and does not travel.
  FragmentBody fragment() const { return std::bit_cast<FragmentBody>(body_); }
  void set(const FragmentBody& fragment) {
    state.movement = fragment.movement;
    set(FrameType::fragment, fragment,
        fragment.movement == Movement::get ? sizeof(fragment) : offsetof(FragmentBody, source));
  }
  /// Turns a get or a put into a fragment that carries its bytes.
  void carry_bytes_in_frame() {
    FragmentBody changed = fragment();
    changed.movement = Movement::in_frame;
    set(changed);
  }

  void write_body_to(Header<max_data_header>& header) const {
    state.body_size <= body_.size() ? header.set(state.type, body_, state.body_size)
                                    : header.set(state.type, Bytes{copy.data(), state.body_size});
  }

  void add_to(Fingerprint& fingerprint) const;

  State state;
  ListHook<OutgoingFrame> hook;
  PayloadCopy copy;
  std::uint32_t index = 0;
  // Of its last transmission.
  std::uint16_t cuts_before = 0; ///< How often its link had reacted to a loss by then. It wraps.
  Time left_at{};

private:
  std::array<std::byte, sizeof(FragmentBody)> body_{};
};

} // namespace twinrail::core
