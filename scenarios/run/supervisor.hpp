#pragma once

#include "scenarios/run.hpp"

namespace twinrail::scenarios {

/// Runs each rank as a process on this machine, over shared memory, and watches them from outside.
Run run_local_job(const Scenario& scenario, const ProgressListener& on_progress);

} // namespace twinrail::scenarios
