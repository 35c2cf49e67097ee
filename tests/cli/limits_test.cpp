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

std::map<std::filesystem::path, std::string> contents_of(const std::filesystem::path& folder) {
  std::map<std::filesystem::path, std::string> contents;
  for (const std::filesystem::path& file : reports::files_in(folder)) contents[file] = read_file(file);
  return contents;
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
  check_refused(R"({"workload": {"file": "."}})", "is a folder");
  check_refused(R"({"contexts": [{"id": 1}, {}], "workload": {"pattern": "ring"}})",
                "context 1 is listed twice");
  check_refused(std::string(ring) + '\0' + "more", "no text file");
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
  // A fault takes memory only at the rank that it names.
  std::string faults;
  for (int rank = 0; rank < 5000; ++rank)
    faults += fmt::format(R"({{"action": "drop", "nth": 1, "to": {}}},)", rank);
  faults.pop_back();
  const std::string struck =
      scratch.write("struck.json", R"({"extends": "s.json", "ranks": 5000, "faults": [)" + faults + "]}");
  CHECK(run_shell(R"(ulimit -v 1000000; "$1" run "$2")", {TWINRAIL_PROGRAM, struck}).status == 0);

  std::string numbers = R"({"name": [0)";
  for (int value = 0; value < 5'000'000; ++value) numbers += ",0";
  const Finished vast = run_shell(R"(ulimit -v 500000; "$1" run "$2")",
                                  {TWINRAIL_PROGRAM, scratch.write("vast.json", numbers + "]}")});
  CHECK(vast.status == 2);
  CHECK(vast.err == Containing{"of memory to read it"});

  CHECK(limited("--set ranks=8 --set workload.size=100MiB --backend shm").status == 0);
}

TEST_CASE("limits: a write that fails names its cause, and leaves the last result whole") {
  const Scratch scratch;
  const std::string file = scratch.write("s.json", ring);
  REQUIRE(Invocation({"run", file, "--out", scratch / "out"}).status == 0);
  const auto before = contents_of(scratch / "out");

  const Finished cramped = run_shell(R"(ulimit -f 100; trap "" XFSZ; "$1" run "$2" --seed 2 --out "$3")",
                                     {TWINRAIL_PROGRAM, file, scratch / "out"});
  CHECK(cramped.status == 4);
  CHECK(cramped.err == Containing{"report.html: File too large"});
  CHECK(contents_of(scratch / "out") == before);
  CHECK(read_file(scratch / "out/.unfinished/result.json") == Containing{R"("seed": 2)"});

  const Finished full = run_shell(R"("$1" run "$2" >/dev/full)", {TWINRAIL_PROGRAM, file});
  CHECK(full.status == 4);
  CHECK(full.err == Containing{"No space left"});
}

TEST_CASE(
    "limits: a run that is refused or killed leaves the last one's files, and a second cannot join in") {
  const Scratch scratch;
  const std::string file = scratch.write("s.json", ring);
  REQUIRE(Invocation({"run", file, "--out", scratch / "out"}).status == 0);
  const auto before = contents_of(scratch / "out");

  CHECK(Invocation({"run", file, "--out", scratch / "out", "--backend", "ofi", "--set",
                    "rails.net.ofi.provider=none"})
            .status == 3);
  const Finished second = run_shell(R"("$1" run "$2" --out "$3" --set workload.count=1e10 &
      until test -e "$3/.unfinished/scenario.json"; do sleep 0.05; done
      "$1" run "$2" --out "$3"; PMIX_RANK=1 "$1" run "$2" --out "$3"; kill -KILL $!; wait)",
                                    {TWINRAIL_PROGRAM, file, scratch / "out"});
  CHECK(second.err == Containing{"another run is filling"});
  CHECK(second.err == Containing{"/out; choose another folder"});
  CHECK(second.err == Containing{"/out; each task simulates by itself, so add --backend"});
  CHECK(contents_of(scratch / "out") == before);
}

TEST_CASE("limits: no output replaces a user's file, an input or another output") {
  const Scratch scratch;
  const std::string file = scratch.write("s.json", ring);
  const auto check_kept = [](const std::filesystem::path& kept, const std::vector<std::string>& arguments) {
    const std::string before = read_file(kept);
    CHECK(Invocation(arguments).status == 2);
    CHECK(read_file(kept) == before);
  };
  check_kept(scratch.write("a/failure.json", "mine"),
             {"explore", file, "--runs", "3", "--out", scratch / "a"});
  check_kept(scratch.write("b/result.json", R"({"scenario": "mine"})"),
             {"run", file, "--out", scratch / "b"});
  check_kept(scratch.write("c.xml", R"(<testsuite name="pytest"/>)"),
             {"run", file, "--junit", scratch / "c.xml"});
  REQUIRE(Invocation({"run", file, "--out", scratch / "d"}).status == 0);
  const std::string heir = scratch.write("heir.json", R"({"extends": "d/scenario.json", "ranks": 4})");
  check_kept(scratch / "d/scenario.json", {"run", heir, "--out", scratch / "d"});

  CHECK(Invocation({"run", file, "--record", scratch / "both", "--junit", scratch / "both"}).status == 2);
  CHECK(Invocation({"replay", scratch / "both"}).status == 0);
}

TEST_CASE("limits: a platform saved with a byte-order mark or as UTF-16 gives the same result, and finds its "
          "files") {
  const Scratch scratch;
  std::string platform = read_file(example("two_sites.xml"));
  platform.insert(platform.find("<link ") + 6, R"(bandwidth_file="speed.txt" )");
  scratch.write("speed.txt", "1000 1e9\n");
  std::string utf16 = "\xff\xfe";
  for (const char letter : platform) utf16 += {letter, '\0'};
  const auto result_with = [&](const std::string& text) {
    const Invocation run({"run", example("platform.json"), "--json", "--set",
                          "rails.0.platform=" + scratch.write("p.xml", text).string()});
    CHECK_MESSAGE(run.status == 0, run.err);
    return run.out;
  };
  CHECK(result_with("\ufeff" + platform) == result_with(platform));
  CHECK(result_with(utf16) == result_with(platform));
}

TEST_CASE("limits: a torus's dimensions of 1 change nothing") {
  const Scratch scratch;
  const auto result_with = [&](const std::string& dimensions) {
    return Invocation({"run", scratch.write("s.json", ring), "--json", "--set", "ranks=4", "--set",
                       R"(rails.0.topology={"type": "torus", "dimensions": )" + dimensions + "}"})
        .out;
  };
  CHECK(result_with("[4, 1, 1]") == Containing{"completed"});
  CHECK(result_with("[4, 1, 1]") == result_with("[4]"));
}

} // namespace twinrail::test
