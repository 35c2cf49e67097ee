// Rank 0 adds up what the workers report in each round. It has a race, which docs/tutorial-mpi.md finds and
// mends.

#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

enum { ROUNDS = 4 };

static int tag_of(int round) {
  (void)round;
  return 0;
}

int main(int argc, char** argv) {
  int rank = 0;
  int ranks = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);

  for (int round = 1; round <= ROUNDS; ++round) {
    if (rank > 0) {
      usleep(20); // It stands for work.
      MPI_Send(&round, 1, MPI_INT, 0, tag_of(round), MPI_COMM_WORLD);
      continue;
    }
    int sum = 0;
    for (int worker = 1; worker < ranks; ++worker) {
      int part = 0;
      MPI_Recv(&part, 1, MPI_INT, MPI_ANY_SOURCE, tag_of(round), MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      sum += part;
    }
    if (sum != round * (ranks - 1)) {
      printf("round %d has the wrong sum\n", round);
      MPI_Abort(MPI_COMM_WORLD, 1);
    }
  }
  if (rank == 0) printf("all sums are right\n");
  return MPI_Finalize();
}
