// Small MPI programs, good and bad. The first argument chooses one.

#define _GNU_SOURCE 1 // NOLINT

#include <mpi.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

static int rank;
static int ranks;
static int provided;
static char buffer[1 << 20];

static double seconds_on(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void send_to(int peer, int tag, int size) { MPI_Send(buffer, size, MPI_BYTE, peer, tag, WORLD); }
static void receive_from(int peer, int tag) {
  MPI_Recv(buffer, sizeof(buffer), MPI_BYTE, peer, tag, WORLD, MPI_STATUS_IGNORE);
}

static void clocks(void) {
  const double start = MPI_Wtime();
  const double monotonic = seconds_on(CLOCK_MONOTONIC);
  sleep(3600);
  usleep(250000);
  const double slept = MPI_Wtime();
  while (MPI_Wtime() < slept + 0.01) {}
  if (rank == 0)
    printf("%.3f %.3f %ld\n", slept - start, seconds_on(CLOCK_MONOTONIC) - monotonic, (long)time(NULL));
}

static void* spin(void* unused) {
  for (;;) {}
  return unused;
}

// Each real yield would give the other thread a whole time slice.
static void yield_beside_busy_thread(void) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof(one), &one);
  pthread_t busy;
  pthread_create(&busy, NULL, spin, NULL);
  struct rusage before;
  struct rusage after;
  getrusage(RUSAGE_THREAD, &before);
  const double start = seconds_on(CLOCK_MONOTONIC);
  while (seconds_on(CLOCK_MONOTONIC) < start + 40e-6) sched_yield();
  getrusage(RUSAGE_THREAD, &after);
  if (rank == 0) printf("%ld\n", after.ru_nivcsw - before.ru_nivcsw);
}

// Rank 0 waits in MPI_Finalize with a receive still posted, for as much real time as rank 1 takes.
static void finalize_late(void) {
  static MPI_Request forgotten;
  MPI_Irecv(buffer, 8, MPI_BYTE, MPI_ANY_SOURCE, 98, WORLD, &forgotten);
  MPI_Request_free(&forgotten);
  if (rank == 1 && getenv("LATE") != NULL) poll(NULL, 0, 300);
}

static void tests(void) {
  MPI_Request receive;
  int is_done = 0;
  if (rank == 1) {
    usleep(1000);
    send_to(0, 0, 8);
    return;
  }
  MPI_Irecv(buffer, 8, MPI_BYTE, 1, 0, WORLD, &receive);
  for (int i = 0; i < 200; ++i) MPI_Test(&receive, &is_done, MPI_STATUS_IGNORE);
  const double tested = MPI_Wtime();
  while (!is_done) MPI_Test(&receive, &is_done, MPI_STATUS_IGNORE);
  printf("%.0f %.0f\n", tested * 1e6, MPI_Wtime() * 1e6);
}

// A transfer of 84 us does not move while its receiver sleeps, in however many pieces it does that.
static void naps(void) {
  MPI_Request transfer;
  if (rank == 1) {
    send_to(0, 0, sizeof(buffer));
    return;
  }
  MPI_Irecv(buffer, sizeof(buffer), MPI_BYTE, 1, 0, WORLD, &transfer);
  for (int i = 0; i < 100; ++i) usleep(10);
  MPI_Wait(&transfer, MPI_STATUS_IGNORE);
}

static void burn(void) {
  for (const double start = seconds_on(CLOCK_THREAD_CPUTIME_ID);
       seconds_on(CLOCK_THREAD_CPUTIME_ID) < start + 0.02;) {}
}

static void allreduce(void) {
  int sum = 0;
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD);
  if (rank == 0) printf("sum %d\n", sum);
}

static MPI_Comm half;
static void split(void) { MPI_Comm_split(WORLD, rank / 2, rank, &half); }

static void broadcast(void) {
  split();
  if (rank < 2) MPI_Bcast(buffer, 1000, MPI_BYTE, 0, half);
}

static void deadlock(void) { receive_from((rank + 1) % ranks, 7 + rank); }

static void poll_for_ever(void) {
  for (int is_there = 0; !is_there;) MPI_Iprobe(MPI_ANY_SOURCE, 0, WORLD, &is_there, MPI_STATUS_IGNORE);
}

