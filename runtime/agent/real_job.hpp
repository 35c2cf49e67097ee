#pragma once

#include "runtime/checker/verdict.hpp"

namespace twinrail::runtime {

/// Runs the scenario's MPI program on real rails, on whichever nodes its launcher chooses. Throws InputError
/// and Unavailable.
Run run_real_program(const scenarios::Scenario& scenario, const ProgressListener& on_progress);

} // namespace twinrail::runtime
