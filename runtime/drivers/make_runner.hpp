#pragma once

#include "runtime/application/application_runner.hpp"
#include "runtime/workload/workload_runner.hpp"

namespace twinrail::runtime {

/// `real_host` is null in a simulation.
inline std::unique_ptr<Runner> make_runner(Session& session, const ProgramFactory& programs,
                                           const RealHost* real_host) {
  if (session.scenario().runs_application()) return make_application_runner(session, real_host);
  return std::make_unique<WorkloadRunner>(session, programs);
}

} // namespace twinrail::runtime
