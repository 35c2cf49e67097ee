#pragma once

// The wire format. A header is a Prefix and then one body; docs/protocol.md explains the fields.

#include <array>
#include <bit>
#include <memory>
#include <optional>
#include <type_traits>

#include "core/rail.hpp"

namespace twinrail::core {

static_assert(std::endian::native == std::endian::little, "headers are copied to the wire as they are");

/// Ranks compare it before they exchange a frame.
inline constexpr int wire_version = 2;
/// It changes whenever the protocol's decisions do. Only a trace of this revision can replay exactly.
inline constexpr std::uint32_t protocol_revision = 2;

enum class FrameType : std::uint8_t { eager = 1, rendezvous, clear_to_send, fragment, ack };

/// An ack frame and the other types give some bits different meanings.
namespace flag {
inline constexpr std::uint8_t numbered = 0x01; ///< `number` is set, and the frame wants an ack.
inline constexpr std::uint8_t gapless = 0x04;  ///< Nothing past `next_expected` has arrived.
// In any frame but an ack frame:
inline constexpr std::uint8_t ack_now = 0x02; ///< The sender will be blocked until it gets one.
inline constexpr std::uint8_t share_used_up =
    0x08; ///< The sender's share of `unexpected_limit` had no room for the data.
inline constexpr std::uint8_t in_ring = 0x10;
inline constexpr std::uint8_t recuttable =
    0x20; ///< If it is written off, its bytes may come again in smaller pieces.
inline constexpr std::uint8_t more =
    0x40; ///< The sender has more to send. Set only if the receiver paces credits.
// In an ack frame:
inline constexpr std::uint8_t everywhere =
    0x02;                                   ///< Answer on every rail, since answers on this one may be lost.
inline constexpr std::uint8_t probe = 0x08; ///< It followed the data, and `spent` is set.
inline constexpr std::uint8_t ack = 0x10;
inline constexpr std::uint8_t credit = 0x20;
inline constexpr std::uint8_t ask = 0x40;
inline constexpr std::uint8_t answer = 0x80;
} // namespace flag

struct Prefix {
  std::uint32_t header_crc = 0; ///< Of the rest of the header.
  FrameType type{};
  std::uint8_t flags = 0;
  Epoch epoch = 0;
  Sequence number = 0;
  Sequence next_expected = 0; ///< Acks every number before it.
  std::array<Sequence, 2>
      freed{}; ///< The first open position on the queue and on the ring. These totals return credits.
  Sequence position = 0; ///< How many frames went before it on its link and path. A resend takes a new one.
  std::uint32_t data_crc = 0;

  bool has(std::uint8_t flags_wanted) const { return (flags & flags_wanted) != 0; }
  bool is_ack_frame_with(std::uint8_t flags_wanted) const {
    return type == FrameType::ack && has(flags_wanted);
  }
  Path path() const {
    return type == FrameType::clear_to_send ? Path::control : has(flag::in_ring) ? Path::ring : Path::queue;
  }

  // An ack frame has no number, position or data, and uses those fields for three more running totals.
  Sequence control_freed() const { return number; }
  Sequence eager_granted() const { return position; }
  Sequence marked_bytes() const { return data_crc; }
  void set_ack_totals(Sequence control_freed, Sequence eager_granted, Sequence marked_bytes) {
    data_crc = marked_bytes;
    number = control_freed;
    position = eager_granted;
  }
};

struct EagerBody {
  Tag tag = 0; ///< The low half of a wide one.
  Sequence order = 0;
  Context context = 0;
  std::uint16_t unused = 0;
};

struct RendezvousBody {
  EagerBody message;
  std::uint32_t send_handle = 0;
  std::uint64_t length = 0;
};

/// Follows the body of a first frame whose tag is not plain, or that has immediate data.
struct WideFields {
  WideFields() = default;
  WideFields(WideTag tag, std::uint64_t data)
      : tag_high(static_cast<std::uint32_t>(tag >> 32)), immediate(std::bit_cast<decltype(immediate)>(data)) {
  }

  bool are_needed(Tag tag_low) const { return tag_low < 0 || (tag_high | immediate[0] | immediate[1]) != 0; }
  WideTag tag(Tag low) const {
    return static_cast<WideTag>(std::uint64_t{tag_high} << 32U | static_cast<std::uint32_t>(low));
  }

  std::uint32_t tag_high = 0;
  std::array<std::uint32_t, 2> immediate{};
};

/// An eager frame's whole body. The wide fields travel only if they are needed.
struct WideEagerBody {
  /// The size must be one of the two that it can have.
  static WideEagerBody read(Bytes bytes) {
    WideEagerBody body;
    std::memcpy(static_cast<void*>(&body.plain), bytes.data, sizeof(EagerBody));
    if (bytes.size > sizeof(EagerBody))
      std::memcpy(static_cast<void*>(&body.wide), bytes.data + sizeof(EagerBody), sizeof(WideFields));
    return body;
  }
  static bool is_well_formed(Bytes bytes) {
    return bytes.size == sizeof(EagerBody)
               ? read(bytes).plain.tag >= 0
               : bytes.size == sizeof(WideEagerBody) && read(bytes).tag() != any_tag;
  }

  std::uint8_t size() const { return wide.are_needed(plain.tag) ? sizeof(*this) : sizeof(plain); }
  WideTag tag() const { return wide.tag(plain.tag); }
  std::uint64_t immediate() const { return std::bit_cast<std::uint64_t>(wide.immediate); }

