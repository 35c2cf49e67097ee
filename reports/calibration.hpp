#pragma once

#include "reports/osu.hpp"

namespace twinrail::reports {

/// A figure of one of OSU's tests, in its unit.
struct Measurement {
  OsuTest test{};
  std::uint64_t size = 0;
  double value = 0;
};

/// How near a simulation on a fitted profile comes to what was measured.
struct Calibration {
  struct Row {
    Measurement measured;
    /// On the profile, if the fit had this row.
    std::optional<double> fitted;
    /// On a profile that was fitted without this row's size, or without its file.
    std::optional<double> unseen;
  };

  std::string source;
  std::string kind;
  core::Time latency{};
  double bandwidth = 0; ///< Bytes per second.
  std::vector<Row> rows;
  std::vector<std::string> notes;
};

std::string summarize(const Calibration& calibration);
std::string to_json(const Calibration& calibration);

} // namespace twinrail::reports
