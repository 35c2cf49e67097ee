// The floor under any shared-memory transport: one-way ns to pass a flag between two pinned processes.
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { rounds = 200000, flag_spacing = 64 };

static double seconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

int main(void) {
  atomic_long* page = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  const size_t me = fork() == 0;
  atomic_long* mine = page + flag_spacing * me;
  atomic_long* theirs = page + flag_spacing * (1 - me);
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  CPU_SET(me, &cpus);
  sched_setaffinity(0, sizeof cpus, &cpus);

  const double start = seconds_now();
  for (long round = 1; round <= rounds; round++) {
    if (me == 0) atomic_store_explicit(theirs, round, memory_order_release);
    while (atomic_load_explicit(mine, memory_order_acquire) != round) {}
    if (me == 1) atomic_store_explicit(theirs, round, memory_order_release);
  }
  if (me == 0) printf("%.1f\n", (seconds_now() - start) * 1e9 / rounds / 2);
  return 0;
}
