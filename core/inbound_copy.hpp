#pragma once

#include <vector>

#include "core/rail.hpp"

namespace twinrail::core {

/// A received frame that a rail keeps beyond its poll.
struct InboundCopy {
  explicit InboundCopy(const Inbound& frame)
      : peer(frame.peer), header(frame.header.data, frame.header.data + frame.header.size),
        payload_size(frame.payload.size), damaged(frame.damaged), marked_bytes(frame.marked_bytes) {
    if (frame.payload.data != nullptr)
      payload.assign(frame.payload.data, frame.payload.data + frame.payload.size);
  }

  Inbound view() const {
    return {peer,
            {header.data(), header.size()},
            {payload.empty() ? nullptr : payload.data(), payload_size},
            damaged,
            marked_bytes};
  }

  Rank peer;
  std::vector<std::byte> header;
  std::vector<std::byte> payload; ///< Empty if none is stored.
  std::uint64_t payload_size;
  bool damaged;
  std::uint32_t marked_bytes;
};

} // namespace twinrail::core
