#pragma once

#include "trace/old_formats.hpp"

namespace twinrail::trace {

/// The most words that `stage` writes.
inline constexpr std::size_t largest_staged_event = 1 + Layout::most_fields + BareHeader::Words().size();
/// The most that encoding makes of one staged word.
inline constexpr std::size_t most_bytes_of_word = 10;

/// Notes an event in plain words, to be encoded when no frame is waiting. Takes the values in the order of
/// the layout, and returns the end.
template <Kind K> std::uint64_t* stage(std::uint64_t* to, core::Bytes header, auto... values) {
  static_assert(sizeof...(values) == layout_of(K).count);
  header.size = std::min<std::uint64_t>(header.size, core::max_header);
  *to++ = static_cast<std::uint64_t>(K) | header.size << 8U;
  ((*to++ = static_cast<std::uint64_t>(values)), ...);
  core::copy_bytes(header, reinterpret_cast<std::byte*>(to));
  return to + (header.size + 7) / 8;
}

/// Writes or reads one block's events. Each number and each word of a header is stored as its difference
/// from the last event of that kind. Steady traffic then repeats exactly, which zstd gets through much
/// faster.
class EventCodec {
public:
  /// Only today's version can be written.
  explicit EventCodec(std::uint32_t version = format_version) : version_(version) {}

  /// Returns the end of what it wrote.
  std::byte* encode(std::span<const std::uint64_t> staged_words, std::byte* to);

  /// Takes one event off the front of `bytes`. `event` must be the one before it, for the rank and the time.
  /// Throws BadTrace.
  void decode(core::Bytes& bytes, Event& event);

private:
  BareHeader::Words& last_header(Kind kind) { return last_headers_[kind == Kind::arrive ? 0 : 1]; }

  std::uint32_t version_;
  std::array<std::array<std::uint64_t, Layout::most_fields>, layouts.size()> last_values_{};
  std::array<BareHeader::Words, 2> last_headers_{};
};

} // namespace twinrail::trace
