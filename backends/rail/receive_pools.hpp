#pragma once

#include "backends/posix/shared_memory.hpp"
#include "backends/rail/rail_header.hpp"
#include "core/rail.hpp"

namespace twinrail::backends {

/// The receive buffers that all of a verbs rail's peers share, unless the scenario says otherwise. A small
/// frame takes a small buffer, so that a few megabytes serve many peers at once.
struct ReceivePools {
  struct Pool {
    std::size_t buffers = 0;
    std::size_t payload = 0; ///< Of the largest frame that fits one.

    std::size_t buffer_size() const { return round_up(size_with_headers(payload), cache_line); }
  };

  ReceivePools(const core::RailNeeds& needs, std::size_t peers) {
    constexpr std::size_t small_payload = 512;
    constexpr std::size_t most_small_buffers = 4096;
    small = {std::min(most_small_buffers,
                      std::max<std::size_t>(peers, 1) * (needs.receive_buffers + needs.ring_slots)),
             std::min<std::size_t>(small_payload, needs.buffer_payload)};
    if (needs.buffer_payload <= small_payload) return;

    // An eager message fits one. A fragment that travels in its frame is rare, and takes several.
    constexpr std::size_t most_pieces = 16;
    constexpr std::size_t bulk_bytes = std::size_t{6} << 20U;
    bulk.payload =
        std::max<std::size_t>({needs.slot_payload, needs.buffer_payload / most_pieces, small_payload});
    const std::size_t pieces = (needs.buffer_payload + bulk.payload - 1) / bulk.payload;
    bulk.buffers = std::min(std::max(bulk_bytes / bulk.buffer_size(), 2 * pieces),
                            std::max<std::size_t>(peers, 1) * needs.receive_buffers * pieces);
  }

  Pool small;
  Pool bulk; ///< It has no buffers if every frame is small.
};

} // namespace twinrail::backends
