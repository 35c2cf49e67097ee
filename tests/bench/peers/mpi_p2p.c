// Two ranks, measured as the OSU suite does. Prints ns for each message.
// Usage: mpi_p2p pingpong|stream SIZE COUNT
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { window = 64, page = 4096 };

static void round_trip(int rank, char* out, char* in, int size) {
  if (rank == 0) MPI_Send(out, size, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
  MPI_Recv(in, size, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (rank == 1) MPI_Send(out, size, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
}

static void one_window(int rank, char* out, char* in, int size) {
  MPI_Request requests[window];
  for (int i = 0; i < window; i++) {
    if (rank == 0) MPI_Isend(out, size, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &requests[i]);
    if (rank == 1) MPI_Irecv(in, size, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &requests[i]);
  }
  MPI_Waitall(window, requests, MPI_STATUSES_IGNORE);
  if (rank == 1) MPI_Send(out, 0, MPI_BYTE, 0, 1, MPI_COMM_WORLD);
  if (rank == 0) MPI_Recv(in, 0, MPI_BYTE, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static char* new_buffer(int size) {
  const size_t capacity = ((size_t)size / page + 1) * page;
  return memset(aligned_alloc(page, capacity), 1, capacity);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const int is_pingpong = strcmp(argv[1], "pingpong") == 0;
  const int size = (int)strtol(argv[2], NULL, 10);
  const long steps = strtol(argv[3], NULL, 10) / (is_pingpong ? 1 : window);
  void (*step)(int, char*, char*, int) = is_pingpong ? round_trip : one_window;
  char* out = new_buffer(size);
  char* in = new_buffer(size);

  for (long i = 0; i < steps / 10 + 1; i++) step(rank, out, in, size);
  const double start = MPI_Wtime();
  for (long i = 0; i < steps; i++) step(rank, out, in, size);
  const double seconds = MPI_Wtime() - start;
  if (rank == 0) printf("%.2f\n", seconds * 1e9 / (double)steps / (is_pingpong ? 2 : window));

  free(out);
  free(in);
  return MPI_Finalize();
}
