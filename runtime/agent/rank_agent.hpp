#pragma once

namespace twinrail::runtime {

/// The process that a launcher starts for each rank of an MPI program. It runs the program as its child, and
/// tells twinrail how that ended. On real rails it also passes on the rank's signs of life and its trace.
/// Returns an exit status.
int run_rank_agent();

} // namespace twinrail::runtime
