#pragma once

#include "reports/checkup.hpp"
#include "scenarios/format/load.hpp"

namespace twinrail::studies {

// The settings in the options are for a scenario with one rail, named "net".

/// Finds out whether a backend works here by running on it.
reports::Checkup check_up(const scenarios::LoadOptions& options);

/// Runs a small MPI program on the backend, with the MPI that the launcher belongs to.
reports::Checkup check_mpi(scenarios::LoadOptions options, const std::optional<std::string>& launcher,
                           core::Time timeout);

/// Holds the backend's kind of rail to its contract, and tells of each clause as it is done.
void check_contract(const scenarios::LoadOptions& options,
                    const std::function<void(const reports::ClauseVerdict&)>& tell);

/// The same for the scenario's first rail, on the device that this rank would take. Empty if all hold.
std::string first_broken_clause(const scenarios::Scenario& scenario, core::Rank rank, bool prefers_loopback);

} // namespace twinrail::studies
