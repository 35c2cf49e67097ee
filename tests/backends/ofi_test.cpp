#include "conformance.hpp"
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

TEST_CASE("ofi: peers beyond direct_peers get the same bytes by copies") {
  constexpr std::string_view text =
      R"({"ranks": 3, "workload": {"pattern": "alltoall", "size": "300KiB", "count": 2}})";
  for (const char* setting :
       {"rails.net.ofi.direct_peers=0", "rails.net.ofi.direct_peers=1", "rails.net.ofi.direct_peers=2"}) {
    const Result result = passing(run_text(text, {setting}, Backend::ofi));
    CHECK(result.digest == run_text(text).digest);
    CHECK(result.counters.gets == result.counters.fragments);
  }
}

TEST_CASE(
    "ofi: a get that is given up half way touches no memory afterwards, and other peers keep the rail") {
  for (const std::uint32_t direct_peers : {0U, 2U}) {
    check_apart([&] {
      // It is more than the sockets can buffer.
      constexpr std::size_t size = 32U << 20U;
      RealRig rig({backends::RailKind::ofi, {.ofi = {.direct_peers = direct_peers}}});
      const auto get_into = [&](core::Rank from, const Data& source, Data& target) {
        const core::RemoteAddress place{rig.rail(from).expose(0, view(source), core::Access::read),
                                        reinterpret_cast<std::uintptr_t>(source.data())};
        rig.post(0, [&] {
          return rig.rail(0).try_get(from, place, {target.data(), target.size()},
                                     static_cast<core::TransferId>(from));
        });
      };
      Data source(size, std::byte{1});
      Data target(size);
      get_into(1, source, target);
      direct_peers > 0 ? rig.until([&] { return target.front() == std::byte{1}; })
                       : rig.until([&] { return rig.real_rail(1).activity() > 0; });
      EXPECT(target.back() == std::byte{0});
      rig.set_away(1, true);
      rig.rail(0).reopen(1, 1);
      std::ranges::fill(target, std::byte{2});

      const Data other = pattern(50'000, 1);
      Data copy(other.size());
      get_into(2, other, copy);
      rig.until([&] { return !rig.heard(0).got.empty(); });
      EXPECT(copy == other && rig.heard(0).failures.empty());

      rig.rail(1).reopen(0, 1);
      source = Data();
      rig.set_away(1, false);
      copy.assign(copy.size(), std::byte{0});
      get_into(1, other, copy);
      rig.until([&] { return rig.heard(0).got.size() == 2; });
      rig.settle();
      EXPECT(copy == other && rig.heard(0).got.size() == 2 && target == Data(size, std::byte{2}));
    });
  }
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
