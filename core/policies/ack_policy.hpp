#pragma once

#include <memory>

#include "core/parameters.hpp"

namespace twinrail::core {

/// Chooses when a receiver spends a frame on acks or credits that it could not piggyback.
class AckPolicy {
public:
  virtual ~AckPolicy() = default;

  /// A frame has arrived, and `unacked` now await an ack. Returns how long that may wait.
  virtual Time ack_delay(const RailParameters& parameters, std::uint32_t unacked, bool is_urgent) const = 0;
  /// How many of `capacity` credits may be owed before they are returned.
  virtual std::uint32_t credit_batch(const RailParameters& parameters, std::uint32_t capacity) const = 0;
};

std::unique_ptr<AckPolicy> make_default_ack_policy();

} // namespace twinrail::core
