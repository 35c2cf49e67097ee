#pragma once

#include <nlohmann/json.hpp>

#include "shell.hpp"

namespace twinrail::test {

/// A C program that the system's MPI has built, or the one that MPICC and MPIRUN name.
class MpiProgram {
public:
  struct Run : Finished {
    std::string printed; ///< By the program.
    nlohmann::json result;

    std::string diagnosis() const { return result["diagnosis"].dump(-1, ' ', false); }
  };

  explicit MpiProgram(std::string_view source) {
    const Finished built = shell(R"(${MPICC:-mpicc} -O1 -pthread -o program "$1")", {source_path(source)});
    REQUIRE_MESSAGE(built.status == 0, built.err);
  }

  /// In the program's folder, where `twinrail` is a command that knows the launcher.
  Finished shell(const std::string& commands, std::vector<std::string> arguments = {}) const {
    arguments.insert(arguments.begin(), {scratch_ / "", TWINRAIL_PROGRAM});
    return run_shell(R"(cd "$1"; binary=$2; shift 2; exec </dev/null
        twinrail() { "$binary" "$1" ${MPIRUN:+--mpirun "$MPIRUN"} "${@:2}"; }
        )" + commands,
                     arguments);
  }

  /// `command` is what comes between `twinrail` and the program.
  Run run(std::string_view scenario, const std::string& arguments, const std::string& command = "run") const {
    scratch_.write("job.json", scenario);
    Run run{shell("twinrail " + command + " job.json --json -- ./program " + arguments)};
    const std::size_t result_starts = std::min(run.out.find("{\""), run.out.size());
    REQUIRE_MESSAGE(result_starts < run.out.size(), run.out, run.err);
    run.printed = run.out.substr(0, result_starts);
    run.result = nlohmann::json::parse(run.out.substr(result_starts));
    return run;
  }

  /// Those that run the program or anything for it, since they all start in its folder.
  std::string processes_left() const {
    return run_shell(R"sh(for each in /proc/[0-9]*; do [[ $each/cwd -ef $1 ]] && cat "$each/comm"; done)sh",
                     {scratch_ / ""})
        .out;
  }

private:
  Scratch scratch_;
};

/// Loss, corruption, and a rail that is cut in the middle of the run.
inline constexpr std::string_view four_ranks_with_faults =
    R"({"ranks": 4, "rails": [{"name": "a"}, {"name": "b"}],
    "faults": [{"action": "lose", "probability": 0.03}, {"action": "corrupt", "probability": 0.02},
               {"action": "rail_down", "rail": "a", "to": 1, "after_frames": 10}]})";

/// Runs tests/mpi/semantics.c there, and replays its trace.
inline void check_mpi_semantics_on(const MpiProgram& program, const std::string& backend) {
  INFO(backend);
  const auto run = program.run(four_ranks_with_faults, "", "run --record run.trace --backend " + backend);
  CHECK_MESSAGE(run.status == 0, run.out, run.err);
  CHECK(run.printed == "ok\n");
  CHECK(run.result["counters"]["retransmits"] > 0);
  CHECK(program.shell(R"("$binary" replay run.trace)").out == Containing{"replayed exactly"});
}

} // namespace twinrail::test
