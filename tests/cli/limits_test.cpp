// Input and surroundings that are hostile, as the program meets them.

#include <fmt/core.h>

#include "support.hpp"

namespace twinrail::test {
namespace {

constexpr std::string_view ring = R"({"workload": {"pattern": "ring"}})";

void check_refused(std::string_view scenario, const std::string& message) {
  const Scratch scratch;
  const Invocation run({"run", scratch.write("s.json", scenario)});
  CHECK(run.status == 2);
  CHECK(run.err == Containing{"s.json"});
  CHECK(run.err == Containing{message});
}

} // namespace

TEST_CASE("limits: counts, ranks and sizes that cannot be are refused with the cause") {
  const auto pattern = [](std::string_view keys) {
    return fmt::format(R"({{"workload": {{"pattern": "ring", {}}}}})", keys);
  };
  check_refused(pattern(R"("count": -1)"), "workload.count: -1 is negative");
  check_refused(pattern(R"("count": 1.5)"), "workload.count: 1.5 is a fraction");
  check_refused(pattern(R"("count": 1e13)"), "is too large; use a whole number from 0 to 1000000000000");
  check_refused(pattern(R"("size": "17TiB")"), "is too large; use a whole number from 0B to 16TiB");
  check_refused(pattern(R"("count": 1, "count": 2)"), "duplicate key");
  check_refused(R"({"ranks": 1048577, "workload": {"pattern": "ring"}})", "ranks: 1048577 is too large");
  check_refused(R"({"workload": {"script": {"0": [{"op": "send", "to": 2, "size": 1}]}}})", "rank 2");
  check_refused(R"({"workload": {"file": "absent.goal"}})", "absent.goal");
}

TEST_CASE("limits: a file past the limit is refused, even one without end") {
  const Scratch scratch;
  std::filesystem::resize_file(scratch.write("huge.json", ring), std::uint64_t{1} << 36U);
  for (const std::string& file : {(scratch / "huge.json").string(), std::string("/dev/zero")}) {
    const Invocation run({"run", file});
    CHECK(run.status == 2);
    CHECK(run.err == Containing{"256 MiB"});
  }
}

TEST_CASE("limits: what no machine has the memory for is refused by run, explore and sweep") {
  check_refused(R"({"workload": {"pattern": "ring", "size": "16TiB"}})", R"(set "payload" to "none")");
  check_refused(R"({"workload": {"script": {"0": [{"op": "irecv", "from": 1, "size": 0, "repeat": 1e12}]}}})",
                "the operations that are open at one time");
  const Scratch scratch;
  const std::string file = scratch.write("s.json", R"({"ranks": 1e6, "workload": {"pattern": "alltoall"}})");
  for (const char* command : {"run", "explore", "sweep"}) {
    const Invocation invocation({command, file});
    CHECK(invocation.status != 0);
    CHECK(invocation.out + invocation.err == Containing{"ranks: with so many and their connections"});
  }
}

// AddressSanitizer cannot start under such a limit, so the sanitize preset leaves out this name.
TEST_CASE(
    "ulimit: under a limit on address space, a run that cannot fit is refused and one that can passes") {
  const Scratch scratch;
  const auto limited = [&](const std::string& arguments) {
    return run_shell(R"(ulimit -v 1000000; "$1" run "$2" )" + arguments,
                     {TWINRAIL_PROGRAM, scratch.write("s.json", ring)});
  };
  for (const char* arguments :
       {"--set ranks=500000", "--set workload.size=1GiB", "--set workload.size=1GiB --backend shm"}) {
    const Finished run = limited(arguments);
    CHECK(run.status == 2);
    CHECK(run.err == Containing{"ulimit -v allows 976.6 MiB"});
  }
  CHECK(limited("--set ranks=10000").status == 0);
  CHECK(limited("--set ranks=8 --set workload.size=100MiB --backend shm").status == 0);
}

TEST_CASE("limits: a write that fails names its cause, and leaves the last result whole") {
  const Scratch scratch;
  const std::string file = scratch.write("s.json", ring);
  REQUIRE(Invocation({"run", file, "--out", scratch / "out"}).status == 0);
  const std::string before = read_file(scratch / "out/report.html");
  const auto files = reports::files_in(scratch / "out");

  const Finished cramped = run_shell(R"(ulimit -f 100; trap "" XFSZ; "$1" run "$2" --seed 2 --out "$3")",
                                     {TWINRAIL_PROGRAM, file, scratch / "out"});
  CHECK(cramped.status == 4);
  CHECK(cramped.err == Containing{"report.html: File too large"});
  CHECK(read_file(scratch / "out/report.html") == before);
  CHECK(reports::files_in(scratch / "out") == files);

  const Finished full = run_shell(R"("$1" run "$2" >/dev/full)", {TWINRAIL_PROGRAM, file});
  CHECK(full.status == 4);
  CHECK(full.err == Containing{"No space left"});
}

} // namespace twinrail::test
