#pragma once

#include "core/types.hpp"

namespace twinrail::core {

/// The timer that an endpoint would run next.
struct NextTimer {
  Time at = never;
  /// It suspects a loss, or is a policy's. Any other only ends a delay that the endpoint has chosen.
  bool is_timeout = false;
  std::uint32_t expiries = 0; ///< In a row before this one, or else the losses that it waits after.

  void keep_earlier(const NextTimer& other) {
    if (other.at < at || (other.at == at && other.is_timeout)) *this = other;
  }
};

} // namespace twinrail::core
