#include "reports/statistics.hpp"

#include <boost/math/distributions/students_t.hpp>

#include <algorithm>
#include <numeric>

namespace twinrail::reports {

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return std::midpoint(values[(values.size() - 1) / 2], values[values.size() / 2]);
}

Estimate estimate_mean(std::span<const double> values) {
  const auto count = static_cast<double>(values.size());
  Estimate estimate{std::accumulate(values.begin(), values.end(), 0.0) / count};
  if (values.size() < 2) return estimate;

  double squares = 0;
  for (const double value : values) squares += (value - estimate.mean) * (value - estimate.mean);
  estimate.margin = squares == 0 ? 0
                                 : quantile(boost::math::students_t(count - 1), 0.975) *
                                       std::sqrt(squares / (count - 1) / count);
  return estimate;
}

} // namespace twinrail::reports
