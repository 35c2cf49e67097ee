#pragma once

#include <algorithm>
#include <vector>

#include "core/wire.hpp"

namespace twinrail::backends {

template <core::WireStruct T> core::Bytes bytes_of(const T& value) {
  return {reinterpret_cast<const std::byte*>(&value), sizeof(value)};
}

/// Copies, since nothing on the wire is aligned.
template <core::WireStruct T> T read_as(const std::byte* bytes) {
  T value;
  std::memcpy(static_cast<void*>(&value), bytes, sizeof(value));
  return value;
}

/// What a network rail adds to a frame: whose it is, and how to take it apart.
struct RailHeader {
  /// The first two are core::Path's. The last is from one end of a rail to the other, and not for the core.
  enum class Kind : std::uint8_t { queue, ring, ack, probe, own };

  std::uint64_t job_key = 0;
  core::Rank sender = 0;
  /// How many frames the rail had taken before it, on the queue and on the ring, in its epoch.
  std::array<core::Sequence, 2> sent_before{};
  std::uint32_t payload_size = 0;
  std::uint16_t header_size = 0;
  core::Epoch epoch = 0;
  Kind kind{};
  std::uint8_t stores_payload = 0;
  std::uint8_t unused = 0;
  /// It is never zero and comes last, so in a ring slot it shows that the rest of the frame has landed.
  std::uint8_t stamp = 1;

  bool spends_credit() const { return kind <= Kind::ring; }
  std::size_t contents_size() const {
    return header_size + (stores_payload != 0 ? std::size_t{payload_size} : 0);
  }
};

static_assert(core::WireStruct<RailHeader> && sizeof(RailHeader) == 32);

constexpr bool is_control(RailHeader::Kind kind) {
  return kind == RailHeader::Kind::ack || kind == RailHeader::Kind::probe;
}

/// The bytes of a payload that travel.
inline core::Bytes stored(core::Bytes payload) { return payload.data != nullptr ? payload : core::Bytes{}; }

inline void append(std::vector<std::byte>& to, core::Bytes bytes) {
  to.insert(to.end(), bytes.data, bytes.data + bytes.size);
}

/// The bytes of `part` that fall between `start` and `end` of a whole, in which it lies at `offset`.
inline core::Bytes overlap(core::Bytes part, std::size_t offset, std::size_t start, std::size_t end) {
  const auto within = [&](std::size_t at) {
    return std::clamp<std::size_t>(at, offset, offset + part.size) - offset;
  };
  return part.slice(within(start), within(end) - within(start));
}

inline std::size_t size_of(std::span<const core::Bytes> parts) {
  std::size_t size = 0;
  for (const core::Bytes part : parts) size += part.size;
  return size;
}

/// The most that a rail header, a header and a payload of this size add up to.
constexpr std::size_t size_with_headers(std::size_t payload) {
  return sizeof(RailHeader) + std::max(core::max_header, core::max_data_header + payload);
}

} // namespace twinrail::backends
