// Prints the largest message whose send ends before its receive has been posted.
#include <mpi.h>
#include <stdio.h>

enum { most = 1 << 20, data_tag = 0, go_tag = 1 };

static char buffer[most];

// The barriers let both ranks make progress.
static int ends_unmatched(int rank, int size) {
  int has_ended = 0;
  if (rank == 0) {
    MPI_Request send = MPI_REQUEST_NULL;
    MPI_Isend(buffer, size, MPI_BYTE, 1, data_tag, MPI_COMM_WORLD, &send);
    for (int trip = 0; trip < 20; trip++) MPI_Barrier(MPI_COMM_WORLD);
    MPI_Test(&send, &has_ended, MPI_STATUS_IGNORE);
    MPI_Send(&has_ended, 1, MPI_INT, 1, go_tag, MPI_COMM_WORLD);
    MPI_Wait(&send, MPI_STATUS_IGNORE);
  } else {
    for (int trip = 0; trip < 20; trip++) MPI_Barrier(MPI_COMM_WORLD);
    MPI_Recv(&has_ended, 1, MPI_INT, 0, go_tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Recv(buffer, size, MPI_BYTE, 0, data_tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  return has_ended;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int eager = 0;
  int waits = most;
  while (waits - eager > 1) {
    const int size = (eager + waits) / 2;
    *(ends_unmatched(rank, size) ? &eager : &waits) = size;
  }
  if (rank == 0) printf("%d\n", eager);
  return MPI_Finalize();
}
