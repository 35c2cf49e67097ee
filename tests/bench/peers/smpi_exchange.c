// twinrail's ring and pairwise patterns for SMPI.
// Usage: smpi_exchange ring|pairwise SIZE ROUNDS
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const int distances = strcmp(argv[1], "pairwise") == 0 ? ranks - 1 : 1;
  const int size = (int)strtol(argv[2], NULL, 10);
  const int rounds = (int)strtol(argv[3], NULL, 10);
  // With shared buffers SMPI skips the payload copy, so only the simulation is timed.
  char* out = SMPI_SHARED_MALLOC(size);
  char* in = SMPI_SHARED_MALLOC(size);

  for (int round = 0; round < rounds; round++) {
    const int distance = 1 + round % distances;
    MPI_Request requests[2];
    MPI_Irecv(in, size, MPI_BYTE, (rank + ranks - distance) % ranks, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(out, size, MPI_BYTE, (rank + distance) % ranks, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  }

  SMPI_SHARED_FREE(in);
  SMPI_SHARED_FREE(out);
  return MPI_Finalize();
}
