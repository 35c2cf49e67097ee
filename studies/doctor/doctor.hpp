#pragma once

#include "reports/checkup.hpp"
#include "scenarios/format/load.hpp"

namespace twinrail::studies {

// The settings in the options are for a scenario with one rail, named "net".

/// Finds out whether a backend works here by running on it.
reports::Checkup check_up(const scenarios::LoadOptions& options);

/// Holds the backend's kind of rail to its contract, and tells of each clause as it is done.
void check_contract(const scenarios::LoadOptions& options,
                    const std::function<void(const reports::ClauseVerdict&)>& tell);

} // namespace twinrail::studies
