// MPI's rules, checked from inside a program. It needs 4 ranks, and prints "ok" if all hold.

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define EXPECT(condition) expect(condition, #condition, __LINE__)

enum { LARGE = 100000 };

static int rank;
static int next;
static int previous;
static int out[LARGE];
static int in[LARGE];

static void expect(int holds, const char* text, int line) {
  if (holds) return;
  printf("rank %d, line %d: %s\n", rank, line, text);
  MPI_Abort(WORLD, 1);
}

static int count_in(const MPI_Status* status) {
  int count = 0;
  MPI_Get_count(status, MPI_INT, &count);
  return count;
}

static void all_sizes_arrive_whole(void) {
  for (int count = 0; count <= LARGE; count = 3 * count + 1) {
    MPI_Status status;
    for (int i = 0; i < count; ++i) out[i] = rank + i + count;
    MPI_Sendrecv(out, count, MPI_INT, next, 1, in, LARGE, MPI_INT, previous, MPI_ANY_TAG, WORLD, &status);
    EXPECT(status.MPI_SOURCE == previous && status.MPI_TAG == 1 && count_in(&status) == count);
    for (int i = 0; i < count; ++i) EXPECT(in[i] == previous + i + count);
  }
}

// More tags than the table of unexpected messages first holds, in two rounds so that it is swept.
static void tags_choose_and_wildcards_keep_order(void) {
  enum { TAGS = 40 };
  MPI_Request sends[TAGS];
  int tags[TAGS];
  for (int round = 0; round < 2; ++round) {
    for (int i = 0; i < TAGS; ++i) {
      tags[i] = round * TAGS + i;
      MPI_Isend(&tags[i], 1, MPI_INT, next, tags[i], WORLD, &sends[i]);
    }
    for (int i = TAGS - 1; i >= TAGS / 2; --i) {
      MPI_Recv(in, 1, MPI_INT, previous, tags[i], WORLD, MPI_STATUS_IGNORE);
      EXPECT(in[0] == tags[i]);
    }
    for (int i = 0; i < TAGS / 2; ++i) {
      MPI_Recv(in, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
      EXPECT(in[0] == tags[i]);
    }
    MPI_Waitall(TAGS, sends, MPI_STATUSES_IGNORE);
  }
}

static void a_synchronous_send_waits_for_its_receive(void) {
  MPI_Request send;
  int is_done = 0;
  MPI_Issend(out, 1, MPI_INT, next, 2, WORLD, &send);
  MPI_Probe(previous, 2, WORLD, MPI_STATUS_IGNORE);
  for (int i = 0; i < 100 && !is_done; ++i) MPI_Test(&send, &is_done, MPI_STATUS_IGNORE);
  EXPECT(!is_done);
  MPI_Barrier(WORLD);
  MPI_Recv(in, 1, MPI_INT, previous, 2, WORLD, MPI_STATUS_IGNORE);
  while (!is_done) MPI_Test(&send, &is_done, MPI_STATUS_IGNORE);
}

static void a_matched_probe_keeps_its_message(void) {
  MPI_Request sends[2];
  MPI_Message first;
  MPI_Status status;
  MPI_Isend(out, LARGE, MPI_INT, next, 3, WORLD, &sends[0]);
  MPI_Isend(out, 5, MPI_INT, next, 3, WORLD, &sends[1]);
  MPI_Mprobe(MPI_ANY_SOURCE, 3, WORLD, &first, &status);
  EXPECT(status.MPI_SOURCE == previous && count_in(&status) == LARGE);
  for (int is_there = 0; !is_there;) MPI_Iprobe(previous, 3, WORLD, &is_there, &status);
  MPI_Recv(in, LARGE, MPI_INT, previous, 3, WORLD, &status);
  EXPECT(count_in(&status) == 5);
  MPI_Mrecv(in, LARGE, MPI_INT, &first, &status);
  EXPECT(count_in(&status) == LARGE);
  MPI_Waitall(2, sends, MPI_STATUSES_IGNORE);
}

static void a_receive_can_be_cancelled(void) {
  MPI_Request receive;
  MPI_Status status;
  int is_cancelled = 0;
  MPI_Irecv(in, 1, MPI_INT, MPI_ANY_SOURCE, 99, WORLD, &receive);
  MPI_Cancel(&receive);
  MPI_Wait(&receive, &status);
  MPI_Test_cancelled(&status, &is_cancelled);
  EXPECT(is_cancelled);
}

static void collectives_keep_to_their_communicator(void) {
  MPI_Comm half;
  MPI_Request reduction;
  int sum = 0;
  int total = 0;
  MPI_Comm_split(WORLD, rank % 2, rank, &half);
  MPI_Iallreduce(&rank, &total, 1, MPI_INT, MPI_SUM, WORLD, &reduction);
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, half);
  MPI_Wait(&reduction, MPI_STATUS_IGNORE);
  EXPECT(sum == (rank % 2 == 0 ? 2 : 4) && total == 6);
  MPI_Comm_free(&half);
}

static void one_sided_calls_work(void) {
  MPI_Win window;
  memset(in, 0, sizeof(in));
  for (int i = 0; i < LARGE; ++i) out[i] = rank + i;
  MPI_Win_create(in, sizeof(in), sizeof(int), MPI_INFO_NULL, WORLD, &window);
  MPI_Win_fence(0, window);
  MPI_Put(out, LARGE, MPI_INT, next, 0, LARGE, MPI_INT, window);
  MPI_Win_fence(0, window);
  EXPECT(in[0] == previous && in[LARGE - 1] == previous + LARGE - 1);
  MPI_Win_free(&window);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  next = (rank + 1) % 4;
  previous = (rank + 3) % 4;
  all_sizes_arrive_whole();
  tags_choose_and_wildcards_keep_order();
  a_synchronous_send_waits_for_its_receive();
  a_matched_probe_keeps_its_message();
  a_receive_can_be_cancelled();
  collectives_keep_to_their_communicator();
  if (argc > 1) one_sided_calls_work();
  MPI_Barrier(WORLD);
  if (rank == 0) puts("ok");
  // This one is left posted.
  MPI_Request forgotten;
  MPI_Irecv(in, 1, MPI_INT, MPI_ANY_SOURCE, 98, WORLD, &forgotten);
  MPI_Request_free(&forgotten);
  return MPI_Finalize();
}
