#pragma once

// Every copy and sum of payload happens here. Null data means "this many bytes, but none are
// stored", which lets the same protocol run a simulation too large to hold its messages.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace twinrail::core {

template <class Byte> struct BasicRange {
  Byte* data = nullptr;
  std::uint64_t size = 0;

  BasicRange slice(std::uint64_t offset, std::uint64_t length) const {
    return {data != nullptr ? data + offset : nullptr, length};
  }
};

using Bytes = BasicRange<const std::byte>;
using MutableBytes = BasicRange<std::byte>;

constexpr Bytes as_const(MutableBytes bytes) { return {bytes.data, bytes.size}; }
inline Bytes bytes_in(std::string_view text) {
  return {reinterpret_cast<const std::byte*>(text.data()), text.size()};
}
inline std::string_view text_in(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data), bytes.size};
}

inline void copy_bytes(Bytes from, std::byte* to) {
  if (from.data == nullptr || to == nullptr) return;
  // Two moves that overlap cover a header or a few words, for less than a call costs.
  const auto copy_both_ends = [&](std::size_t width) {
    std::memcpy(to, from.data, width);
    std::memcpy(to + from.size - width, from.data + from.size - width, width);
  };
  if (from.size >= 8 && from.size <= 16) {
    copy_both_ends(8);
  } else if (from.size >= 32 && from.size <= 64) {
    copy_both_ends(32);
  } else {
    std::memcpy(to, from.data, from.size);
  }
}

/// CRC32C; zero where no bytes are stored.
[[gnu::pure]] std::uint32_t checksum(Bytes bytes);

/// A user's memory: one range, or a list of them that must outlive the request.
template <class Byte> class BasicBuffer {
public:
  using Range = BasicRange<Byte>;

  BasicBuffer() = default;
  BasicBuffer(Byte* data, std::uint64_t size) : whole_{data, size} {}
  explicit BasicBuffer(std::span<const Range> ranges) : cursor_(ranges.empty() ? nullptr : ranges.data()) {
    for (const Range& range : ranges) whole_.size += range.size;
  }

  std::uint64_t size() const { return whole_.size; }
  bool contiguous() const { return cursor_ == nullptr; }

  // These two are only for a contiguous buffer.
  std::uint64_t address() const { return reinterpret_cast<std::uintptr_t>(whole_.data); }
  Range slice(std::uint64_t offset, std::uint64_t length) const { return whole_.slice(offset, length); }

  /// Calls `visit(piece, position)` for the pieces of a stretch, `position` counting from its start.
  void for_each_piece(std::uint64_t offset, std::uint64_t length, auto visit) {
    if (contiguous()) {
      visit(slice(offset, length), std::uint64_t{0});
      return;
    }
    for (std::uint64_t done = 0; done < length;) {
      seek(offset + done);
      const Range& range = *cursor_;
      const std::uint64_t skip = offset + done - cursor_offset_;
      const Range piece = range.slice(skip, std::min(range.size - skip, length - done));
      visit(piece, done);
      done += piece.size;
    }
  }

private:
  // Fragments come nearly in order, so seeking from the last position keeps a long list linear.
  void seek(std::uint64_t offset) {
    while (offset < cursor_offset_) cursor_offset_ -= (--cursor_)->size;
    while (offset - cursor_offset_ >= cursor_->size) cursor_offset_ += (cursor_++)->size;
  }

  Range whole_;
  const Range* cursor_ = nullptr; ///< In the list, if there is one.
  std::uint64_t cursor_offset_ = 0;
};

using SendBuffer = BasicBuffer<const std::byte>;
using ReceiveBuffer = BasicBuffer<std::byte>;

[[gnu::noinline]] void scatter_in_pieces(Bytes from, ReceiveBuffer& to, std::uint64_t offset);

inline void scatter(Bytes from, ReceiveBuffer& to, std::uint64_t offset) {
  if (!to.contiguous()) [[unlikely]]
    return scatter_in_pieces(from, to, offset);
  copy_bytes(from, to.slice(offset, from.size).data);
}

/// A copy that the protocol owns. Its memory is reused by the next one.
class PayloadCopy {
public:
  Bytes assign(SendBuffer& from, std::uint64_t offset, std::uint64_t length);
  Bytes assign(Bytes from) {
    std::byte* to = from.data != nullptr ? room_for(from.size) : nullptr;
    copy_bytes(from, to);
    return {to, from.size};
  }
  /// Only once bytes have been stored.
  std::byte* data() const { return reinterpret_cast<std::byte*>(&storage_[1]); }

private:
  struct alignas(std::max_align_t) Block {
    std::uint64_t capacity; ///< In the first block. The bytes take the place of the others.
  };

  std::byte* room_for(std::uint64_t size) {
    return storage_ && size <= storage_[0].capacity ? data() : grow(size);
  }
  [[gnu::cold]] [[gnu::noinline]] std::byte* grow(std::uint64_t size);

  std::unique_ptr<Block[]> storage_;
};

} // namespace twinrail::core