static void compute_for_long(void) {
  if (rank == 1) sleep(2);
  rank == 0 ? send_to(1, 0, sizeof(buffer)) : receive_from(0, 0);
}

static void* exchange_on_thread(void* tag) {
  for (int i = 0; i < 300; ++i) {
    int got = -1;
    MPI_Sendrecv(&i, 1, MPI_INT, 1 - rank, *(int*)tag, &got, 1, MPI_INT, 1 - rank, *(int*)tag, WORLD,
                 MPI_STATUS_IGNORE);
    if (got != i) MPI_Abort(WORLD, 1);
  }
  return NULL;
}

static void threads(void) {
  enum { THREADS = 3 };
  pthread_t running[THREADS];
  int tags[THREADS];
  for (int i = 0; i < THREADS; ++i) {
    tags[i] = i;
    pthread_create(&running[i], NULL, exchange_on_thread, &tags[i]);
    if (provided < MPI_THREAD_MULTIPLE) pthread_join(running[i], NULL);
  }
  for (int i = 0; i < THREADS && provided == MPI_THREAD_MULTIPLE; ++i) pthread_join(running[i], NULL);
  if (rank == 0) puts(provided == MPI_THREAD_MULTIPLE ? "at once" : "in turn");
}

// Rank 1 does the wrong thing, while the others wait for it.
static void misbehave(const char* how) {
  MPI_Comm other;
  MPI_Win window;
  void* memory = NULL;
  MPI_Barrier(WORLD);
  if (rank != 1) receive_from(1, 0);
  if (strcmp(how, "abort") == 0) MPI_Abort(WORLD, 5);
  if (strcmp(how, "crash") == 0) (void)raise(SIGKILL);
  if (strcmp(how, "exit") == 0) exit(0);
  if (strcmp(how, "pause") == 0 && puts("paused") >= 0 && fflush(stdout) == 0) pause();
  if (strcmp(how, "spawn") == 0)
    MPI_Comm_spawn("true", MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other, MPI_ERRCODES_IGNORE);
  if (strcmp(how, "accept") == 0) MPI_Comm_accept("port", MPI_INFO_NULL, 0, MPI_COMM_SELF, &other);
  if (strcmp(how, "window") == 0)
    MPI_Win_allocate_shared(8, 1, MPI_INFO_NULL, MPI_COMM_SELF, &memory, &window);
}

static void pingpong(void) {
  for (int i = 0; i < 100; ++i) {
    if (rank == 0) send_to(1, 0, 8);
    receive_from(1 - rank, 0);
    if (rank == 1) send_to(0, 0, 8);
  }
  if (rank == 0) printf("%.2f us\n", MPI_Wtime() / 200 * 1e6);
}

// The request is soon complete, and from then on its tests do not poll.
static void overlap(void) {
  MPI_Request barrier;
  int is_done = 0;
  MPI_Ibarrier(WORLD, &barrier);
  while (MPI_Wtime() < 1e-4) MPI_Test(&barrier, &is_done, MPI_STATUS_IGNORE);
}

static void one_way(void) {
  double sent_at = seconds_on(CLOCK_MONOTONIC);
  if (rank == 0) MPI_Send(&sent_at, 1, MPI_DOUBLE, 1, 0, WORLD);
  if (rank == 1) MPI_Recv(&sent_at, 1, MPI_DOUBLE, 0, 0, WORLD, MPI_STATUS_IGNORE);
  if (rank == 1) printf("%.0f us\n", (seconds_on(CLOCK_MONOTONIC) - sent_at) * 1e6);
}

static void* post_soon(void* semaphore) {
  usleep(20000);
  sem_post(semaphore);
  return NULL;
}

static void timed_wait(void) {
  sem_t semaphore;
  pthread_t poster;
  const struct timespec deadline = {time(NULL) + 100, 0};
  sem_init(&semaphore, 0, 0);
  pthread_create(&poster, NULL, post_soon, &semaphore);
  if (sem_timedwait(&semaphore, &deadline) != 0) MPI_Abort(WORLD, 1);
  pthread_join(poster, NULL);
}

static void fork_after_send(void) {
  rank == 0 ? send_to(1, 0, 8) : receive_from(0, 0);
  if (fork() == 0) _exit(time(NULL) > 0 ? 0 : 1);
  wait(NULL);
}

