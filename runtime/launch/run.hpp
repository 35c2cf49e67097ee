#pragma once

#include <functional>

#include "scenarios/scenario.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::scenarios {

struct Run {
  reports::Result result;
  /// A rank failed by itself, which is twinrail's fault and not the scenario's.
  bool crashed = false;
};

/// Called a few times a second with the number of messages delivered so far.
using ProgressListener = std::function<void(std::uint64_t delivered)>;

/// Runs the scenario on its backend, in child processes. Throws InputError and Unavailable.
Run run_scenario(const Scenario& scenario, const ProgressListener& on_progress = {});

/// Adds the scenario's file to the message of an Unavailable.
Run naming_the_file(const Scenario& scenario, const std::function<Run()>& run);

} // namespace twinrail::scenarios
