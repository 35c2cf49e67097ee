// What a search sees of an endpoint, and how an endpoint treats a user's policies.

#include <doctest/doctest.h>

#include <set>

#include "core/policies/own_policies.hpp"
#include "test_network.hpp"

namespace twinrail::test {
namespace {

using policies::Flow;

Fingerprint::Value fingerprint_of(TestNetwork& net) {
  Fingerprint fingerprint(net.now());
  fingerprint.add(net[0], net[1]);
  return fingerprint.value();
}

/// After each step of a transfer that loses its nth frame. The receives are posted late.
std::vector<Fingerprint::Value> fingerprints_of_run(Setup setup, int lost_frame) {
  setup.rail().eager_limit = setup.rail().fragment_size = 100;
  setup.rail().single_copy = false;
  TestNetwork net(std::move(setup));
  net.fate = [&, seen = 0](const Packet& /*packet*/) mutable {
    return ++seen == lost_frame ? Fate::lose : Fate::deliver;
  };
  const Data small = pattern(50);
  const Data large = pattern(450);
  // The sender keeps the address that its peer names, and only the search's own rails hide that.
  static std::array room{Data(50), Data(450)};
  for (Data& each : room) std::ranges::fill(each, Data::value_type());
  net[0].send({1}, from(small));
  net[0].send({1}, from(large));

  std::vector<Fingerprint::Value> fingerprints;
  for (int step = 0; step < 40; ++step) {
    if (step == 3 || step == 4) net[1].receive({0}, into(room[static_cast<std::size_t>(step - 3)]));
    net.step(1s);
    fingerprints.push_back(fingerprint_of(net));
  }
  CHECK(room[1] == large);
  return fingerprints;
}

class FixedTimer final : public policies::RetransmitTimer {
public:
  explicit FixedTimer(Seconds wait) : wait_(wait) {}
  Seconds timeout(policies::Link& /*link*/) const override { return wait_; }

private:
  Seconds wait_;
};

class PromptAcks final : public policies::AckPolicy {
  Seconds ack_delay(policies::Link& /*link*/, std::uint32_t /*unacked*/, bool /*is_urgent*/) const override {
    return {};
  }
};

/// A kilobyte each millisecond, until its timer lifts the limit.
class SlowStart final : public policies::CongestionControl {
  void on_start(policies::Link& /*link*/, Flow& flow) const override { flow = {.rate = 1e6, .timer = 5ms}; }
  void on_timer(policies::Link& /*link*/, Flow& flow) const override { flow.rate = Flow::unlimited; }
};

template <class Interface, class Policy> Setup with_policy(auto... arguments) {
  Setup setup;
  setup.install_policies = [=](Policies& all) {
    install(all, OwnPolicy<Interface>{"policy", std::make_unique<Policy>(arguments...),
                                      std::make_unique<Policy>(arguments...)});
  };
  return setup;
}

} // namespace

TEST_CASE("fingerprint: equal histories agree at every step, and a loss or a step sets them apart") {
  for (const Setup& setup : {Setup(), with_policy<policies::CongestionControl, SlowStart>()}) {
    const auto lossless = fingerprints_of_run(setup, 0);
    CHECK(fingerprints_of_run(setup, 0) == lossless);
    CHECK(fingerprints_of_run(setup, 1)[1] != lossless[1]);
    CHECK(fingerprints_of_run(setup, 5) != lossless);
    CHECK(std::set(lossless.begin(), lossless.begin() + 6).size() == 6);
  }
}

TEST_CASE("own policies: a timer decides when a loss is noticed, and its link shows the wait") {
  TestNetwork net(with_policy<policies::RetransmitTimer, FixedTimer>(Seconds(7ms)));
  net.fate = [&](const Packet& /*packet*/) { return net.now() < 1ms ? Fate::lose : Fate::deliver; };
  const Data data = pattern(8);
  net[0].send({1}, from(data));
  net.run_for(2ms);
  REQUIRE(net[0].status_of_links(1).size() == 1);
  CHECK(net[0].status_of_links(1)[0].bytes_in_flight == 8);
  CHECK(to_seconds(net[0].status_of_links(1)[0].until_timeout) ==
        doctest::Approx(5e-3).epsilon(0.01).scale(0));
  CHECK(net.count(&Counters::retransmits) == 0);
  net.run_for(6ms);
  CHECK(net.count(&Counters::retransmits) == 1);
}

TEST_CASE("own policies: nonsense is named, and the default takes over") {
  TestNetwork net(with_policy<policies::RetransmitTimer, FixedTimer>(Seconds(-1)));
  net.transfer(0, 1, 100'000);
  net.settle();
  CHECK(net[0].policy_failure() == "policy gave a wait of -1 s in timeout");
}

TEST_CASE("own policies: an ack rule spends a frame for each message") {
  TestNetwork net(with_policy<policies::AckPolicy, PromptAcks>());
  for (int message = 0; message < 5; ++message) net.transfer(0, 1, 8);
  net.settle();
  CHECK(net.count(&Counters::ack_frames) == 5);
}

TEST_CASE("own policies: a control paces frames until its timer lifts the limit") {
  TestNetwork net(with_policy<policies::CongestionControl, SlowStart>());
  for (int message = 0; message < 4; ++message) net.transfer(0, 1, 956);
  CHECK(to_seconds(net.now()) == doctest::Approx(3e-3).epsilon(0.02).scale(0));
  for (int message = 0; message < 50; ++message) net.transfer(0, 1, 956);
  CHECK(net.now() < 6ms);
}

} // namespace twinrail::test
