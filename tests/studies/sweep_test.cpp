#include <nlohmann/json.hpp>

#include "reports/statistics.hpp"
#include "support.hpp"

namespace twinrail::test {
namespace {

using nlohmann::json;

class Sweeper {
public:
  Invocation into(const std::string& folder, const Settings& more = {}) const {
    Settings command{"sweep", scenario, "--out", scratch / folder};
    command.insert(command.end(), plan.begin(), plan.end());
    command.insert(command.end(), more.begin(), more.end());
    return Invocation(command);
  }
  std::string rows(const std::string& folder) const { return read_file(scratch / folder / "results.csv"); }

  Scratch scratch;
  std::string scenario =
      scratch.write("s.json", R"({"seed": 7, "workload": {"pattern": "pingpong", "count": 20},
                                                     "faults": [{"action": "drop", "probability": 0.1}]})");
  Settings plan{"--vary", "workload.size=1KiB..4KiB", "--vary", "rails.net.latency=1us,3us", "--seeds", "3"};
};

std::ptrdiff_t lines_in(const std::string& text) { return std::ranges::count(text, '\n'); }

} // namespace

TEST_CASE("sweep: a row is the run that it names, and the table their means") {
  const Sweeper sweep;
  const Invocation done = sweep.into("a", {"--json"});
  CHECK(done.status == 0);
  CHECK(lines_in(done.out) == 18);
  CHECK(lines_in(sweep.rows("a")) == 19);
  CHECK(sweep.rows("a").starts_with("workload.size,rails.net.latency,seed,outcome,passed,elapsed_ns,"));

  std::vector<double> times;
  for (const std::string seed : {"7", "8", "9"}) {
    const std::int64_t elapsed =
        run_file(sweep.scenario, {"workload.size=2KiB", "rails.net.latency=3us", "seed=" + seed}).elapsed_ns;
    CHECK(sweep.rows("a") ==
          Containing{"\n2KiB,3us," + seed + ",completed,true," + std::to_string(elapsed) + ","});
    times.push_back(static_cast<double>(elapsed));
  }
  const json point = json::parse(read_file(sweep.scratch / "a/result.json"))["points"][3];
  CHECK(point["values"] == json{"2KiB", "3us"});
  CHECK(point["mean"][0] == doctest::Approx((times[0] + times[1] + times[2]) / 3));
  CHECK(point["ci95"][0] == doctest::Approx(*reports::estimate_mean(times).margin));
  CHECK(*reports::estimate_mean(std::array{1.0, 2.0, 3.0}).margin == doctest::Approx(2.4841).epsilon(1e-4));
}

TEST_CASE("sweep: shards merge to the same rows, in one folder or in several") {
  const Sweeper sweep;
  sweep.into("whole", {"--jobs", "1"});
  for (const std::string shard : {"0", "1", "2", "3"}) {
    CHECK(sweep.into("part" + shard, {"--shard", shard + "/4"}).status == 0);
    CHECK(sweep.into("shared", {"--shard", shard + "/4"}).status == 0);
  }
  CHECK(sweep.rows("shared") == sweep.rows("whole"));

  const auto part = [&](const std::string& shard) { return (sweep.scratch / ("part" + shard)).string(); };
  const Invocation partly({"report", part("0"), part("1"), "--out", sweep.scratch / "merged"});
  CHECK(partly.status == 1);
  CHECK(partly.err == Containing{"8 runs are missing"});
  CHECK(Invocation({"report", part("3"), part("2"), part("1"), part("0")}).status == 0);
  CHECK(sweep.rows("part3") == sweep.rows("whole"));
  CHECK(read_file(sweep.scratch / "part3/means.csv") == read_file(sweep.scratch / "whole/means.csv"));

  sweep.into("other", {"--seed", "1"});
  CHECK(Invocation({"report", part("0"), sweep.scratch / "other"}).err ==
        Containing{"hold different sweeps"});
  CHECK(sweep.into("x", {"--shard", "4/4"}).status == 2);
}

TEST_CASE("sweep: a Slurm array gives the shard") {
  const Sweeper sweep;
  const auto as_task = [&](const std::string& last) {
    return run_shell(
        R"(SLURM_ARRAY_TASK_ID=5 SLURM_ARRAY_TASK_MIN=1 SLURM_ARRAY_TASK_STEP=2 SLURM_ARRAY_TASK_COUNT=4 \
                        SLURM_ARRAY_TASK_MAX=$3 "$1" sweep "$2" --seeds 4 --json)",
        {TWINRAIL_PROGRAM, sweep.scenario, last});
  };
  CHECK(json::parse(as_task("7").out)["run"] == 2);
  CHECK(as_task("9").err == Containing{"not evenly spaced"});
}

