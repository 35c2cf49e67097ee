#pragma once

// What twinrail and a rank's agent both know. The agent is the process that the launcher starts. It
// runs the MPI program as its child, so it can tell how that ended, on whichever node.

#include <filesystem>

#include "runtime/control/control_socket.hpp"
#include "runtime/mpirun/rank_file.hpp"

namespace twinrail::runtime {

/// Holds the job's key, twinrail's address and port on the network, and the path of its socket. Open MPI
/// passes variables with this prefix on to other nodes, and other launchers pass on all.
inline constexpr const char* job_variable = "OMPI_TWINRAIL_JOB";

/// How a rank's program has ended.
struct Ending {
  Stage stage{};
  int wait_status = 0;
  bool is_known = true; ///< False if the agent vanished.
  FixedText<1024> last_words;

  /// Whether it ended before its part in the run was over, and not because twinrail ended it.
  bool is_early() const { return stage < Stage::finalized; }
  /// Such as "exited with status 3". Empty if nothing was wrong.
  std::string complaint() const;
};

/// The shared library's own file.
std::filesystem::path library_path();
/// Where the agent and the provider are, beside the library.
inline std::filesystem::path mpi_folder() { return library_path().parent_path() / "twinrail-mpi"; }

} // namespace twinrail::runtime
