#pragma once

// The stages of a fit. Their measurements are condensed.

#include "studies/calibrate/testbed.hpp"

namespace twinrail::studies {

/// Sizes from here up are bound by bandwidth, and not by the cost of a message.
inline constexpr std::uint64_t large_message = 64U << 10U;

// switch_points.cpp

/// As fast as any measurement needs. Without a large size, at least `stated`.
double link_bandwidth(const Measurements& measurements, double stated);
std::vector<reports::Calibration::Step> steps_in(const Measurements& latencies, double bandwidth);
/// The limit that the latencies show, or `assumed` if they agree with that.
std::uint32_t eager_limit_in(const Measurements& latencies, double bandwidth, std::uint32_t assumed);

// physical_fit.cpp

/// Latency, bandwidth, overheads, gap and copy rate, from runs with the ring and perhaps without.
void fit_hosts_and_link(const Testbed& testbed, const Measurements& measurements,
                        scenarios::Profile& profile);
/// From runs with reliability on, given a profile that is complete for those without.
void fit_reliability(const Testbed& testbed, const Measurements& measurements, scenarios::Profile& profile);
/// Connecting and registering, given a profile that is otherwise complete.
void fit_first_messages(const Testbed& testbed, const Measurements& measurements,
                        scenarios::Profile& profile);

// residual_fit.cpp

/// What the physical parameters leave unexplained, by size.
void fit_residual(const Testbed& testbed, const Measurements& measurements, scenarios::Profile& profile);
/// The same for runs with reliability on, on top of that.
void fit_checksum_residual(const Testbed& testbed, const Measurements& measurements,
                           scenarios::Profile& profile);

/// Adds a bidirectional row for each bandwidth row that lacks one. How much the two directions slow each
/// other is interpolated between the sizes that have both. Without any, they do not.
Measurements with_duplex_rows(const Measurements& measurements);

/// Rounded down, so that a profile is readable.
inline core::Time tenths_of_nanoseconds(double seconds) {
  constexpr core::Time step(100);
  return core::from_seconds(std::clamp(seconds, 0.0, 60.0)) / step * step;
}

} // namespace twinrail::studies
