// OSU's three tests and three kernels of applications, in turn in every round, on two ranks. Each line of
// output is a name, a size, and the nanoseconds for one message or one step of a kernel.
// Usage: mpi_kernels ROUNDS MICROSECONDS [kernels]
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { window = 64, largest = 4 << 20, page = 4096 };

struct Buffers {
  int peer;
  char* out;
  char* in;
};

struct Test {
  const char* name;
  void (*step)(const struct Buffers*, int size);
  int messages; // That one step counts as.
};

static void pingpong(const struct Buffers* own, int size) {
  if (own->peer == 1) MPI_Send(own->out, size, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
  MPI_Recv(own->in, size, MPI_BYTE, own->peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (own->peer == 0) MPI_Send(own->out, size, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
}

// Each message of a window has its own buffer, as far as there is room.
static size_t place_of(int message, int size) { return (size_t)message * size % largest; }

static void stream(const struct Buffers* own, int size) {
  MPI_Request requests[window];
  for (int i = 0; i < window; i++) {
    if (own->peer == 1)
      MPI_Isend(own->out + place_of(i, size), size, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &requests[i]);
    if (own->peer == 0)
      MPI_Irecv(own->in + place_of(i, size), size, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &requests[i]);
  }
  MPI_Waitall(window, requests, MPI_STATUSES_IGNORE);
  if (own->peer == 0) MPI_Send(own->out, 0, MPI_BYTE, 0, 1, MPI_COMM_WORLD);
  if (own->peer == 1) MPI_Recv(own->in, 0, MPI_BYTE, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void both_ways(const struct Buffers* own, int size) {
  MPI_Request requests[2 * window];
  for (int i = 0; i < window; i++)
    MPI_Irecv(own->in + place_of(i, size), size, MPI_BYTE, own->peer, 0, MPI_COMM_WORLD, &requests[i]);
  for (int i = 0; i < window; i++)
    MPI_Isend(own->out + place_of(i, size), size, MPI_BYTE, own->peer, 0, MPI_COMM_WORLD,
              &requests[window + i]);
  MPI_Waitall(2 * window, requests, MPI_STATUSES_IGNORE);
}

// The four faces of a periodic grid.
static void halo(const struct Buffers* own, int size) {
  enum { faces = 4 };
  MPI_Request requests[2 * faces];
  for (int face = 0; face < faces; face++)
    MPI_Irecv(own->in + (size_t)face * size, size, MPI_BYTE, own->peer, face, MPI_COMM_WORLD,
              &requests[face]);
  for (int face = 0; face < faces; face++)
    MPI_Isend(own->out + (size_t)face * size, size, MPI_BYTE, own->peer, face, MPI_COMM_WORLD,
              &requests[faces + face]);
  MPI_Waitall(2 * faces, requests, MPI_STATUSES_IGNORE);
}

static void allreduce(const struct Buffers* own, int size) {
  MPI_Allreduce(own->out, own->in, size / (int)sizeof(double), MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static void alltoall(const struct Buffers* own, int size) {
  MPI_Alltoall(own->out, size, MPI_BYTE, own->in, size, MPI_BYTE, MPI_COMM_WORLD);
}

static double seconds_for(const struct Test* test, const struct Buffers* own, int size, int steps) {
  MPI_Barrier(MPI_COMM_WORLD);
  const double start = MPI_Wtime();
  for (int i = 0; i < steps; i++) test->step(own, size);
  return MPI_Wtime() - start;
}

// The warm-up also tells how many steps fill the time.
static void measure(const struct Test* test, const struct Buffers* own, int size, double seconds) {
  const int warm_steps = test->messages == window ? 1 : 16;
  int steps = 1 + (int)(seconds * warm_steps / seconds_for(test, own, size, warm_steps));
  MPI_Bcast(&steps, 1, MPI_INT, 0, MPI_COMM_WORLD);
  const double taken = seconds_for(test, own, size, steps);
  if (own->peer == 1) printf("%s %d %.1f\n", test->name, size, 1e9 * taken / steps / test->messages);
}

static char* new_buffer(void) { return memset(aligned_alloc(page, largest), 0, largest); }

int main(int argc, char** argv) {
  static const struct Test tests[] = {
      {"latency", pingpong, 2}, {"bandwidth", stream, window}, {"bidirectional", both_ways, window}};
  static const struct Test kernels[] = {
      {"halo", halo, 1}, {"allreduce", allreduce, 1}, {"alltoall", alltoall, 1}};
  static const int kernel_sizes[] = {96, 3000, 200000};

  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const struct Buffers own = {1 - rank, new_buffer(), new_buffer()};
  const double seconds = 1e-6 * strtod(argv[2], NULL);
  for (long round = strtol(argv[1], NULL, 10); round > 0; round--) {
    for (int size = 8; argc < 4 && size <= largest / 4; size *= 2) {
      for (int i = 0; i < 3; i++) measure(&tests[i], &own, size, seconds);
    }
    for (int i = 0; i < 9; i++) measure(&kernels[i / 3], &own, kernel_sizes[i % 3], seconds);
  }
  free(own.out);
  free(own.in);
  return MPI_Finalize();
}
