#include <sstream>

#include "support.hpp"

namespace twinrail::test {
namespace {

std::string pingpong() { return source_path("scenarios/examples/pingpong.json"); }

} // namespace

TEST_CASE("the README shows what its first example prints") {
  const Invocation run({"run", pingpong()});
  CHECK(run.status == 0);
  CHECK(run.err.empty());
  CHECK(read_file(source_path("README.md")) == Containing{run.out});
}

TEST_CASE("exit statuses") {
  CHECK(Invocation({"--version"}).status == 0);
  CHECK(Invocation({"run", pingpong(), "--set", "rails.net.latency=2us"}).status == 1);
  CHECK(Invocation({}).status == 2);
  CHECK(Invocation({"run"}).status == 2);
  CHECK(Invocation({"walk"}).status == 2);
  CHECK(Invocation({"run", pingpong(), "--backend", "pigeon"}).status == 2);
  CHECK(Invocation({"run", pingpong(), "--seed", "-1"}).status == 2);
  CHECK(Invocation({"run", pingpong(), "--backend", "real", "--set", "rails.net.kind=shm"}).status == 0);
  CHECK(Invocation({"run", pingpong(), "--out", "/dev/null/x"}).status == 4);

  const Invocation unavailable({"run", pingpong(), "--backend", "verbs", "--set", "rails.net.device=absent"});
  CHECK(unavailable.status == 3);
  CHECK(unavailable.err == Containing{"pingpong.json: rail net (verbs): there is no "});
  CHECK(unavailable.out.empty());
}

TEST_CASE("doctor tries every backend, and fails only for one that was asked for") {
  const Invocation all({"doctor", "--json", "--set", "rails.net.ofi.provider=myrinet"});
  CHECK(all.status == 0);
  CHECK(std::count(all.out.begin(), all.out.end(), '\n') == 7);
  CHECK(all.out == Containing{R"({"backend":"shm","works":true)"});
  CHECK(all.out == Containing{R"({"backend":"ofi","works":false)"});

  CHECK(Invocation({"doctor", "--backend", "ofi"}).out == Containing{"ofi: works\n"});
  const Invocation one({"doctor", "--backend", "ofi", "--set", "rails.net.ofi.provider=myrinet"});
  CHECK(one.status == 3);
  CHECK(one.out == Containing{"ofi: unavailable\n  because    libfabric's provider \"myrinet\""});
}

TEST_CASE("all inputs run, each to a line of JSON and a folder, and the worst status is returned") {
  const Scratch scratch;
  const Invocation run({"run", "--set", "workload.count=5", pingpong(), "absent.json", pingpong(), "--json",
                        "--seed", "9", "--set", "name=7", "--out", scratch / "out"});
  CHECK(run.status == 2);
  CHECK(run.err == Containing{"absent.json"});
  REQUIRE(std::count(run.out.begin(), run.out.end(), '\n') == 2);
  const std::string line = run.out.substr(0, run.out.find('\n'));
  const Result result = reports::result_from_json(line);
  CHECK(result.seed == 9);
  CHECK(result.scenario == "7");
  CHECK(result.messages.delivered == 10);
  CHECK(to_json(reports::result_from_json(read_file(scratch / "out/pingpong-2/result.json"))) == line);
  CHECK(
      Invocation({"run", scratch / "out/pingpong/scenario.json", "--json", "--out", scratch / "out/pingpong"})
          .out == line + "\n");
}

TEST_CASE("folders of scenarios and of traces run side by side, in order, with a JUnit report") {
  const Scratch scratch;
  scratch.write("in/a.json", read_file(pingpong()));
  scratch.write("in/deeper/b.json", R"({"workload": {"pattern": "ring"}, "expect": {"outcome": "stalled"}})");
  scratch.write("in/c.json", "{");
  scratch.write("in/notes.txt", "no scenario");
  const auto run = [&](const char* jobs) {
    return Invocation({"run", scratch / "in", "--jobs", jobs, "--record", scratch / "traces", "--junit",
                       scratch / "run.xml"});
  };
  const Invocation together = run("3");
  CHECK(together.status == 2);
  CHECK(together.out == run("1").out);
  CHECK(together.out.ends_with("1 of 3 passed\n"));
  CHECK(together.err == Containing{"c.json"});
  CHECK(read_file(scratch / "run.xml") == Containing{R"(tests="3" failures="1" errors="1")"});

  CHECK(Invocation({"replay", scratch / "traces"}).out.ends_with("2 of 2 passed\n"));
  const Invocation changed({"replay", scratch / "traces", "--json", "--set", "protocol.ring_threshold=9",
                            "--junit", scratch / "replay.xml"});
  CHECK(changed.status == 1);
  CHECK(changed.out == Containing{R"("verdict":"diverged","passed":false)"});
  CHECK(read_file(scratch / "replay.xml") == Containing{"a.trace: diverged at rank 1"});
  CHECK(Invocation({"replay", "--junit", scratch / "traces/a.trace", scratch / "traces/b.trace"}).status ==
        2);
  check_replays(scratch / "traces/a.trace");
  CHECK(Invocation({"run", pingpong(), "--record", scratch / "new/"}).status == 2);
  scratch.write("traces/spoilt.trace", "x");
  CHECK(Invocation({"replay", scratch / "traces"}).status == 2);
  CHECK(Invocation({"replay", scratch / "in"}).err == Containing{"there is no trace in this folder"});
}

TEST_CASE("a folder's links are followed, its own output is not, and an empty one is an error among others") {
  namespace fs = std::filesystem;
  const Scratch scratch;
  scratch.write("elsewhere/a.json", read_file(pingpong()));
  fs::create_directory(scratch / "in");
  fs::create_directory(scratch / "empty");
  fs::create_directory_symlink(scratch / "elsewhere", scratch / "in/linked");
  fs::create_directory_symlink(scratch / "in", scratch / "in/loop");
  for (int time = 0; time < 2; ++time) {
    const Invocation run({"run", scratch / "empty", scratch / "in", "--out", scratch / "in/out", "--junit",
                          scratch / "run.xml"});
    CHECK(run.status == 2);
    CHECK(read_file(scratch / "run.xml") == Containing{R"(tests="2" failures="0" errors="1")"});
  }
  CHECK(Invocation({"trace", scratch / "in"}).err == Containing{"this is a folder"});
  CHECK(Invocation({"replay", "/dev/null"}).err == Containing{"from a pipe or a device"});
  CHECK(run_shell(R"("$1" run "$2" --record /dev/stdout)", {TWINRAIL_PROGRAM, pingpong()}).status == 2);

  scratch.write("explored/failure.trace", "mine");
  CHECK(Invocation({"explore", pingpong(), "--runs", "1", "--out", scratch / "explored"}).status == 2);
  CHECK(read_file(scratch / "explored/failure.trace") == "mine");
}

TEST_CASE("trace prints, tells a story and compares") {
  const Scratch scratch;
  const std::string a = scratch / "a.trace";
  const std::string b = scratch / "b.trace";
  REQUIRE(Invocation({"run", pingpong(), "--record", a}).status == 0);
  REQUIRE(Invocation({"run", pingpong(), "--record", b, "--set", "workload.size=9"}).status == 0);
  CHECK(Invocation({"trace", "--rank", "1", "--kind", "send,receive", a, "--message", "0:1:100"}).out ==
        "         0.000 µs  rank 1  receive   request=0 peer=0 tag=0 size=8 message=0:1:100\n");
  CHECK(Invocation({"trace", a, "--message", "0:1:5000"}).status == 2);
  CHECK(Invocation({"trace", a, "--kind", "pigeon"}).status == 2);
  CHECK(Invocation({"trace", a, "--rank", "2"}).status == 2);
  CHECK(Invocation({"trace", a, "--diff", a}).status == 0);
  const Invocation diff({"trace", "--diff", a, b});
  CHECK(diff.status == 1);
  CHECK(diff.out == Containing{"second has workload.size=9"});
  CHECK(diff.out == Containing{"differs in size"});
  CHECK(diff.out == Invocation({"trace", a, "--diff", b}).out);
}

TEST_CASE("explore leaves a trace beside its failure") {
  const Scratch scratch;
  CHECK(Invocation({"explore", source_path("scenarios/examples/alternatives/increments.json"), "--out",
                    scratch / ""})
            .status == 1);
  const Invocation replay({"replay", scratch / "failure.trace", "--json"});
  CHECK(replay.status == 0);
  const Result failure =
      reports::result_from_json(Invocation({"run", scratch / "failure.json", "--json"}).out);
  CHECK(failure.outcome != Outcome::completed);
  CHECK(replay.out == Containing{R"("outcome":")" + std::string(name_of(failure.outcome))});
  CHECK(Invocation({"explore", pingpong(), "--runs", "2", "--out", scratch / ""}).status == 0);
  CHECK_FALSE(std::filesystem::exists(scratch / "failure.trace"));
}

TEST_CASE("--out does not overwrite the user's own scenario") {
  const Scratch scratch;
  const auto file = scratch.write("scenario.json", read_file(pingpong()));
  CHECK(Invocation({"run", file, "--out", scratch / ""}).status == 2);
  CHECK(read_file(file) == read_file(pingpong()));
}

TEST_CASE("explore saves a failure that run reproduces, and removes it once it is mended") {
  const Scratch scratch;
  const std::vector<std::string> command{
      "explore", source_path("scenarios/examples/alternatives/piggyback_only.json"),
      "--runs",  "50",
      "--out",   scratch / ""};
  const Invocation found(command);
  CHECK(found.status == 1);
  CHECK(found.out == Containing{"waits for credits"});
  const Invocation again({"run", scratch / "failure.json"});
  CHECK(again.status == 1);
  CHECK(again.out == Containing{"waits for credits"});

  std::vector<std::string> mended = command;
  mended.insert(mended.end(), {"--set", "protocol.credit_return=null", "--json", "--jobs", "1"});
  CHECK(Invocation(mended).out == Containing{R"("passed":true,"runs":50,)"});
  CHECK_FALSE(std::filesystem::exists(scratch / "failure.json"));

  CHECK(Invocation({"explore", pingpong(), "--time", "1200ms"}, true).err == Containing{"runs after 1 s"});
  for (const char* option : {"--time=10", "--runs=0", "--runs=-1", "--jobs=0"})
    CHECK(Invocation({"explore", pingpong(), option}).status == 2);
}

TEST_CASE("--sizes prints a table in the layout of the OSU benchmarks") {
  const Settings common{"--set", "expect=null", "--set", "workload.count=64"};
  const auto table = [&](const std::string& example, Settings arguments) {
    arguments.insert(arguments.begin(), {"run", source_path("scenarios/examples/" + example)});
    arguments.insert(arguments.end(), common.begin(), common.end());
    return Invocation(arguments);
  };
  // One microsecond, and 0.08 ns for each byte of payload and of a 44-byte header.
  CHECK(table("pingpong.json", {"--sizes", "0..1B,4KiB"}).out == "# twinrail Latency Test on sim\n"
                                                                 "# Size            Latency (us)\n"
                                                                 "0                         1.00\n"
                                                                 "1                         1.00\n"
                                                                 "4096                      1.33\n");
  const Invocation stream = table("stream.json", {"--sizes", "1MiB..4MiB", "--set", "payload=none"});
  CHECK(stream.out == Containing{"Bandwidth (MB/s)\n1048576               124"});
  CHECK(std::ranges::count(stream.out, '\n') == 5);
  CHECK(std::ranges::count(table("pingpong.json", {"--sizes", "1..8", "--backend", "shm", "--json"}).out,
                           '\n') == 4);
  CHECK(table("pingpong.json", {"--sizes", "8..1"}).err == Containing{"does not rise"});
  CHECK(table("pingpong.json", {"--sizes", "1..4M"}).status == 2);
}

TEST_CASE("a long run shows progress, but only on a terminal") {
  const Scratch scratch;
  const std::vector<std::string> command{
      "run",
      scratch.write("s.json", R"({"workload": {"script": {"0": [{"op": "compute", "time": "1.5s"}]}}})"),
      "--backend", "shm"};
  CHECK(Invocation(command, true).err == Containing{"0 messages after 1 s"});
  CHECK(Invocation(command).err.empty());
}

TEST_CASE("params and schema come from the same table") {
  const Invocation credits({"params", "CREDITS"});
  CHECK(credits.out ==
        Containing{"protocol.receive_credits = 64  (1 to 1048576)\n    Receive buffers granted"});
  CHECK(credits.out.find("eager_limit =") == std::string::npos);
  CHECK(Invocation({"params", "--json", "eager_limit"}).out == Containing{R"({"default":"12KiB",)"});
  CHECK(Invocation({"params", "xyzzy"}).status == 2);
  CHECK(Invocation({"schema"}).out == Containing{R"("description": "Receive buffers granted)"});
}

TEST_CASE("explore --no-shrink stops at the failure") {
  const Invocation search(
      {"explore", source_path("scenarios/examples/alternatives/increments.json"), "--no-shrink", "--json"});
  CHECK(search.status == 1);
  CHECK(search.out == Containing{R"("shrink_runs":0)"});
}

TEST_CASE("--sizes takes each size once, and no MPI program") {
  CHECK(Invocation({"run", pingpong(), "--sizes", "8B,8B"}).err == Containing{"has 8B twice"});
  const Invocation program({"run", pingpong(), "--sizes", "8B", "--", "true"});
  CHECK(program.status == 2);
  CHECK(program.err == Containing{"--sizes is for a pattern"});
}

TEST_CASE("a sweep names the expectation that failed, beside a failure that was expected") {
  const Invocation sweep({"sweep", pingpong(), "--set",
                          R"(faults=[{"action": "kill", "rank": 1, "at": "10us"}])", "--set", "expect=null",
                          "--set", R"(expect={"outcome": "failed", "elapsed_ns": {"max": "1ns"}})"});
  CHECK(sweep.out == Containing{"Unmet: elapsed_ns is"});
}

TEST_CASE("compare keeps a profile that has no curves") {
  const Scratch scratch;
  const std::string profile =
      scratch.write("slow.json", R"({"version": 1, "kind": "shm", "latency": "1ms", "bandwidth": "1Gbps"})");
  const Invocation compared({"compare", pingpong(), "--backend", "shm", "--profile", "net=" + profile,
                             "--set", "workload.count=10", "--set", "expect=null"});
  CHECK_MESSAGE(compared.out == Containing{"20.0"}, compared.err);
  CHECK(compared.out.find("has no profile") == std::string::npos);
}

} // namespace twinrail::test
