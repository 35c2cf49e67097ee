#pragma once

#include <cstdint>
#include <string>

namespace twinrail::mpi {

/// The MPI that this process has loaded; null if it has none, or one that is linked statically.
void* find_mpi_library();
/// Ends the process if the MPI lacks it.
void* find_mpi_function(const char* name);
/// Such as "Open MPI v4.1.4" or "MPICH 4.0.2".
std::string mpi_version();
/// If not, it is MPICH or one of its kind, whose handles are numbers and not pointers.
bool is_open_mpi();
std::uintptr_t comm_self();
std::uintptr_t comm_world();
/// Whether it says itself that it is built for some other network. Debian's MPICH does.
bool mpi_lacks_libfabric();

} // namespace twinrail::mpi
