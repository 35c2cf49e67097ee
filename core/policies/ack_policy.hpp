#pragma once

#include "core/policies/link_facts.hpp"

namespace twinrail::core {

/// Chooses when a receiver spends a frame on acks or credits that it could not piggyback. This class is the
/// default.
class AckPolicy {
public:
  virtual ~AckPolicy() = default;

  /// A frame has arrived, and `unacked` now await an ack. Returns how long that may wait.
  virtual Time ack_delay(const LinkFacts& link, std::uint32_t unacked, bool is_urgent) {
    return is_urgent || unacked >= link.parameters.ack_batch ? Time() : link.parameters.ack_delay;
  }
  /// How many of `capacity` credits may be owed before they are returned. Both are at least one.
  virtual std::uint32_t credit_batch(const LinkFacts& link, std::uint32_t capacity) {
    return std::clamp(link.parameters.credit_batch.value_or(capacity / 4), 1U, capacity);
  }
};

} // namespace twinrail::core