TEST_CASE("sweep: killed and resumed, it gives the same rows and repeats none") {
  Sweeper sweep;
  sweep.plan = {"--seeds", "150"};
  run_shell(
      R"("$1" sweep "$2" --seeds 150 --jobs 1 --out "$3" & until [[ -s $3/runs.0-of-1.jsonl ]]; do sleep 0.005; done
               kill -KILL $!; wait; printf '{"run": 149, "outco' >>"$3/runs.0-of-1.jsonl")",
      {TWINRAIL_PROGRAM, sweep.scenario, sweep.scratch / "a"});
  CHECK(sweep.into("a").err == Containing{"resuming after"});
  CHECK(lines_in(read_file(sweep.scratch / "a/runs.0-of-1.jsonl")) == 150);
  sweep.into("whole");
  CHECK(sweep.rows("a") == sweep.rows("whole"));

  const Invocation changed = sweep.into("a", {"--set", "workload.count=21"});
  CHECK(changed.status == 2);
  CHECK(changed.err == Containing{"holds the runs of another sweep"});
  CHECK(sweep.rows("a") == sweep.rows("whole"));
}

TEST_CASE("sweep: a failed run is a row, and is left out of the means") {
  Sweeper sweep;
  sweep.plan = {
      "--vary", "ranks=1,2", "--vary", "time_limit=1us,none", "--junit", sweep.scratch / "junit.xml"};
  const Invocation done = sweep.into("a");
  CHECK(done.status == 1);
  CHECK(done.out == Containing{"FAILED: 3 runs"});
  CHECK(sweep.rows("a") == Containing{"\n1,none,7,invalid,false,,"});
  CHECK(sweep.rows("a") == Containing{"\n2,1us,7,stalled,false,1000,"});
  CHECK(read_file(sweep.scratch / "a/means.csv") == Containing{"\n2,1us,0,1,,,"});
  CHECK(read_file(sweep.scratch / "junit.xml") == Containing{R"(tests="4" failures="1" errors="2")"});
}

TEST_CASE("sweep: a mistyped value or key is refused before anything runs") {
  Sweeper sweep;
  for (const std::string axis : {"protocol.scheduler=weighted,adaptiv", "protocol.sheduler=weighted",
                                 "workload.size=4..1", "seed=1,2", "ranks"}) {
    sweep.plan = {"--vary", axis};
    CHECK(sweep.into("a").status == 2);
  }
  sweep.plan = {"--vary", "workload.size=1..2000:1", "--seeds", "1000"};
  CHECK(sweep.into("a").err == Containing{"at most 1,000,000 runs"});
  CHECK_FALSE(exists(sweep.scratch / "a"));
}

TEST_CASE("sweep: no row can get another's label, and no file of the user's is replaced") {
  Sweeper sweep;
  sweep.plan = {"--vary", "rails.0.latency=1us,2us", "--vary", "rails.net.latency=5us"};
  CHECK(sweep.into("a").err == Containing{"--vary rails.0.latency: its values all give the same scenario"});

  sweep.plan = {"--vary", "protocol.first_sequence=-2..2:2"};
  CHECK(lines_in(sweep.into("a", {"--json"}).out) == 3);
  CHECK(Invocation({"run", sweep.scenario, "--out", sweep.scratch / "a"}).err == Containing{"holds a sweep"});
  remove(sweep.scratch / "a/sweep.json");
  CHECK(sweep.into("a").err == Containing{"is not of this sweep"});

  for (const std::string name : {"results.csv", "scenario.json", "result.json", "report.html"}) {
    const std::string folder = name + ".d/";
    const auto own = sweep.scratch.write(folder + name, "mine");
    CHECK(sweep.into(folder).status == 2);
    CHECK(read_file(own) == "mine");
  }
}

TEST_CASE("sweep: text in a cell never becomes a formula") {
  Sweeper sweep;
  sweep.plan = {"--vary", R"x(name==1+1,@SUM(A1),-2+3,+x,"=a,b")x", "--vary", "protocol.first_sequence=-2"};
  CHECK(sweep.into("a").status == 0);
  for (const std::string cell : {"'=1+1", "'@SUM(A1)", "'-2+3", "'+x", R"("""=a,b""")"})
    CHECK(sweep.rows("a") == Containing{"\n" + cell + ",-2,7,"});
}

TEST_CASE("sweep: the best row is marked, and sizes and times are there as plain numbers too") {
  Sweeper sweep;
  sweep.plan = {"--set",  "faults=null",
                "--vary", "workload.size=1KiB,4KiB",
                "--vary", "protocol.ack_timeout=1ms,auto",
                "--vary", "rails.net.latency=3us,1us"};
  const Invocation done = sweep.into("a");
  CHECK(done.out.find("← best") == done.out.rfind("← best"));
  CHECK(json::parse(read_file(sweep.scratch / "a/result.json"))["best"] ==
        json{{"workload.size", "4KiB"}, {"protocol.ack_timeout", "1ms"}, {"rails.net.latency", "1us"}});
  CHECK(sweep.rows("a") ==
        Containing{",diagnosis,workload.size.bytes,protocol.ack_timeout.ns,rails.net.latency.ns\n"});
  const std::string means = read_file(sweep.scratch / "a/means.csv");
  CHECK(means == Containing{",4096,1000000,1000,true\n"});
  CHECK(means == Containing{",1024,,3000,false\n"});
}

} // namespace twinrail::test
