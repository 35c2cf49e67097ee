// Unmodified MPI programs in simulated time.

#include <fmt/core.h>

#include "mpi_program.hpp"

namespace twinrail::test {

TEST_CASE("mpi: MPI's rules hold under faults, and two simulations leave the same trace") {
  const MpiProgram program("tests/mpi/semantics.c");
  check_mpi_semantics_on(program, "sim");
  CHECK(program.run(four_ranks_with_faults, "", "run --out again").result["counters"]["failovers"] > 0);
  CHECK(program.shell("cmp run.trace again/run.trace && test -s again/report.html").status == 0);

  CHECK(program.shell(R"("$binary" trace run.trace --kind receive --rank 0)").out ==
        Containing{"peer=3 tag=39 "});
  CHECK(program.shell("twinrail replay --outcome run.trace -- ./program").status == 0);
  for (const char* command : {"replay --outcome run.trace", "run again/scenario.json"}) {
    const Finished without_program = program.shell(fmt::format(R"("$binary" {})", command));
    CHECK(without_program.status == 2);
    CHECK(without_program.err == Containing{"a file alone never starts a program"});
  }
}

TEST_CASE("mpi: how long a rank really waits in MPI_Finalize leaves no mark on the trace") {
  const MpiProgram program("tests/mpi/cases.c");
  const Finished runs = program.shell(R"(echo '{}' >job.json
      twinrail run job.json --record soon.trace -- ./program late &&
      LATE=1 twinrail run job.json --record late.trace -- ./program late && cmp soon.trace late.trace)");
  CHECK_MESSAGE(runs.status == 0, runs.out, runs.err);
}

TEST_CASE("mpi: a program's clocks, sleeps and tests are in simulated time") {
  const MpiProgram program("tests/mpi/cases.c");
  CHECK(program.run(R"({"rails": [{"latency": "5us"}]})", "pingpong").printed == "5.00 us\n");
  CHECK(program.run("{}", "clocks").printed == "3600.250 3600.260 946688400\n");
  // The switches of thread in 2,000 yields.
  CHECK(std::stoi(program.run("{}", "yield").printed) < 100);
  // 200 tests of 100 ns, and then a message that was sent at 1 ms.
  CHECK(program.run("{}", "tests").printed == "20 1001\n");
  CHECK(program.run("{}", "naps").result["elapsed_ns"] > 1'083'000);
  CHECK(program.run("{}", "overlap").result["elapsed_ns"].get<double>() ==
        doctest::Approx(100'000).epsilon(0.001));
  CHECK(program.run("{}", "one-way").printed == "1 us\n");
}

TEST_CASE(
    "mpi: timed waits, forks, files, callbacks in MPI_Finalize and tight limits bring no false failure") {
  const MpiProgram program("tests/mpi/cases.c");
  for (const std::string name : {"timed-wait", "fork", "file", "callback", "flood"}) {
    const auto run = program.run(R"({"protocol": {"unexpected_limit": 64, "send_buffer_limit": 64}})", name);
    CHECK_MESSAGE(run.status == 0, name, run.diagnosis(), run.err);
  }
}

TEST_CASE("mpi: every run of explore gets the program's input") {
  const MpiProgram program("tests/mpi/cases.c");
  CHECK(program.shell("echo {} >job.json; twinrail explore job.json --runs 3 -- ./program input <job.json")
            .status == 0);
  const Finished piped =
      program.shell("echo text | { sleep 0.2; twinrail explore job.json -- ./program input; }");
  CHECK(piped.status == 2);
  CHECK(piped.err == Containing{"give the input as < FILE"});
}

TEST_CASE("mpi: computing is free, unless cpu_factor charges it") {
  const MpiProgram program("tests/mpi/cases.c");
  CHECK(program.run("{}", "burn").result["elapsed_ns"] == 0);
  // It spins until it has used 20 ms, and a busy machine can only add to that.
  CHECK(program.run(R"({"cpu_factor": 3})", "burn").result["elapsed_ns"] > 59'000'000);
}

TEST_CASE("mpi: a collective on a split communicator moves only its own messages") {
  const MpiProgram program("tests/mpi/cases.c");
  const auto without = program.run(R"({"ranks": 4})", "split").result["messages"];
  const auto with = program.run(R"({"ranks": 4})", "broadcast").result["messages"];
  CHECK(with["sent"] == without["sent"].get<int>() + 1);
  CHECK(with["bytes"] == without["bytes"].get<int>() + 1000);
}

TEST_CASE("mpi: a deadlock names ranks, tags and calls, and a polling loop ends at the time limit") {
  const MpiProgram program("tests/mpi/cases.c");
  const auto deadlock = program.run("{}", "deadlock");
  CHECK(deadlock.result["outcome"] == "stalled");
  CHECK(deadlock.diagnosis() ==
        Containing{"Rank 1 waits to receive a message from rank 0 (tag 8) in MPI_Recv."});
  CHECK(program.run(R"({"time_limit": "100us"})", "poll").diagnosis() ==
        Containing{"The time limit of 100 µs has passed."});
  CHECK(program.processes_left().empty());
}

TEST_CASE(
    "mpi: a rank that ends badly, or asks for what is not served, fails the run and leaves no process") {
  const MpiProgram program("tests/mpi/cases.c");
  for (const auto& [how, complaint] : std::map<std::string, std::string>{
           {"abort", "Rank 1 called MPI_Abort with code 5."},
           {"crash", "Rank 1 was ended by signal 9 (Killed) before MPI_Finalize."},
           {"exit", "Rank 1 exited with status 0 before MPI_Finalize."},
           {"status", "Rank 1 exited with status 3."},
           {"spawn", "Rank 1 called MPI_Comm_spawn, which twinrail does not serve"},
           {"accept", "Rank 1 called MPI_Comm_accept, which twinrail does not serve"}}) {
    const auto run = program.run("{}", how);
    CHECK(run.status == 1);
    CHECK(run.result["outcome"] == "failed");
    CHECK(run.diagnosis() == Containing{complaint});
    CHECK(program.processes_left().empty());
  }
}

TEST_CASE("mpi: a rank that a fault kills fails those that wait for it") {
  const MpiProgram program("tests/mpi/cases.c");
  const auto run = program.run(R"({"faults": [{"action": "kill", "to": 1, "at": "20us"}]})", "pingpong");
  CHECK(run.result["outcome"] == "failed");
  CHECK(run.diagnosis() == Containing{"ended with peer_failed"});
  CHECK(program.processes_left().empty());
}

TEST_CASE("mpi: traffic that would bypass the provider fails the run") {
  const MpiProgram program("tests/mpi/cases.c");
  const auto output_with = [&](const std::string& command) {
    const Finished run = program.shell("echo {} >job.json; twinrail run job.json -- " + command);
    CHECK(run.status == 1);
    return run.out;
  };
  CHECK(output_with("env OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader MPIR_CVAR_CH4_NETMOD=ucx "
                    "UCX_TLS=self,posix ./program allreduce") ==
        Containing{"did not open twinrail's provider"});
  CHECK(output_with("true") == Containing{"a statically linked program cannot be run"});
}

TEST_CASE("mpi: an interrupt, a rank that hangs and a stuck launcher leave no process") {
  const MpiProgram program("tests/mpi/cases.c");
  for (const char* signal : {"INT", "KILL"}) {
    // Job control gives the command a process group, which is what a terminal interrupts.
    program.shell(R"(set -m; echo {} >job.json; : >said; twinrail run job.json -- ./program pause >said &
        until [[ -s said ]]; do sleep 0.05; done; kill -s "$1" -- -$!; wait)",
                  {signal});
    for (int tries = 0; tries < 200 && !program.processes_left().empty(); ++tries) usleep(50'000);
    CHECK(program.processes_left().empty());
  }
  CHECK(program.run("{}", "pause", "run --launch-timeout 5s").diagnosis() ==
        Containing{"Rank 1 has waited outside MPI for 5 s"});

  const Finished stuck = program.shell(
      R"("$binary" run job.json --launch-timeout 200ms --mpirun 'trap "" TERM; setsid sleep 100 & sleep 100; :' -- ./program)");
  CHECK(stuck.status == 3);
  CHECK(stuck.err == Containing{"did not start rank 0 within 0.2 s"});
  CHECK(program.processes_left().empty());
}

TEST_CASE("mpi: a program gets its arguments as typed, and mistakes on the command line are named") {
  const MpiProgram program("tests/mpi/cases.c");
  const Finished echoed = program.shell(R"(echo '{"ranks": 1}' >job.json
      twinrail run job.json -- sh -c 'printf "[%s]" "$@"; exec ./program status' sh : '$HOME  x' --json '')");
  CHECK(echoed.status == 0);
  CHECK(echoed.out.starts_with("[:][$HOME  x][--json][]"));

  const auto complaint_about = [&](const std::string& arguments, int status) {
    const Finished run = program.shell(arguments);
    CHECK(run.status == status);
    return run.err;
  };
  CHECK(complaint_about("twinrail run job.json -- ./absent", 2) == Containing{"cannot run ./absent"});
  CHECK(complaint_about("twinrail run job.json --", 2) == Containing{"name an MPI program after it"});
  CHECK(complaint_about(R"("$binary" run job.json --mpirun absent -- ./program)", 3) ==
        Containing{"exited with status 127"});
  // With no input before it, -- only ends the flags.
  CHECK(program.shell(R"("$binary" run -- "$1")", {example("pingpong.json")}).status == 0);
}

TEST_CASE("mpi: a sweep varies the network under a program, and doctor tries the MPI") {
  const MpiProgram program("tests/mpi/cases.c");
  const Finished sweep = program.shell("echo {} >job.json; twinrail sweep job.json --out rows --vary "
                                       "rails.net.latency=2us,7us -- ./program pingpong");
  CHECK(sweep.status == 0);
  for (const char* latency : {"2.00 us", "7.00 us"}) CHECK(sweep.out == Containing{latency});
  // Rows of one command must not be resumed with another.
  CHECK(
      program.shell("twinrail sweep job.json --out rows --vary rails.net.latency=2us,7us -- ./program tests")
          .status == 2);
  CHECK(program.shell(R"("$binary" doctor --mpirun "${MPIRUN:-mpirun}")").out == "mpi: works\n");
  CHECK(program.shell(R"("$binary" doctor --mpirun false)").status == 3);
}

} // namespace twinrail::test
