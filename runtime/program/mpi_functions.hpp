#pragma once

// The functions of MPI that may send or poll. A program may take an exported name for a sign that its MPI has
// the function, so these are MPI 3.1's. The exception is MPI_Parrived, since a test must be told from a wait.

#include <array>
#include <cstdint>
#include <string_view>

// clang-format off
#define TWINRAIL_ORDINARY_MPI_FUNCTIONS(X) \
  X(Send) X(Bsend) X(Ssend) X(Rsend) X(Recv) X(Sendrecv) X(Sendrecv_replace) X(Isend) X(Ibsend) X(Issend) \
  X(Irsend) X(Irecv) X(Probe) X(Iprobe) X(Mprobe) X(Improbe) X(Mrecv) X(Imrecv) X(Wait) X(Waitall) \
  X(Waitany) X(Waitsome) X(Test) X(Testall) X(Testany) X(Testsome) X(Parrived) X(Request_get_status) \
  X(Request_free) X(Cancel) X(Start) X(Startall) X(Buffer_detach) X(Barrier) X(Bcast) X(Gather) X(Gatherv) \
  X(Scatter) X(Scatterv) X(Allgather) X(Allgatherv) X(Alltoall) X(Alltoallv) X(Alltoallw) X(Reduce) \
  X(Allreduce) X(Reduce_scatter) X(Reduce_scatter_block) X(Scan) X(Exscan) X(Ibarrier) X(Ibcast) \
  X(Igather) X(Igatherv) X(Iscatter) X(Iscatterv) X(Iallgather) X(Iallgatherv) X(Ialltoall) X(Ialltoallv) \
  X(Ialltoallw) X(Ireduce) X(Iallreduce) X(Ireduce_scatter) X(Ireduce_scatter_block) X(Iscan) X(Iexscan) \
  X(Neighbor_allgather) X(Neighbor_allgatherv) X(Neighbor_alltoall) X(Neighbor_alltoallv) \
  X(Neighbor_alltoallw) X(Ineighbor_allgather) X(Ineighbor_allgatherv) X(Ineighbor_alltoall) \
  X(Ineighbor_alltoallv) X(Ineighbor_alltoallw) X(Comm_dup) X(Comm_dup_with_info) X(Comm_idup) \
  X(Comm_create) X(Comm_create_group) X(Comm_split) X(Comm_split_type) X(Comm_free) X(Comm_disconnect) \
  X(Comm_set_info) X(Intercomm_create) X(Intercomm_merge) X(Cart_create) X(Cart_sub) X(Graph_create) \
  X(Dist_graph_create) X(Dist_graph_create_adjacent) X(Put) X(Get) X(Accumulate) X(Get_accumulate) \
  X(Fetch_and_op) X(Compare_and_swap) X(Rput) X(Rget) X(Raccumulate) X(Rget_accumulate) X(Win_fence) \
  X(Win_start) X(Win_complete) X(Win_post) X(Win_wait) X(Win_test) X(Win_lock) X(Win_lock_all) \
  X(Win_unlock) X(Win_unlock_all) X(Win_flush) X(Win_flush_all) X(Win_flush_local) X(Win_flush_local_all) \
  X(Win_sync) X(Win_set_info) X(Win_free) X(File_open) X(File_close) X(File_sync) X(File_set_size) \
  X(File_preallocate) X(File_set_view) X(File_set_info) X(File_set_atomicity) X(File_seek_shared) \
  X(File_read_all) X(File_read_at_all) X(File_read_ordered) X(File_write_all) X(File_write_at_all) \
  X(File_write_ordered) X(File_read_all_begin) X(File_read_all_end) X(File_write_all_begin) \
  X(File_write_all_end) X(File_read_at_all_begin) X(File_read_at_all_end) X(File_write_at_all_begin) \
  X(File_write_at_all_end)

/// These need more than a wrapper that marks the call's start and end.
#define TWINRAIL_SPECIAL_MPI_FUNCTIONS(X) \
  X(Init) X(Init_thread) X(Finalize) X(Win_create) X(Win_create_dynamic) X(Win_allocate) \
  X(Win_allocate_shared) X(File_iread) X(File_iwrite) X(File_iread_at) X(File_iwrite_at) \
  X(File_iread_shared) X(File_iwrite_shared) X(Grequest_start) X(File_iread_all) X(File_iwrite_all) \
  X(File_iread_at_all) X(File_iwrite_at_all)
// clang-format on

namespace twinrail::runtime {

#define TWINRAIL_ENUMERATOR(name) name,
enum class MpiFunction : std::uint16_t {
  unknown,
  TWINRAIL_ORDINARY_MPI_FUNCTIONS(TWINRAIL_ENUMERATOR) TWINRAIL_SPECIAL_MPI_FUNCTIONS(TWINRAIL_ENUMERATOR)
};
#undef TWINRAIL_ENUMERATOR

#define TWINRAIL_NAME(name) "MPI_" #name,
inline constexpr auto mpi_function_names = std::to_array<std::string_view>(
    {"", TWINRAIL_ORDINARY_MPI_FUNCTIONS(TWINRAIL_NAME) TWINRAIL_SPECIAL_MPI_FUNCTIONS(TWINRAIL_NAME)});
#undef TWINRAIL_NAME

constexpr std::string_view name_of(MpiFunction function) {
  return mpi_function_names[static_cast<std::size_t>(function)];
}

} // namespace twinrail::runtime
