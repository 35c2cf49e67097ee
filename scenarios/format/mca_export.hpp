#pragma once

#include "scenarios/scenario.hpp"

namespace twinrail::scenarios {

/// The scenario's rails and protocol as an mca-params.conf for Open MPI 4 or 5. Comments list all that it
/// leaves out.
std::string to_mca(const Scenario& scenario, int open_mpi_version = 4);

} // namespace twinrail::scenarios
