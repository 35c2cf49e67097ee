#pragma once

#include "reports/osu.hpp"

namespace twinrail::reports {

/// How a test's run differs from the scenario's protocol, so as to show what one mechanism costs.
enum class Variant : std::uint8_t { as_stated, reliability_off, reliability_on, ring_off, first_message };

/// A figure of one of OSU's tests, in its unit.
struct Measurement {
  OsuTest test{};
  std::uint64_t size = 0;
  double value = 0;
  Variant variant{};
};

/// What a fit has found, and how near a simulation on its profile comes to what was measured.
struct Calibration {
  struct Parameter {
    std::string key;
    double value = 0; ///< Seconds, or bytes per second.
    bool is_rate = false;
  };
  /// Between two sizes, latency rises by more than their bytes explain.
  struct Step {
    std::uint64_t after = 0;
    std::uint64_t by = 0;
    double seconds = 0;
  };
  struct Row {
    Measurement measured;
    // If the fit had this row: on the physical parameters alone, and on the whole profile.
    std::optional<double> physical;
    std::optional<double> fitted;
    // From a fit that did not have this row, and by interpolating the rows that it had.
    std::optional<double> unseen;
    std::optional<double> interpolated;
  };

  std::string source;
  std::string kind;
  core::Time latency{};
  double bandwidth = 0; ///< Bytes per second.
  std::vector<Parameter> parameters;
  std::vector<std::string> undetermined; ///< Keys.
  std::vector<Step> steps;
  std::optional<std::uint32_t> eager_limit; ///< If it is not the scenario's.
  std::vector<Row> rows;
  std::vector<std::string> notes;

  /// Names the rows that the profile misses by far. Empty if there are none.
  std::string poor_rows() const;
};

std::string summarize(const Calibration& calibration);
std::string to_json(const Calibration& calibration);

} // namespace twinrail::reports
