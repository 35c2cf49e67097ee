#pragma once

#include <optional>
#include <span>
#include <vector>

namespace twinrail::reports {

/// Of at least one value.
double median(std::vector<double> values);

struct Estimate {
  double mean = 0;
  /// Half the width of the 95% confidence interval, by Student's t. One value gives none.
  std::optional<double> margin;
};

/// Of at least one value.
Estimate estimate_mean(std::span<const double> values);

constexpr double percent_error(double predicted, double actual) { return 100 * (predicted / actual - 1); }

} // namespace twinrail::reports
