#include "trace/event_codec.hpp"

namespace twinrail::trace {
namespace {

/// Past the end of any simulation, and far enough from overflow for the core's timers.
constexpr core::Time latest = std::chrono::hours(24 * 51);

/// Zigzag, then seven bits a byte.
std::byte* encode_number(std::uint64_t value, std::byte* to) {
  std::uint64_t bits = value << 1U ^ (0 - (value >> 63U));
  for (; bits >= 0x80; bits >>= 7U) *to++ = static_cast<std::byte>(bits | 0x80U);
  *to = static_cast<std::byte>(bits);
  return to + 1;
}

core::Bytes take(core::Bytes& bytes, std::uint64_t size) {
  if (size > bytes.size) throw BadTrace("an event runs past the end of its block");
  return std::exchange(bytes, bytes.slice(size, bytes.size - size)).slice(0, size);
}

std::uint64_t decode_number(core::Bytes& bytes) {
  std::uint64_t bits = 0;
  for (unsigned shift = 0; shift < 64; shift += 7) {
    const auto next = std::to_integer<std::uint64_t>(*take(bytes, 1).data);
    bits |= (next & 0x7fU) << shift;
    if (next < 0x80) return bits >> 1U ^ (0 - (bits & 1U));
  }
  throw BadTrace("a number has more than 64 bits");
}

} // namespace

std::byte* EventCodec::encode(std::span<const std::uint64_t> staged_words, std::byte* to) {
  for (const std::uint64_t* next = staged_words.data(); next != staged_words.data() + staged_words.size();) {
    const auto kind = static_cast<Kind>(*next);
    const std::uint64_t header_size = *next++ >> 8U;
    *to++ = static_cast<std::byte>(kind);
    for (std::uint64_t& last :
         std::span(last_values_[static_cast<std::size_t>(kind)]).first(layout_of(kind).count)) {
      const std::uint64_t value = *next++;
      to = encode_number(value - std::exchange(last, value), to);
    }
    if (!layout_of(kind).has_header) continue;

    to = encode_number(header_size, to);
    BareHeader::for_each_word({reinterpret_cast<const std::byte*>(next), header_size},
                              [&, &before = last_header(kind)](std::size_t index, std::uint64_t word) {
                                const std::uint64_t change = word - std::exchange(before[index], word);
                                std::memcpy(to, &change, sizeof(change));
                                to += sizeof(change);
                                ++next;
                              });
  }
  return to;
}

void EventCodec::decode(core::Bytes& bytes, Event& event) {
  const auto kind = std::to_integer<std::size_t>(*take(bytes, 1).data);
  if (kind >= layouts.size()) throw BadTrace("an event is of no known kind");
  event.kind = static_cast<Kind>(kind);
  for (std::uint64_t* last = last_values_[kind].data();
       const Field field : stored_fields(event.kind, version_))
    event[field] = static_cast<std::int64_t>(*last++ += decode_number(bytes));
  if (layouts[kind].has_header) {
    const std::uint64_t size = decode_number(bytes);
    if (size > core::max_header) throw BadTrace("a frame's header is too long");
    BareHeader::Words& words = last_header(event.kind);
    for (std::uint64_t change = 0, index = 0; index * sizeof(change) < size; ++index) {
      std::memcpy(&change, take(bytes, sizeof(change)).data, sizeof(change));
      words[index] += change;
    }
    event.header.assign({reinterpret_cast<const std::byte*>(words.data()), size});
  }
  if (version_ == 1) upgrade_from_format_1(event);
  if (!sets_the_time(event.kind)) return;
  event.rank = event.as<core::Rank>(Field::rank);
  event.at = event.as<core::Time>(Field::time);
  if (event.at < core::Time() || event.at > latest) throw BadTrace("a time is out of range");
}

} // namespace twinrail::trace
