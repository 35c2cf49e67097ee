#include <fmt/core.h>

#include "scenarios/workloads/size_distribution.hpp"
#include "support.hpp"

namespace twinrail::test {
namespace {

using scenarios::parse_size_distribution;

constexpr std::string_view ring_of_four = R"({"ranks": 4, "workload": {"pattern": "ring", "count": 100}})";

std::int64_t microseconds_of(std::string_view text, const Settings& settings) {
  return passing(run_text(text, settings)).elapsed_ns / 1000;
}

std::string complaint_about(std::string_view text, const Settings& settings) {
  return complaint_of([&] { scenarios::parse_scenario(text, {.settings = settings}); });
}

} // namespace

TEST_CASE("collectives: each algorithm sends what it should, with any number of ranks") {
  struct Case {
    const char* keys;
    int ranks;
    std::uint64_t messages;
    std::uint64_t bytes;
  };
  constexpr const char* doubling = R"("pattern": "allreduce")";
  constexpr const char* in_ring = R"("pattern": "allreduce", "algorithm": "ring")";
  constexpr std::uint64_t size = 100'003;
  for (const Case& each : {Case{doubling, 2, 2, 2 * size},
                           {doubling, 7, 14, 14 * size},
                           {doubling, 8, 24, 24 * size},
                           {in_ring, 2, 4, 2 * size},
                           {in_ring, 7, 84, 12 * size},
                           {R"("pattern": "allgather")", 7, 42, 42 * size},
                           {R"("pattern": "reduce_scatter")", 7, 42, 42 * size},
                           {R"("pattern": "bcast")", 7, 6, 6 * size}}) {
    const std::string text =
        fmt::format(R"({{"ranks": {}, "workload": {{{}, "size": {}, "count": 3, "warmup": 1}}}})", each.ranks,
                    each.keys, size);
    INFO(text);
    const Result result = passing(run_text(text));
    CHECK(result.messages.delivered == 3 * each.messages);
    CHECK(result.messages.bytes == 3 * each.bytes);
    CHECK(demand_of(scenarios::parse_scenario(text).workload, each.ranks).messages == 3 * each.messages);
    CHECK(passing(run_text(text, {}, Backend::shm)).digest == result.digest);
  }
}

TEST_CASE("collectives: small ones take a latency for each step") {
  const auto takes = [](std::string_view keys) {
    return microseconds_of(fmt::format(R"({{"ranks": 16, "workload": {{{}}}}})", keys), {});
  };
  CHECK(takes(R"("pattern": "allreduce")") == 4);
  CHECK(takes(R"("pattern": "allreduce", "algorithm": "ring")") == 30);
  CHECK(takes(R"("pattern": "bcast")") == 4);
}

TEST_CASE("computation and stragglers hold every rank up") {
  CHECK(microseconds_of(ring_of_four, {"workload.compute=9us"}) == 1000);
  CHECK(microseconds_of(ring_of_four, {R"(workload.compute={"2": "50us", "*": "9us"})"}) == 5001);
  CHECK(microseconds_of(ring_of_four,
                        {"workload.compute=10us", R"(stragglers=[{"rank": 2, "slowdown": 5}])"}) == 5001);
  CHECK(microseconds_of(ring_of_four, {R"(stragglers=[{"delay": "9us"}])"}) == 1000);

  const Settings sometimes{R"(stragglers=[{"rank": 0, "delay": "1ms", "probability": 0.3}])"};
  CHECK(microseconds_of(ring_of_four, sometimes) == doctest::Approx(30'000).epsilon(0.3));
  CHECK(microseconds_of(ring_of_four, sometimes) != microseconds_of(ring_of_four, {sometimes[0], "seed=2"}));

  CHECK(complaint_about(ring_of_four, {R"(stragglers=[{"slowdown": 2}])"}) ==
        Containing{"no computation to slow"});
  CHECK(complaint_about(ring_of_four, {R"(stragglers=[{"rank": 4, "delay": "1us"}])"}) ==
        Containing{"rank 4 is out of range"});
  CHECK(complaint_about(ring_of_four, {R"(workload.compute={"4": "1us"})"}) ==
        Containing{"rank 4 is out of range"});
  CHECK(complaint_about(ring_of_four, {"workload.load=0.5"}) == Containing{"\"ring\" does not take it"});
}

TEST_CASE("random: each rank offers its share of the link rate") {
  constexpr std::string_view text =
      R"({"ranks": 8, "payload": "none", "workload": {"pattern": "random", "size": "8KiB", "count": 2000, "load": 0.25}})";
  const auto gbps_a_rank = [&](const Settings& settings) {
    return static_cast<double>(passing(run_text(text, settings)).goodput_bps) / 8e9;
  };
  CHECK(gbps_a_rank({}) == doctest::Approx(25).epsilon(0.06));
  CHECK(gbps_a_rank({"workload.load=0.05", "workload.warmup=10"}) == doctest::Approx(5).epsilon(0.06));
  CHECK(gbps_a_rank({R"(rails=[{}, {"bandwidth": "60Gbps"}])"}) == doctest::Approx(40).epsilon(0.06));
  CHECK(gbps_a_rank({"workload.link_rate=8Gbps"}) == doctest::Approx(2).epsilon(0.06));

  // Waiting for the next send is no stall.
  for (const Backend backend : both_backends)
    passing(run_text(text, {"ranks=2", "workload.count=2", "workload.link_rate=1Mbps", "stall_timeout=150ms"},
                     backend));
}

TEST_CASE("random: the three dialects of size distribution") {
  const auto hpcc = parse_size_distribution("0 0\n100 50\n1100 100", "a", {});
  CHECK(hpcc.size_at(0) == 1);
  CHECK(hpcc.size_at(0.25) == 50);
  CHECK(hpcc.size_at(0.75) == 600);
  CHECK(hpcc.mean() == 325);

  const auto hkust = parse_size_distribution("\ufeff100\t0.5\r\n1100\t1\r\n", "a", {});
  CHECK(hkust.size_at(0.25) == 50);
  CHECK(hkust.mean() == 325);

  const auto homa = parse_size_distribution("2.5\n1 0.5\n4 1.0\n", "a", 1000);
  CHECK(homa.size_at(0.1) == 1000);
  CHECK(homa.size_at(0.6) == 4000);
  CHECK(homa.mean() == 2500);
  CHECK(homa.largest() == 4000);

  const auto about = [](std::string_view text) {
    return complaint_of([&] { parse_size_distribution(text, "a", {}); });
  };
  CHECK(about("2.5\n1 0.5\n4 1") == Containing{"a:1: a mean on the first line is Homa's form"});
  CHECK(about("1 0.5\n4 0.9") == Containing{"a:2: the last probability must be 1"});
  CHECK(about("1 0.5\n4 0.4\n5 1") == Containing{"a:2: the probability is below"});
  CHECK(about("9 0.5\n4 1") == Containing{"a:2: the size is below"});
  CHECK(about("1 0,5\n4 1") == Containing{"write decimals with a point"});
  CHECK(about("# nothing") == Containing{"there are no rows"});
}

TEST_CASE("a window that a pattern has no use for is noted") {
  CHECK(run_text(R"({"workload": {"pattern": "pingpong", "window": 8}})").notes.at(0) ==
        R"(window has no effect on "pingpong")");
  CHECK(run_text(R"({"workload": {"pattern": "stream", "window": 8}})").notes.empty());
}

} // namespace twinrail::test
