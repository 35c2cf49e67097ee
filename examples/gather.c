// In each step every worker sends rank 0 a block, all at once. docs/tutorial-ci.md guards it.

#include <mpi.h>
#include <stdio.h>

enum { STEPS = 4, WORDS = 32 * 1024, MOST_RANKS = 16 };

static int own[WORDS];
static int all[MOST_RANKS][WORDS];
static MPI_Request requests[MOST_RANKS];

int main(int argc, char** argv) {
  int rank = 0;
  int ranks = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (ranks > MOST_RANKS) MPI_Abort(MPI_COMM_WORLD, 2);

  for (int step = 0; step < STEPS; ++step) {
    if (rank > 0) {
      for (int word = 0; word < WORDS; ++word) own[word] = word + rank * step;
      MPI_Send(own, WORDS, MPI_INT, 0, step, MPI_COMM_WORLD);
      continue;
    }
    for (int worker = 1; worker < ranks; ++worker)
      MPI_Irecv(all[worker], WORDS, MPI_INT, worker, step, MPI_COMM_WORLD, &requests[worker - 1]);
    MPI_Waitall(ranks - 1, requests, MPI_STATUSES_IGNORE);
    for (int worker = 1; worker < ranks; ++worker) {
      for (int word = 0; word < WORDS; ++word) {
        if (all[worker][word] != word + worker * step) MPI_Abort(MPI_COMM_WORLD, 1);
      }
    }
  }
  if (rank == 0) printf("all blocks are right\n");
  return MPI_Finalize();
}
