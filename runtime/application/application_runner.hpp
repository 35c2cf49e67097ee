#pragma once

#include "runtime/host/real_host.hpp"
#include "runtime/session/runner.hpp"

namespace twinrail::runtime {

/// Runs the function that the session's scenario names. `real_host` is null in a simulation.
std::unique_ptr<Runner> make_application_runner(Session& session, const RealHost* real_host);

} // namespace twinrail::runtime
