#pragma once

// From measurements to a profile. Both of these throw InputError.

#include "studies/calibrate/benchmark_file.hpp"
#include "studies/calibrate/testbed.hpp"

namespace twinrail::studies {

/// Finds the costs with which the simulated protocol takes the times measured. `start` has the rest.
scenarios::Profile fit(const Testbed& testbed, const Measurements& measurements, scenarios::Profile start);

struct CalibrationInput {
  Benchmarks measured;
  Measurements unseen; ///< They are only predicted.
  scenarios::Profile start;
  /// The measurements are of another stack, whose eager limit is not known.
  bool finds_eager_limit = false;
};

struct Calibrated {
  scenarios::Profile profile;
  reports::Calibration report;
};

/// Fits; and to show the error, also fits each half of the sizes and predicts the other.
Calibrated calibrate(const Testbed& testbed, CalibrationInput input, unsigned jobs);

} // namespace twinrail::studies