  EagerBody plain;
  WideFields wide;
};

struct ClearToSendBody {
  std::uint32_t send_handle = 0;
  std::uint32_t receive_handle = 0;
  std::uint64_t accepted = 0; ///< Less than the length when the message is truncated.
  std::uint64_t address = 0;
  std::array<Key, max_rails> keys{}; ///< One for each rail of the job travels.
};

/// How a fragment's bytes travel.
enum class Movement : std::uint8_t { in_frame, put, get };

struct FragmentBody {
  std::uint32_t receive_handle = 0;
  std::uint32_t length = 0;
  std::uint64_t offset = 0;
  Movement movement{};
  std::array<std::uint8_t, 7> unused{};
  RemoteAddress source; ///< Travels only with a get.
};

/// Frames are acked in groups of 64, one bit each.
inline constexpr std::size_t group_size = 64;
inline constexpr std::size_t max_groups = 64;

/// Only as much of it is sent as is not zero.
struct AckBody {
  Key ring = 0; ///< A ring on offer.
  /// In a probe: the next position on each path. Every earlier frame has arrived or is lost.
  std::array<Sequence, path_count> spent{};
  /// One more than the rail that the frame is about, if it travels on another.
  std::uint32_t about_rail = 0;
  /// Which frames have arrived, from the group that holds `next_expected` on.
  std::array<std::uint64_t, max_groups> masks{};
};

template <class Body>
concept WireStruct = std::has_unique_object_representations_v<Body>;

inline constexpr std::uint32_t fragment_header_size = sizeof(Prefix) + offsetof(FragmentBody, source);
inline constexpr std::size_t max_data_header = sizeof(Prefix) + sizeof(ClearToSendBody);
inline constexpr std::size_t max_header = sizeof(Prefix) + sizeof(AckBody);

/// Where in a body of this type and size its sender has put an address of its own memory, if anywhere.
constexpr std::optional<std::size_t> address_offset(FrameType type, std::size_t body_size) {
  if (type == FrameType::clear_to_send) return offsetof(ClearToSendBody, address);
  if (type == FrameType::fragment && body_size == sizeof(FragmentBody))
    return offsetof(FragmentBody, source) + offsetof(RemoteAddress, address);
  return std::nullopt;
}

/// A header being built, laid out as it travels.
template <std::size_t Capacity> class Header {
public:
  Prefix& prefix() { return prefix_; }
  const Prefix& prefix() const { return prefix_; }

  /// Sets the first `size` bytes of the body; a reader takes the rest for zeros.
  template <WireStruct Body> void set(FrameType type, const Body& body, std::size_t size = sizeof(Body)) {
    static_assert(sizeof(Prefix) + sizeof(Body) <= Capacity);
    prefix_.type = type;
    std::construct_at(reinterpret_cast<Body*>(body_.data()), body);
    size_ = static_cast<std::uint32_t>(sizeof(Prefix) + size);
  }

  void set(FrameType type, Bytes body) {
    prefix_.type = type;
    std::memcpy(body_.data(), body.data, body.size);
    size_ = static_cast<std::uint32_t>(sizeof(Prefix) + body.size);
  }

  template <WireStruct Body> const Body& body() const {
    return *std::launder(reinterpret_cast<const Body*>(body_.data()));
  }
  Bytes bytes() const { return {reinterpret_cast<const std::byte*>(this), size_}; }

  void seal() {
    prefix_.header_crc = checksum({bytes().data + sizeof(std::uint32_t), size_ - sizeof(std::uint32_t)});
  }

private:
  Prefix prefix_;
  alignas(std::uint64_t) std::array<std::byte, Capacity - sizeof(Prefix)> body_;
  std::uint32_t size_ = 0;
};

static_assert(WireStruct<Prefix> && sizeof(Prefix) == 32);

/// A received frame whose header has a size that suits its type.
struct Frame {
  Prefix prefix;
  Bytes body_bytes;
  Bytes payload;
  bool damaged = false;

  template <WireStruct Body> Body body() const {
    Body body;
    if (body_bytes.size >= sizeof(Body)) {
      std::memcpy(static_cast<void*>(&body), body_bytes.data, sizeof(Body));
    } else {
      std::memcpy(static_cast<void*>(&body), body_bytes.data, body_bytes.size);
    }
    return body;
  }

  // Of a first frame.
  bool is_wide() const {
    return body_bytes.size > (prefix.type == FrameType::eager ? sizeof(EagerBody) : sizeof(RendezvousBody));
  }
  WideFields wide_fields() const {
    WideFields fields;
    if (is_wide())
      std::memcpy(static_cast<void*>(&fields), body_bytes.data + body_bytes.size - sizeof(fields),
                  sizeof(fields));
    return fields;
  }
  WideTag tag() const { return wide_fields().tag(body<EagerBody>().tag); }
  std::uint64_t immediate() const { return std::bit_cast<std::uint64_t>(wide_fields().immediate); }

  /// Of an ack frame.
  std::size_t mask_count() const {
    return (std::max(body_bytes.size, offsetof(AckBody, masks)) - offsetof(AckBody, masks)) /
           sizeof(std::uint64_t);
  }
};

// These two are for a header that is at least as long as a prefix.
inline Prefix prefix_of(Bytes header) {
  Prefix prefix;
  std::memcpy(static_cast<void*>(&prefix), header.data, sizeof(prefix));
  return prefix;
}
inline Bytes body_of(Bytes header) { return {header.data + sizeof(Prefix), header.size - sizeof(Prefix)}; }

/// False if the header is malformed.
bool decode(const Inbound& inbound, Frame& frame);

bool header_checksum_holds(Bytes header);

} // namespace twinrail::core
