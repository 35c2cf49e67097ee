#include "real_backends.hpp"

namespace twinrail::test {

TEST_CASE("ofi: every example has its digest, with and without faults") {
  check_examples_on(Backend::ofi, 32e6);
}

TEST_CASE("ofi: every pattern keeps its digest under silent loss") {
  check_patterns_under_loss_on(Backend::ofi);
}

TEST_CASE("ofi: the faults that production stacks shipped are survived") {
  check_known_faults_on(Backend::ofi);
}

TEST_CASE("ofi: a local run keeps to loopback, and fragments go straight to the receiver's buffer") {
  const Result result = passing(run_text(R"({"workload": {"pattern": "stream", "size": "1MiB", "count": 4}})",
                                         {"rails.net.ofi.preposted=1"}, Backend::ofi));
  CHECK(result.counters.gets == result.counters.fragments);
  CHECK(result.counters.gets == 64);
  for (const auto& rank : result.placement) CHECK(rank.devices.at(0) == Containing{"lo (127.0.0.1, tcp"});
}

TEST_CASE("ofi: the provider is chosen by name, and is never replaced") {
  constexpr std::string_view text = R"({"workload": {"pattern": "pingpong", "size": "100KiB", "count": 20}})";
  const Result result = passing(run_text(text, {"rails.net.ofi.provider=shm"}, Backend::ofi));
  CHECK(result.placement.at(0).devices.at(0) == "shm (shm)");
  CHECK_THROWS_WITH_AS(run_text(text, {"rails.net.ofi.provider=myrinet"}, Backend::ofi),
                       doctest::Contains("set ofi.provider to one of"), Unavailable);
  CHECK_THROWS_WITH_AS(run_text(text, {"rails.net.device=mlx9_9"}, Backend::ofi),
                       doctest::Contains(R"(rail net (ofi): there is no device "mlx9_9")"), Unavailable);
}

TEST_CASE("ofi: receive buffers that cannot fit in memory are refused") {
  CHECK_THROWS_WITH(
      run_text(R"({"ranks": 64, "protocol": {"fragment_size": "256MiB"}, "workload": {"pattern": "ring"}})",
               {"rails.net.ofi.preposted=1024"}, Backend::ofi),
      doctest::Contains("with their receive buffers, the run needs at least 16 TiB"));
}

TEST_CASE("a mixed run uses shm within a node and the network between nodes") {
  const Result result = passing(run_text(R"({"ranks": 4, "ranks_per_node": 2, "rails": [{"kind": "ofi"}],
      "workload": {"pattern": "alltoall", "size": "100KiB", "count": 1}})",
                                         {}, Backend::real));
  CHECK(result.rails.at(0).payload_bytes == 8 * 102'400);
  CHECK(result.rails.at(1).kind == "shm");
  CHECK(result.rails.at(1).payload_bytes == 4 * 102'400);
}

} // namespace twinrail::test