static void write_file(void) {
  MPI_File file;
  MPI_Request requests[2];
  static char reply;
  MPI_File_open(WORLD, "written", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
  MPI_Irecv(&reply, 1, MPI_BYTE, 1 - rank, 0, WORLD, &requests[0]);
  MPI_File_iwrite_at(file, rank * (MPI_Offset)sizeof(buffer), buffer, sizeof(buffer), MPI_BYTE, &requests[1]);
  MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
  send_to(1 - rank, 0, 1);
  MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
  MPI_File_close(&file);
}

static int send_on_delete(MPI_Comm self, int key, void* value, void* state) {
  (void)self, (void)key, (void)value, (void)state;
  send_to(1, 0, 8);
  return MPI_SUCCESS;
}

static void send_in_finalize(void) {
  int key = 0;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, send_on_delete, &key, NULL);
  rank == 0 ? (void)MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL) : receive_from(0, 0);
}

static void flood(void) {
  enum { COUNT = 200 };
  MPI_Request sends[COUNT];
  for (int i = 0; i < COUNT; ++i) MPI_Isend(buffer, 8, MPI_BYTE, 1 - rank, 0, WORLD, &sends[i]);
  for (int i = 0; i < COUNT; ++i) MPI_Recv(buffer + 8, 8, MPI_BYTE, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
  MPI_Waitall(COUNT, sends, MPI_STATUSES_IGNORE);
}

static void read_input(void) {
  if (rank == 0 && getchar() == EOF) MPI_Abort(WORLD, 1);
  MPI_Barrier(WORLD);
}

enum { large = 4 << 20 };

static char* map_at(char* address) {
  return mmap(address, large, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0),
              -1, 0);
}

// Each round has other bytes in new pages, at the same address on both sides.
static void remap(void) {
  char* memory = map_at(NULL);
  for (int round = 1; round <= 6; ++round) {
    if (round % 3 == 0) munmap(memory, large);
    round % 3 == 1 ? (void)madvise(memory, large, MADV_DONTNEED) : (void)map_at(memory);
    memset(memory, rank == 0 ? round : 0, large);
    if (rank == 0) MPI_Send(memory, large, MPI_BYTE, 1, 0, WORLD);
    if (rank == 1) MPI_Recv(memory, large, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    if (memory[0] != round || memcmp(memory, memory + 1, large - 1) != 0) MPI_Abort(WORLD, round);
  }
}

static void reuse(void) {
  char* memory = calloc(large, 1);
  for (int round = 0; round < 100; ++round) {
    if (rank == 0) MPI_Send(memory, large, MPI_BYTE, 1, 0, WORLD);
    if (rank == 1) MPI_Recv(memory, large, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
  }
  free(memory);
}

static void nothing(void) {}

int main(int argc, char** argv) {
  const struct {
    const char* name;
    void (*run)(void);
  } cases[] = {{"clocks", clocks},
               {"yield", yield_beside_busy_thread},
               {"late", finalize_late},
               {"tests", tests},
               {"naps", naps},
               {"burn", burn},
               {"allreduce", allreduce},
               {"split", split},
               {"broadcast", broadcast},
               {"deadlock", deadlock},
               {"poll", poll_for_ever},
               {"compute", compute_for_long},
               {"threads", threads},
               {"pingpong", pingpong},
               {"overlap", overlap},
               {"one-way", one_way},
               {"timed-wait", timed_wait},
               {"fork", fork_after_send},
               {"file", write_file},
               {"callback", send_in_finalize},
               {"flood", flood},
               {"input", read_input},
               {"remap", remap},
               {"reuse", reuse},
               {"status", nothing}};
  const char* name = argv[1];
  MPI_Init_thread(&argc, &argv, strcmp(name, "threads") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE,
                  &provided);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &ranks);
  size_t chosen = 0;
  while (chosen < sizeof(cases) / sizeof(cases[0]) && strcmp(cases[chosen].name, name) != 0) ++chosen;
  chosen < sizeof(cases) / sizeof(cases[0]) ? cases[chosen].run() : misbehave(name);
  MPI_Finalize();
  return strcmp(name, "status") == 0 && rank == 1 ? 3 : 0;
}
