// Unmodified MPI programs on real rails.

#include "mpi_program.hpp"

namespace twinrail::test {

TEST_CASE("mpi on real rails: MPI's rules hold under faults, and the traces replay") {
  const MpiProgram program("tests/mpi/semantics.c");
  for (const char* backend : {"shm", "udp", "ofi"}) check_mpi_semantics_on(program, backend);
}

TEST_CASE("mpi on real rails: one-sided calls travel as messages, or are refused by name") {
  const MpiProgram program("tests/mpi/semantics.c");
  const bool is_open_mpi_5 = program.shell("${MPIRUN:-mpirun} --version").out == Containing{"(Open MPI) 5"};
  for (const std::string backend : {"sim", "shm"}) {
    const auto run = program.run(four_ranks_with_faults, "one-sided", "run --backend " + backend);
    if (is_open_mpi_5) {
      CHECK(run.diagnosis() == Containing{"called MPI_Win_create, and in Open MPI v5"});
    } else {
      CHECK_MESSAGE(run.printed == "ok\n", run.diagnosis());
      CHECK(run.result["messages"]["bytes"] > 5'000'000);
    }
  }
}

TEST_CASE("mpi on real rails: threads call MPI at once, and in a simulation in turn") {
  const MpiProgram program("tests/mpi/cases.c");
  const auto real =
      program.run(R"({"faults": [{"action": "lose", "probability": 0.01}]})", "threads", "run --backend shm");
  CHECK(real.status == 0);
  CHECK(real.printed == "at once\n");
  CHECK(program.run("{}", "threads").printed == "in turn\n");
}

TEST_CASE("mpi on real rails: a rank that computes for longer than peer_timeout is not dead") {
  const MpiProgram program("tests/mpi/cases.c");
  for (const std::string backend : {"shm", "udp"}) {
    const auto run = program.run(R"({"protocol": {"peer_timeout": "500ms"}, "stall_timeout": "1500ms"})",
                                 "compute", "run --backend " + backend);
    CHECK_MESSAGE(run.status == 0, run.diagnosis());
    CHECK(run.result["elapsed_ns"] > 2'000'000'000);
  }
}

TEST_CASE("mpi on real rails: a deadlock, an abort and a crash are named, and leave no process") {
  const MpiProgram program("tests/mpi/cases.c");
  for (const auto& [how, complaint] :
       std::map<std::string, std::string>{{"deadlock", "from rank 2 (tag 8) in MPI_Recv."},
                                          {"abort", "Rank 1 called MPI_Abort with code 5."},
                                          {"crash", "Rank 1 was ended by signal 9"}}) {
    const auto run = program.run(R"({"ranks": 4, "stall_timeout": "2s"})", how, "run --backend shm");
    CHECK(run.status == 1);
    CHECK(run.diagnosis() == Containing{complaint});
    CHECK(program.processes_left().empty());
  }
}

// The right node cannot see the folder for temporary files, so its ranks reach twinrail over the network.
TEST_CASE("mpi on real rails: a job spans two nodes on udp" * doctest::test_suite("Open MPI 4")) {
  const MpiProgram program("tests/mpi/semantics.c");
  const Finished run = program.shell(R"(echo '{"ranks": 4, "ranks_per_node": 2, "rails": [{"kind": "udp"}],
      "faults": [{"action": "lose", "probability": 0.03}]}' >job.json
      "$1" --inside sh -c '"$0" run job.json --backend real --record run.trace --mpirun "$MPIRUN" -- ./program' "$binary" &&
      "$binary" replay run.trace)",
                                     {source_path("tests/runtime/launchers/two_nodes")});
  CHECK_MESSAGE(run.status == 0, run.out, run.err);
  for (const char* part : {"ok\n", "2 hosts", "net (udp)", "shm (shm)", "replayed exactly"})
    CHECK(run.out == Containing{part});
}

TEST_CASE("mpi on real rails: a node that is cut off is named" * doctest::test_suite("Open MPI 4")) {
  const MpiProgram program("tests/mpi/cases.c");
  // The namespace of processes ends whatever is left on the far node.
  const Finished run = program.shell(R"(echo '{"ranks": 4, "protocol": {"peer_timeout": "2s"}}' >job.json
      unshare --map-root-user --pid --fork --mount-proc "$1" --inside sh -c '
        { until grep -qs paused printed; do sleep 0.1; done; ip link set to-right down; } &
        "$0" run job.json --backend udp --launch-device 198.18.9.0/24 --mpirun "$MPIRUN" -- ./program pause >printed
        echo "status $?"' "$binary"; cat printed)",
                                     {source_path("tests/runtime/launchers/two_nodes")});
  CHECK_MESSAGE(run.out == Containing{"status 1\n"}, run.err);
  CHECK(run.out == Containing{"Rank 2 was cut off: nothing has come from right for 4 s."});
}

TEST_CASE("mpi on real rails: ranks that each take themselves for the whole job do not pass" *
          doctest::test_suite("Open MPI 4")) {
  const MpiProgram program("tests/mpi/cases.c");
  for (const std::string backend : {"sim", "shm"}) {
    const Finished run = program.shell(R"(echo '{"ranks": 2}' >job.json
        echo 'for rank in 0 1; do PMI_RANK=$rank "$3" & done; wait' >launcher
        unshare --map-root-user --net sh -c 'PATH=$PATH:/usr/sbin; ip link set lo up; exec "$@"' sh \
          "$binary" run job.json --backend $1 --mpirun 'sh launcher' -- ./program allreduce)",
                                       {backend});
    CHECK(run.status == 1);
    CHECK_MESSAGE(run.out == Containing{"is in an MPI_COMM_WORLD of 1, not 2"}, run.err);
  }
}

TEST_CASE("mpi on real rails: ranks in sibling user namespaces") {
  const MpiProgram program("tests/mpi/cases.c");
  const Finished run = program.shell(R"(echo '{"ranks": 4}' >job.json
      echo 'exec ${MPIRUN:-mpirun} "$1" "$2" unshare --map-current-user "$3"' >launcher
      for backend in shm udp; do "$binary" run job.json --backend $backend --mpirun 'sh launcher' -- ./program allreduce || exit; done)");
  CHECK_MESSAGE(run.status == 0, run.out, run.err);
  CHECK(run.out.find("sum 6\n") < run.out.rfind("sum 6\n"));
}

} // namespace twinrail::test
