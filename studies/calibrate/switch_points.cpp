// What can be read from the measurements without simulating.

#include "studies/calibrate/fit.hpp"

namespace twinrail::studies {
namespace {

using reports::Calibration;
using reports::Measurement;
using reports::OsuTest;

double least_time_in(const Measurements& series) {
  return seconds_per_message(*std::ranges::min_element(series, {}, seconds_per_message));
}

double slope_between(const Measurement& left, const Measurement& right) {
  return (seconds_per_message(right) - seconds_per_message(left)) /
         static_cast<double>(right.size - left.size);
}

} // namespace

double link_bandwidth(const Measurements& measurements, double stated) {
  const Measurements large =
      those_of(measurements, [](const Measurement& each) { return each.size >= large_message; });
  double bandwidth = large.empty() ? stated : 0;
  for (const Measurement& each : measurements)
    bandwidth = std::max(bandwidth, 1.003 * static_cast<double>(each.size) / seconds_per_message(each));
  if (!large.empty() && !has_test(large, OsuTest::bandwidth) && has_test(large, OsuTest::latency)) {
    // A ping-pong's bytes travel only after the rendezvous.
    const Measurements latencies =
        those_of(measurements, [](const Measurement& each) { return each.test == OsuTest::latency; });
    const Measurement& largest = *std::ranges::max_element(latencies, {}, &Measurement::size);
    const double seconds = seconds_per_message(largest);
    bandwidth = std::max(bandwidth, 1.003 * static_cast<double>(largest.size) /
                                        std::max(seconds - 3 * least_time_in(latencies), seconds / 2));
  }
  return std::clamp(std::ceil(bandwidth / 1e3) * 1e3, 1e3, 1e14);
}

std::vector<Calibration::Step> steps_in(const Measurements& latencies, double bandwidth) {
  constexpr double least_share = 0.15;
  std::vector<Calibration::Step> steps;
  for (std::size_t at = 1; at < latencies.size(); ++at) {
    const Measurement& before = latencies[at - 1];
    const Measurement& after = latencies[at];
    double usual_slope = 1 / bandwidth;
    if (at > 1) usual_slope = std::max(usual_slope, slope_between(latencies[at - 2], before));
    if (at + 1 < latencies.size())
      usual_slope = std::max(usual_slope, slope_between(after, latencies[at + 1]));
    const double extra =
        (slope_between(before, after) - usual_slope) * static_cast<double>(after.size - before.size);
    if (extra > least_share * seconds_per_message(before)) steps.push_back({before.size, after.size, extra});
  }
  return steps;
}

std::uint32_t eager_limit_in(const Measurements& latencies, double bandwidth, std::uint32_t assumed) {
  if (latencies.empty() || latencies.front().size > assumed) return assumed;
  const double one_way = least_time_in(latencies);

  // A rendezvous adds a round trip, and may save a copy. Steps at the smallest sizes come from inlining.
  constexpr std::uint64_t least_limit = 256;
  std::uint64_t limit = assumed;
  double highest = 0;
  for (const Calibration::Step& step : steps_in(latencies, bandwidth)) {
    const double height = step.seconds / interpolate(latencies, step.after);
    if (step.after < least_limit || step.seconds < one_way || height <= highest) continue;
    highest = height;
    limit = assumed >= step.after && assumed < step.by ? assumed : step.after;
  }

  // A message that arrived too soon for a rendezvous cannot have had one.
  constexpr double tolerance = 1.03;
  for (const Measurement& each : latencies) {
    if (tolerance * seconds_per_message(each) < 3 * one_way + static_cast<double>(each.size) / bandwidth)
      limit = std::max(limit, each.size);
  }
  return static_cast<std::uint32_t>(std::min<std::uint64_t>(limit, scenarios::Profile::largest_eager_limit));
}

} // namespace twinrail::studies
