#pragma once

// The layout of the OSU micro-benchmarks, so that users can put twinrail's figures beside their own.

#include "reports/result.hpp"

namespace twinrail::reports {

enum class OsuTest : std::uint8_t {
  latency,      ///< One way, in microseconds.
  bandwidth,    ///< In MB/s.
  bibandwidth,  ///< The sum of both directions.
  round_latency ///< Of one round of any other pattern.
};

std::string osu_heading(OsuTest test, const Result& result);
/// `count` is the pattern's.
double osu_value(OsuTest test, const Result& result, std::uint64_t count);
std::string osu_row(std::uint64_t size, double value);

} // namespace twinrail::reports
