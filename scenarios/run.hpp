#pragma once

#include <functional>

#include "scenarios/scenario.hpp"

namespace twinrail::scenarios {

struct Run {
  reports::Result result;
  /// A rank failed by itself, which is twinrail's fault and not the scenario's.
  bool crashed = false;
};

/// Called a few times a second with the number of messages delivered so far.
using ProgressListener = std::function<void(std::uint64_t delivered)>;

/// The backend that the scenario was resolved for cannot run here.
class BackendUnavailable : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// Runs the scenario on its backend, in child processes. Throws InputError and BackendUnavailable.
Run run_scenario(const Scenario& scenario, const ProgressListener& on_progress = {});

} // namespace twinrail::scenarios
