#include <deque>

#include "conformance.hpp"
#include "models/rail/sim_rail.hpp"
#include "support.hpp"

namespace twinrail::test {
namespace {

class SimulatedRig final : public Rig, private models::SimHost {
public:
  explicit SimulatedRig(const models::RailModel& model)
      : platform_(events_, std::array{model}, ranks), fabric_{events_, platform_,   0,
                                                              model,   usual_needs, nodes_} {
    for (core::Rank rank = 0; rank < ranks; ++rank)
      rails_.emplace_back(fabric_, rank, static_cast<SimHost&>(*this));
  }

  core::Rail& rail(core::Rank rank) override { return rails_[static_cast<std::size_t>(rank)]; }
  void kill(core::Rank rank) override { rails_[static_cast<std::size_t>(rank)].kill(); }

private:
  void wake() override {}
  void let_time_pass() override {
    platform_.run();
    clock = events_.now();
    EXPECT(fabric_.overrun.empty());
  }

  std::array<models::Node, ranks> nodes_{0, 1, 2};
  models::EventQueue events_;
  models::Platform platform_;
  models::SimFabric fabric_;
  std::deque<models::SimRail> rails_;
};

} // namespace

TEST_CASE("conformance: each simulated kind, with and without packet loss") {
  const auto check = [](const Settings& settings, Abilities abilities) {
    INFO(settings.front(), " ", settings.back());
    const auto scenario =
        scenarios::parse_scenario(R"({"workload": {"pattern": "ring"}})", {Backend::sim, settings});
    check_clauses(
        contract([&] { return std::make_unique<SimulatedRig>(scenario.rails.front()); }, abilities));
  };
  check({"rails.net.kind=shm"}, {.put = true, .get = true});
  check({"rails.net.model=queue"}, {.put = true, .get = true});
  check({"rails.net.model=queue", "rails.net.on_full=pause", "rails.net.buffer=4KiB"},
        {.put = true, .get = true});
  check({"rails.net.kind=udp"}, {.lossy = true});
  check({"rails.net.inline_size=64KiB", "rails.net.send_queue=2"}, {.put = true, .get = true});
  for (const char* loss : {"rails.net.loss=0", "rails.net.loss=0.05"}) {
    check({"rails.net.kind=verbs", loss}, {.put = true, .get = true});
    check({"rails.net.kind=sctp", loss}, {.lanes = 10});
    check({"rails.net.kind=ofi", loss}, {.get = true});
  }
}

TEST_CASE("conformance: shm") {
  check_clauses(contract({backends::RailKind::shm}, {.put = true, .get = true}));
}

TEST_CASE("conformance: udp, with loopback's MTU and with Ethernet's") {
  Subject subject{backends::RailKind::udp};
  check_clauses(contract(subject, {.lossy = true}));
  subject.settings.udp.mtu = 1500;
  subject.needs.buffer_payload = 30'000;
  check_clauses(contract(subject, {.lossy = true}));
}

TEST_CASE("conformance: ofi") { check_clauses(contract({backends::RailKind::ofi}, {.get = true})); }

} // namespace twinrail::test
