#pragma once

#include <span>

#include "core/types.hpp"

namespace twinrail::core {

/// One rail's part in sending the rest of a message.
struct Stripe {
  double bandwidth = 0;
  double delay = 0;        ///< Seconds for its backlog to leave and for an ack to return.
  std::uint64_t bytes = 0; ///< The plan. It is zero if the message ends sooner without this rail.
};

/// Divides `bytes` so that all rails would finish together. No rail gets less than `least`, unless that is
/// the whole.
void plan_stripes(std::span<Stripe> stripes, std::uint64_t bytes, std::uint64_t least);

} // namespace twinrail::core
