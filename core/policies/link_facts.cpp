#include "core/policies/link_facts.hpp"

#include "core/wire.hpp"

namespace twinrail::core {

Time bare_round_trip(const Route& route) {
  // It keeps the timers moving on a route with no latency at all.
  constexpr Time shortest = std::chrono::microseconds(1);
  constexpr std::size_t headers = 2 * (sizeof(Prefix) + offsetof(AckBody, masks));
  return 2 * route.latency + route.jitter + std::max(shortest, transfer_time(headers, route.bandwidth));
}

std::uint32_t packet_size(const Route& route) {
  return route.packet_size >= 512 ? std::min(route.packet_size, 4096U) : 4096;
}

std::uint32_t payload_within(double bytes, const Route& route) {
  const std::uint32_t packet = packet_size(route);
  return std::max(1U, static_cast<std::uint32_t>(std::min<double>(bytes, INT32_MAX)) / packet) * packet -
         fragment_header_size;
}

} // namespace twinrail::core
