#pragma once

#include "reports/calibration.hpp"

namespace twinrail::studies {

using Measurements = std::vector<reports::Measurement>;

/// One way for latency, and between two messages of one sender for the other tests.
double seconds_per_message(const reports::Measurement& measured);
/// The measurement that would have this time.
reports::Measurement with_time(reports::Measurement measured, double seconds);

Measurements those_of(Measurements all, const auto& is_wanted) {
  std::erase_if(all, [&](const reports::Measurement& each) { return !is_wanted(each); });
  return all;
}
Measurements series_of(const Measurements& all, reports::Variant variant, reports::OsuTest test);
bool has_test(const Measurements& all, reports::OsuTest test);
bool has_variant(const Measurements& all, reports::Variant variant);

/// The median of each test at each size, by rising size.
Measurements condensed(const Measurements& rounds);
/// The time for each message at this size, on a straight line through a condensed series that is not empty.
double interpolate(const Measurements& series, std::uint64_t size);
/// A note, if the rounds differ so much that a fit to them cannot be trusted.
std::optional<std::string> note_on_spread(const Measurements& rounds);

} // namespace twinrail::studies
