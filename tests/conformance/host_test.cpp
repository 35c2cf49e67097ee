#include "conformance/suite.hpp"
#include "support.hpp"

namespace twinrail::test {

TEST_CASE("conformance: each simulated kind, with and without packet loss") {
  const auto check = [](const Settings& settings, Abilities abilities) {
    INFO(settings.front(), " ", settings.back());
    const auto scenario =
        scenarios::parse_scenario(R"({"workload": {"pattern": "ring"}})", {Backend::sim, settings});
    check_conformance([&] { return simulated_rig(scenario.rails.front()); }, abilities);
  };
  check({"rails.net.kind=shm"}, {.put = true, .get = true});
  check({"rails.net.model=queue"}, {.put = true, .get = true});
  for (const char* loss : {"rails.net.loss=0", "rails.net.loss=0.05"}) {
    check({"rails.net.kind=verbs", loss}, {.put = true, .get = true});
    check({"rails.net.kind=sctp", loss}, {.lanes = 10});
    check({"rails.net.kind=ofi", loss}, {.get = true});
  }
}

TEST_CASE("conformance: shm") {
  check_conformance([] { return std::make_unique<RealRig>(backends::RailKind::shm); },
                    {.put = true, .get = true});
}

TEST_CASE("conformance: ofi") { check_network_conformance(backends::RailKind::ofi, {}, {.get = true}); }

} // namespace twinrail::test
