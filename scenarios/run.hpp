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

/// Throws InputError unless this machine has the memory for so many of the scenario's ranks.
void require_buffers_fit(const Scenario& scenario, core::Rank ranks_here);

/// Adds the scenario's file to the message of a Unavailable.
Run naming_the_file(const Scenario& scenario, const std::function<Run()>& run);

} // namespace twinrail::scenarios
