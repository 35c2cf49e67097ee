#include <doctest/doctest.h>

#include "test_network.hpp"

namespace twinrail::test {
namespace {

Setup fast_and_slow() {
  Setup setup{.rails = {{.route = {2us, 4e9}}, {.route = {1us, 1e9}}}};
  for (RailSetup& rail : setup.rails) {
    rail.parameters = {
        .eager_limit = 100, .first_fragment_size = 0, .min_fragment_size = 200, .fragment_size = 1000};
  }
  return setup;
}

using Split = std::pair<std::uint64_t, std::uint64_t>;

Split split_of(const Setup& setup, std::size_t size) {
  TestNetwork net(setup);
  net.transfer(0, 1, size);
  return {net[0].rail_counters(0).payload_bytes, net[0].rail_counters(1).payload_bytes};
}

} // namespace

TEST_CASE("fragments are striped by weight, or in turn") {
  Setup setup = fast_and_slow();
  // The slow rail's acks return 2 us sooner, in which the fast one would carry 8,000 bytes.
  CHECK(split_of(setup, 100'000).second == doctest::Approx(108'000.0 / 5).epsilon(0.1));
  setup.scheduler = "round_robin";
  CHECK(split_of(setup, 100'000) == Split(50'000, 50'000));
}

TEST_CASE("first frames take the rail on which they arrive soonest, and equals take turns") {
  Setup setup = fast_and_slow();
  CHECK(split_of(setup, 100) == Split(0, 100));
  for (RailSetup& rail : setup.rails) rail.parameters.eager_limit = 2000;
  CHECK(split_of(setup, 2000) == Split(2000, 0));
  setup.rails[0].route = setup.rails[1].route;
  TestNetwork net(setup);
  for (int i = 0; i < 4; ++i) net.transfer(0, 1, 100);
  CHECK(net[0].rail_counters(0).payload_bytes == 200);
}

TEST_CASE("a short message is cut by weight, but not below the least fragment") {
  Setup setup = fast_and_slow();
  setup.rails[0].route.latency = 1us;
  const Split split = split_of(setup, 1200);
  CHECK(split.first + split.second == 1200);
  // With its header of 56 bytes, each part takes the same time.
  CHECK(split.first + 56 == doctest::Approx(4 * (split.second + 56)).epsilon(0.01));
  CHECK(split_of(setup, 390) == Split(390, 0));
  // It is over before an ack could return on the rail that is further away.
  CHECK(split_of(fast_and_slow(), 1200) == Split(0, 1200));
}

TEST_CASE("a higher exclusivity shuts the other rails out") {
  Setup setup = fast_and_slow();
  setup.rails[0].exclusivity = 1;
  CHECK(split_of(setup, 100) == Split(100, 0));
  CHECK(split_of(setup, 100'000) == Split(100'000, 0));
}

TEST_CASE("the first fragment and the later ones have their own sizes") {
  Setup setup;
  setup.rail() = {.eager_limit = 100, .first_fragment_size = 30, .fragment_size = 200, .single_copy = false};
  TestNetwork net(setup);
  net.transfer(0, 1, 500);
  std::vector<std::size_t> sizes;
  for (const Packet& packet : net.log) {
    if (packet.from == 0 && packet.path) sizes.push_back(packet.payload.size());
  }
  CHECK(sizes == std::vector<std::size_t>{30, 200, 200, 70});
}

TEST_CASE("no more than pipeline_depth fragments of a message await local completion") {
  Setup setup;
  setup.rails[0].borrows = true;
  setup.rail().pipeline_depth = 3;
  TestNetwork net(setup);
  net[0].free(net[0].send({1}, {nullptr, 1'000'000}));
  net[1].free(net[1].receive({0}, {nullptr, 1'000'000}));
  for (const std::uint64_t expected : {0, 3, 6, 9}) {
    net.step();
    CHECK(net[0].counters().fragments == expected);
  }
}

TEST_CASE("bytes move by put, by get or in the frame, as asked and as the rail allows") {
  const auto puts_and_gets = [](Transfer transfer, bool can_put, bool can_get, bool single_copy = true) {
    Setup setup;
    setup.rails[0].route.can_put = can_put;
    setup.rails[0].route.can_get = can_get;
    setup.rail() = {.eager_limit = 0, .fragment_size = 100, .single_copy = single_copy, .transfer = transfer};
    setup.parameters.reliability = false;
    TestNetwork net(setup);
    net.transfer(0, 1, 1000);
    net.settle();
    return Split(net.count(&Counters::puts), net.count(&Counters::gets));
  };
  CHECK(puts_and_gets(Transfer::put, true, true) == Split(10, 0));
  CHECK(puts_and_gets(Transfer::get, true, true) == Split(0, 10));
  CHECK(puts_and_gets(Transfer::alternate, true, true) == Split(5, 5));
  CHECK(puts_and_gets(Transfer::put, false, true) == Split(0, 10));
  CHECK(puts_and_gets(Transfer::get, true, false) == Split(10, 0));
  CHECK(puts_and_gets(Transfer::put, false, false) == Split(0, 0));
  CHECK(puts_and_gets(Transfer::alternate, true, true, false) == Split(0, 0));
}

TEST_CASE("a refused get or put falls back to copying, once and for all") {
  for (const Transfer transfer : {Transfer::put, Transfer::get}) {
    for (const bool reliability : {true, false}) {
      Setup setup;
      setup.parameters.reliability = reliability;
      setup.rails[0].refuses_single_copy = true;
      setup.rail().transfer = transfer;
      TestNetwork net(setup);
      net.transfer(0, 1, 1'000'000);
      const std::uint64_t resent = net.count(&Counters::retransmits);
      net.transfer(0, 1, 1'000'000);
      net.settle();
      CHECK(net.count(&Counters::single_copy_refusals) == 1);
      CHECK(net.count(&Counters::retransmits) == resent);
    }
  }
}

TEST_CASE("a frame that a full rail turns away goes when there is room") {
  Setup setup;
  setup.parameters.reliability = false;
  setup.rails[0].capacity = 1;
  TestNetwork net(setup);
  net.transfer(0, 1, 1'000'000);
  CHECK(net[0].counters().rail_full > 5);
  CHECK(net[0].counters().retransmits == 0);
}

} // namespace twinrail::test
