#pragma once

#include "runtime/launch/launch.hpp"

namespace twinrail::runtime {

/// Runs this process's rank of a job that a launcher has started. All ranks have the same scenario.
Run run_launched_job(const scenarios::Scenario& scenario, const Launch& launch,
                     const ProgressListener& on_progress);

} // namespace twinrail::runtime
