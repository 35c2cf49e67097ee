#pragma once

#include <algorithm>
#include <bit>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "twinrail/types.hpp"

namespace twinrail::core {

using twinrail::any_source;
using twinrail::any_tag;
using twinrail::Context;
using twinrail::Rank;
using twinrail::Tag;

using RailIndex = std::uint8_t;
inline constexpr std::size_t max_rails = 8;

/// Picoseconds resolve one byte at 8 Tb/s and still span 106 days.
using Time = std::chrono::duration<std::int64_t, std::pico>;
inline constexpr Time never = Time::max();

constexpr double to_seconds(Time time) { return std::chrono::duration<double>(time).count(); }

/// Saturates at about 27 days, so that adding two results cannot overflow.
inline Time from_seconds(double seconds) {
  constexpr Time longest = never / 4;
  return seconds < to_seconds(longest) ? Time(std::llrint(seconds * Time::period::den)) : longest;
}

inline Time transfer_time(std::uint64_t bytes, double bytes_per_second) {
  return from_seconds(static_cast<double>(bytes) / bytes_per_second);
}

/// `base` doubled `times` times, but not beyond `ceiling` unless it starts there.
constexpr Time backed_off(Time base, std::uint32_t times, Time ceiling) {
  Time wait = base;
  for (; times > 0 && wait < ceiling; --times) wait = std::min(2 * wait, ceiling);
  return wait;
}

/// A counter that wraps. Compare two with `precedes`, never with `<`.
using Sequence = std::uint32_t;

constexpr bool precedes(Sequence a, Sequence b) { return static_cast<std::int32_t>(a - b) < 0; }

/// Tags have 64 bits, as libfabric's do. A plain tag uses the low 31, and `any_tag` fits every plain tag.
using WideTag = std::int64_t;
inline constexpr WideTag plain_tag_bits = INT32_MAX;

constexpr bool is_plain(WideTag tag) { return (tag & ~plain_tag_bits) == 0; }

/// What matching looks at. `peer` is a send's destination and a receive's source.
struct Envelope {
  constexpr Envelope() = default;
  constexpr Envelope(Rank other_rank, WideTag its_tag = 0, Context its_context = 0)
      : peer(other_rank), context(its_context), tag(its_tag) {}

  bool operator==(const Envelope&) const = default;

  Rank peer = 0;
  Context context = 0;
  WideTag tag = 0;
};

/// The tags that a receive accepts: those that equal `bits` outside `ignore`.
struct TagFilter {
  constexpr TagFilter(WideTag wanted, WideTag ignored)
      : ignore(wanted == any_tag ? plain_tag_bits : ignored),
        bits(wanted == any_tag ? 0 : wanted & ~ignored) {}

  constexpr bool fits(WideTag tag) const { return (tag & ~ignore) == bits; }

  WideTag ignore;
  WideTag bits;
};

/// The SplitMix64 finaliser. Digests and random streams depend on it, so it never changes.
constexpr std::uint64_t mix(std::uint64_t x) {
  x = (x ^ (x >> 30U)) * 0xbf58476d1ce4e5b9U;
  x = (x ^ (x >> 27U)) * 0x94d049bb133111ebU;
  return x ^ (x >> 31U);
}

constexpr std::uint64_t hash_of(std::uint64_t key) { return key; }

constexpr std::uint64_t hash_of(const Envelope& envelope) {
  const auto peer = static_cast<std::uint64_t>(static_cast<std::uint32_t>(envelope.peer));
  return peer ^ std::rotl(static_cast<std::uint64_t>(envelope.tag), 20) ^
         (std::uint64_t{envelope.context} << 48U);
}

} // namespace twinrail::core
