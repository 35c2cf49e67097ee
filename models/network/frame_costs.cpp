#include "models/network/frame_costs.hpp"

#include <algorithm>

namespace twinrail::models {

core::Time Curve::at(std::uint64_t size) const {
  if (points.empty()) return {};
  const auto seconds = [](const Point& point) { return core::to_seconds(point.time); };
  const auto bytes = [](const Point& point) { return static_cast<double>(point.size); };

  const auto above = std::ranges::upper_bound(points, size, {}, &Point::size);
  const Point& start = above == points.begin() ? points.front() : *std::prev(above);
  const double proportional = start.size > 0 ? seconds(start) / bytes(start) : 0;

  double slope = proportional;
  if (points.size() > 1) {
    const auto right = std::clamp(above, points.begin() + 1, points.end() - 1);
    const auto left = std::prev(right);
    slope = (seconds(*right) - seconds(*left)) / (bytes(*right) - bytes(*left));
    if (right != above) slope = std::clamp(slope, 0.0, proportional);
  }
  return core::from_seconds(
      std::max(0.0, seconds(start) + slope * (static_cast<double>(size) - bytes(start))));
}

FrameTimes SizedCosts::at(Carriage carriage, std::uint64_t size, bool has_checksum) const {
  const bool is_direct = carriage == Carriage::direct;
  const FrameTimes plain = (is_direct                                     ? direct
                            : carriage == Carriage::ring && !ring.empty() ? ring
                                                                          : copied)
                               .at(size);
  return has_checksum ? plain + (is_direct ? direct_checksum : copied_checksum).at(size) : plain;
}

} // namespace twinrail::models
