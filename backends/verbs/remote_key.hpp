#pragma once

#include <bit>

#include "core/rail.hpp"

namespace twinrail::backends::verbs {

/// What a core::Key holds for exposed memory.
///
/// An adapter may issue a key again as soon as it has been destroyed, as mlx5 does. So memory is registered
/// under addresses that are not its own, in a window that moves on with each revoke. A late write then misses
/// the new region even if it has its key.
struct RemoteKey {
  static constexpr unsigned range_bits = 36;
  static constexpr std::uint64_t largest_range = std::uint64_t{1} << range_bits;

  /// For a region that starts at that address.
  static RemoteKey for_region(std::uint64_t start, std::uint64_t revokes) {
    return {.starts_in_odd_block = start >> range_bits & 1U, .window = revokes % (1U << 26U)};
  }
  static RemoteKey of(core::Key key) { return std::bit_cast<RemoteKey>(key); }
  core::Key key() const { return std::bit_cast<core::Key>(*this); }

  /// The address by which the adapter knows a byte of the region. A window is two blocks of `largest_range`,
  /// and the region starts in the first.
  std::uint64_t translate(std::uint64_t address) const {
    return (std::uint64_t{window} << (range_bits + 1)) +
           (address - (std::uint64_t{starts_in_odd_block} << range_bits)) % (2 * largest_range);
  }

  std::uint64_t of_adapter : 32 = 0;
  /// An adapter's key may be zero, and a core::Key may not.
  std::uint64_t is_key : 1 = 1;
  /// Of a ring: its owner does not poll the stamps, and wants each write to raise a completion.
  std::uint64_t wants_immediate : 1 = 0;
  std::uint64_t starts_in_odd_block : 1 = 0;
  std::uint64_t window : 29 = 0;
};

} // namespace twinrail::backends::verbs
