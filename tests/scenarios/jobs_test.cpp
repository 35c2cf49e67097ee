#include "traffic.hpp"

namespace twinrail::test {
namespace {

constexpr std::string_view two_jobs = R"({"workload": {"jobs": [
    {"name": "a", "ranks": "0..4:2", "pattern": "ring", "size": 1000, "count": 5, "warmup": 2},
    {"name": "b", "ranks": [3, 1], "script": {"0": [{"op": "send", "to": 1, "size": "1MiB"}],
                                              "1": [{"op": "recv", "from": "any", "expect": {"from": 0}}]}}]}})";

std::string complaint_with(const char* setting) {
  return complaint_of([&] { scenarios::parse_scenario(two_jobs, {.settings = {setting}}); });
}

} // namespace

TEST_CASE("jobs: each numbers its own ranks and has its own figures, on both backends") {
  const Result result = passing(run_text(two_jobs));
  CHECK(result.ranks == 5);
  CHECK(result.jobs.at(0).messages.delivered == 15);
  CHECK(result.jobs[0].latency_ns->max == 1000 + 84);
  CHECK(result.jobs.at(1).messages.bytes == 1 << 20);
  CHECK(result.jobs[0].elapsed_ns < 6000);
  CHECK(result.jobs[1].elapsed_ns == result.elapsed_ns);

  const Result real = passing(run_text(two_jobs, {}, Backend::shm));
  CHECK(real.digest == result.digest);
  CHECK(real.jobs.at(0).messages.delivered == 15);
  CHECK(real.jobs[0].latency_ns->max > 0);
}

TEST_CASE("jobs: they survive saving, and expectations can name them") {
  const std::string saved = resolved_json(scenarios::parse_scenario(two_jobs));
  CHECK(run_text(saved).digest == run_text(two_jobs).digest);
  CHECK(run_text(two_jobs, {R"(expect={"jobs": {"b": {"elapsed_ns": {"max": "1us"}}}})"}).unmet.at(0) ==
        Containing{"jobs.b.elapsed_ns"});
}

TEST_CASE("jobs: what cannot run is refused by name") {
  CHECK(complaint_with("workload.jobs.1.ranks=[2, 1]") == Containing{R"(rank 2 is already in job "a")"});
  CHECK(complaint_with("workload.jobs.1.name=a") == Containing{"two jobs"});
  CHECK(complaint_with("workload.jobs.0.ranks=4..0") == Containing{"does not rise"});
  CHECK(complaint_with("workload.jobs.0.ranks=0-4") == Containing{"no list of ranks"});
  CHECK(complaint_with("workload.jobs.1.ranks=[3]") == Containing{"workload.jobs.1.script"});
  CHECK(complaint_with("ranks=4") == Containing{"workload.jobs.0.ranks"});
}

TEST_CASE("permutation: each rank sends to one other and hears from one, by the seed") {
  constexpr std::string_view text =
      R"({"ranks": 9, "rails": [{"model": "queue"}], "workload": {"pattern": "permutation", "size": 1000, "count": 3}})";
  for (int seed = 1; seed <= 5; ++seed) {
    const Result result = passing(run_text(text, {fmt::format("seed={}", seed)}));
    CHECK(result.rails[0].links.size() == 18);
    for (const reports::LinkUse& link : result.rails[0].links) CHECK(link.bytes / 1000 == 3);
  }
  CHECK(run_text(text, {"seed=2"}).digest != run_text(text).digest);
  CHECK(passing(run_text(text, {"ranks=3"}, Backend::shm)).digest == run_text(text, {"ranks=3"}).digest);
}

TEST_CASE("a hierarchical allreduce sends between nodes only each rank's piece") {
  constexpr std::string_view text = R"({"ranks": 12, "ranks_per_node": 4,
      "workload": {"pattern": "allreduce", "algorithm": "hierarchical", "size": 1200000}})";
  const Result result = passing(run_text(text));
  CHECK(scenarios::parse_scenario(text).demand().messages == result.messages.delivered);
  // Each rank sends 2 (n - 1) / n of what its ring reduces.
  CHECK(result.rails.at(0).payload_bytes == 12 * 300'000 * 4 / 3);
  CHECK(result.rails.at(1).payload_bytes == 12 * 1'200'000 * 6 / 4);
  passing(run_text(
      R"({"ranks": 7, "ranks_per_node": 3, "workload": {"pattern": "allreduce", "algorithm": "hierarchical", "size": 1000}})"));
}

TEST_CASE("jobs: a file of sizes is found beside the scenario") {
  const Scratch scratch;
  scratch.write("sizes.txt", read_file(source_path("scenarios/examples/sizes.txt")));
  const auto file = scratch.write("jobs.json", R"({"workload": {"jobs": [
      {"name": "a", "ranks": [0, 1], "pattern": "random", "sizes": "sizes.txt", "count": 5}]}})");
  CHECK(passing(run_file(file)).messages.delivered == 10);
}

} // namespace twinrail::test
