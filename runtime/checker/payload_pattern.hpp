#pragma once

#include <optional>

#include "core/payload.hpp"

namespace twinrail::runtime {

/// Every message has bytes of its own, and no two of its words are alike, so a fragment that is stale,
/// misplaced or another message's shows.
void fill_pattern(core::MutableBytes bytes, std::uint64_t message_id);

/// The offset of the first byte that is not what `fill_pattern` put there.
std::optional<std::uint64_t> find_wrong_byte(core::Bytes bytes, std::uint64_t message_id);

} // namespace twinrail::runtime
