#pragma once

// How tags are shown. Each MPI packs a wide tag in its own way, but all put the program's tag in the low 31
// bits, and set the next bit in the messages of collectives.

#include "core/types.hpp"

namespace twinrail::reports {

/// Negative, and not any_tag, inside a collective.
constexpr core::Tag program_tag(core::WideTag tag, core::WideTag ignore = 0) {
  return (ignore & 1) != 0 ? core::any_tag : static_cast<core::Tag>(tag);
}

/// The rest of a wide tag. It tells communicators apart, among other things.
constexpr std::uint32_t upper_bits(core::WideTag tag) {
  return tag == core::any_tag ? 0 : static_cast<std::uint32_t>(tag >> 32);
}

} // namespace twinrail::reports
