#include "core/parameters.hpp"

#include <algorithm>

namespace twinrail::core {

RailNeeds needs_of(const RailParameters& rail, std::span<const RailParameters> all) {
  std::uint32_t largest_payload = 0;
  for (const RailParameters& other : all) {
    largest_payload = std::max({largest_payload, other.eager_limit, other.fragment_size});
  }
  return {.receive_buffers = rail.receive_credits,
          .buffer_payload = largest_payload,
          .rings = rail.ring_slots > 0 ? rail.ring_peers : 0,
          .ring_slots = rail.ring_slots,
          .slot_payload = rail.eager_limit};
}

} // namespace twinrail::core
