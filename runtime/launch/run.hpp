#pragma once

#include "runtime/checker/verdict.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::runtime {

/// Runs the scenario on its backend, in child processes. Throws InputError and Unavailable.
Run run_scenario(const scenarios::Scenario& scenario, const ProgressListener& on_progress = {});

/// Adds the scenario's file to the message of an Unavailable.
Run naming_the_file(const scenarios::Scenario& scenario, const std::function<Run()>& run);

} // namespace twinrail::runtime
