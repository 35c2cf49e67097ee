#pragma once

#include <atomic>

#include "runtime/recording/trace_file.hpp"

namespace twinrail::runtime {

/// Runs the scenario on simulated rails. It uses up the process's one SimGrid engine and frees nothing,
/// so call it in a child that then exits. Throws models::PlatformError, InputError and Unavailable.
reports::Result simulate(const scenarios::Scenario& scenario, std::atomic<std::uint64_t>& delivered,
                         TraceStream* trace);

} // namespace twinrail::runtime
