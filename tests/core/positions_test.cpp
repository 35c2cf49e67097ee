// Writing off what never came, and the congestion window.

#include <doctest/doctest.h>

#include "core/position_set.hpp"
#include "test_network.hpp"

namespace twinrail::test {
namespace {

Setup lossy_route() {
  Setup setup;
  setup.rails[0].route = {
      .latency = 1us, .bandwidth = 1e9, .can_put = true, .is_lossy = true, .packet_size = 1024};
  setup.rail().first_fragment_size = 0;
  return setup;
}

/// The first frame of that type meets the fate.
void strike_first(TestNetwork& net, FrameType type, Fate fate) {
  net.fate = [=, is_struck = false](const Packet& packet) mutable {
    return packet.prefix().type == type && !std::exchange(is_struck, true) ? fate : Fate::deliver;
  };
}

} // namespace

TEST_CASE("positions close in any order, across the wrap") {
  PositionSet positions(-2U);
  positions.close(1);
  positions.close(-1U);
  CHECK(positions.first_open() == -2U);
  CHECK(positions.closed_total() == 0);
  CHECK(std::array{positions.contains(-3U), positions.contains(-2U), positions.contains(1)} ==
        std::array{true, false, true});
  CHECK(positions.close_before(1) == 2);
  CHECK(positions.first_open() == 2);
  CHECK(positions.close_before(0) == 0);
}

TEST_CASE("a later frame writes a hole off, except among lanes, where only a probe does") {
  for (const Lane lanes : {0, 2}) {
    Setup setup;
    setup.rails[0].route.lanes = lanes;
    TestNetwork net(setup);
    strike_first(net, FrameType::eager, Fate::lose);
    for (int i = 0; i < 2; ++i) {
      net[0].free(net[0].send({1}, {}));
      net[1].free(net[1].receive({0}, {}));
    }
    net.settle();
    CHECK(net[1].counters().written_off == 1);
    CHECK(net[0].counters().retransmits == 1);
    CHECK(net[0].counters().probes == (lanes > 0 ? 1 : 0));
  }
}

TEST_CASE("the last credit and the last ring slot come back, though their frames vanish again and again") {
  Setup setup;
  setup.rail() = {.ring_slots = 1, .ring_threshold = 1, .receive_credits = 1};
  TestNetwork net(setup);
  int frames = 0;
  net.fate = [&](const Packet& packet) {
    return packet.path && ++frames % 3 != 0 ? Fate::lose : Fate::deliver;
  };
  for (int i = 0; i < 20; ++i) net.transfer(0, 1, 8);
  net.settle();
  CHECK(net[0].counters().ring_writes > 0);
  CHECK(net[1].counters().written_off == 40);
  CHECK(net[0].counters().retransmits == 40);
}

TEST_CASE("a lost fragment is sent again in pieces, and a late copy of the whole is discarded") {
  for (const Fate fate : {Fate::lose, Fate::delay}) {
    TestNetwork net(lossy_route());
    net.delay = {};
    strike_first(net, FrameType::fragment, fate);
    net.transfer(0, 1, 2 * 65'536);
    net.settle();
    CHECK(net[0].counters().recuts == 1);
    CHECK(net[0].counters().retransmits == 1);
    CHECK(net[1].counters().late_frames == (fate == Fate::delay ? 1 : 0));
  }
}

TEST_CASE("aimd halves what was in flight, gains a page in each round trip, and ends where the credits do") {
  const auto aimd = make_congestion_control("aimd");
  const RailParameters parameters{.fragment_size = 16'384, .receive_credits = 4};
  const Route route;
  const LinkFacts link{.parameters = parameters, .route = route, .bytes_in_flight = 80'000};
  CongestionState state;
  aimd->on_loss(state, link);
  CHECK(state.window == 40'000);
  CHECK(aimd->fragment_limit(state, link) + fragment_header_size == 8192);
  aimd->on_acked(state, link, 40'000);
  CHECK(state.window == 44'096);
  for (int loss = 0; loss < 9; ++loss) aimd->on_loss(state, link);
  CHECK(state.window == 4096);
  int round_trips = 0;
  for (; state.is_limited(); ++round_trips)
    aimd->on_acked(state, link, static_cast<std::uint64_t>(state.window));
  CHECK(round_trips == 15);
}

TEST_CASE("acks that wait to be piggybacked leave when they are flushed") {
  Setup setup;
  setup.rail().ack_delay = 1s;
  TestNetwork net(setup);
  net.transfer(0, 1, 8);
  REQUIRE(net[1].may_owe_acks());
  net[1].flush_acks();
  net.asleep = {1};
  net.step();
  CHECK(net[0].settled());
}

} // namespace twinrail::test
