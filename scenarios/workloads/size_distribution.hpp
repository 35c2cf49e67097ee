#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace twinrail::scenarios {

/// Message sizes, by their cumulative probabilities.
struct SizeDistribution {
  struct Point {
    std::uint64_t size = 0;
    double probability = 0;
  };

  std::vector<Point> points;
  /// Sizes between two points are as likely as each other. If not, only those of the points occur.
  bool interpolate = true;

  /// For a uniform `fraction` in [0, 1). At least one byte.
  std::uint64_t size_at(double fraction) const;
  double mean() const;
  std::uint64_t largest() const;

  /// The first point that is out of order, or the last if it is short of 1, with the fix.
  std::optional<std::pair<std::size_t, std::string>> find_mistake() const;
};

/// Reads the dialects of HPCC, HKUST's TrafficGenerator and Homa. `unit` is the bytes that a size counts.
/// Throws InputError.
SizeDistribution parse_size_distribution(std::string_view text, const std::string& origin,
                                         std::optional<std::uint64_t> unit);

} // namespace twinrail::scenarios
