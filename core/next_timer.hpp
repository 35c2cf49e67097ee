#pragma once

#include <algorithm>

#include "core/types.hpp"

namespace twinrail::core {

/// The timer that an endpoint would run next.
struct NextTimer {
  Time at = never;
  /// It suspects a loss, or is a policy's. Any other only ends a delay that the endpoint has chosen.
  bool is_timeout = false;
  std::uint32_t expiries = 0; ///< In a row before this one.
  /// Of any one frame that is still to be acked. A resend may need no timer, so a search needs this bound
  /// too.
  std::uint32_t most_losses = 0;

  void keep_earlier(const NextTimer& other) {
    const std::uint32_t losses = std::max(most_losses, other.most_losses);
    if (other.at < at || (other.at == at && other.is_timeout)) *this = other;
    most_losses = losses;
  }
};

} // namespace twinrail::core
