#pragma once

#include <vector>

#include "core/types.hpp"

namespace twinrail::models {

/// A time by size in bytes, linear between its points. With none it is zero.
struct Curve {
  struct Point {
    std::uint64_t size = 0;
    core::Time time{};
  };

  std::vector<Point> points; ///< By rising size.

  /// Past either end the nearest segment goes on, but it neither falls nor rises faster than the size.
  core::Time at(std::uint64_t size) const;
};

/// What a frame costs beyond the links' latency and bandwidth.
struct FrameCosts {
  Curve delay; ///< Is added to its way.
  Curve gap;   ///< Passes before its rank's next frame may leave.
  /// Occupies each end. It overlaps the transfer, so it bounds the rate and adds nothing to a lone frame.
  Curve processor;

  bool empty() const { return delay.points.empty() && gap.points.empty() && processor.points.empty(); }
  core::Time total(std::uint64_t size) const { return delay.at(size) + gap.at(size) + processor.at(size); }
};

struct SizedCosts {
  FrameCosts copied; ///< By the bytes that travel in the frame.
  FrameCosts direct; ///< By the bytes of a get or put.

  bool empty() const { return copied.empty() && direct.empty(); }
};

} // namespace twinrail::models
