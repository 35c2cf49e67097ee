#include <doctest/doctest.h>

#include "core/link/credits.hpp"
#include "test_network.hpp"

namespace twinrail::test {
namespace {

void post_empty_messages(TestNetwork& net, Rank sender, Rank receiver, int count) {
  for (int i = 0; i < count; ++i) {
    net[sender].free(net[sender].send({receiver}, {}));
    net[receiver].free(net[receiver].receive({sender}, {}));
  }
}

} // namespace

TEST_CASE("a credit total that is old, repeated or impossible changes nothing") {
  CreditBalance balance(4, -2U);
  for (int i = 0; i < 4; ++i) balance.spend();
  CHECK(balance.available() == 0);
  CHECK(balance.take_total(1));
  CHECK(balance.available() == 3);
  for (const Sequence total : {1U, -1U, 3U}) CHECK_FALSE(balance.take_total(total));
  CHECK(balance.available() == 3);
}

TEST_CASE("a ring is offered after the threshold, to no more than ring_peers") {
  Setup setup{.ranks = 3};
  setup.rail().ring_threshold = 5;
  setup.rail().ring_peers = 1;
  TestNetwork net(setup);
  for (const Rank sender : {1, 2}) {
    for (int i = 0; i < 8; ++i) {
      net.transfer(sender, 0, 8);
      net.settle();
    }
  }
  CHECK(net[0].counters().rings == 1);
  CHECK(net[1].counters().ring_writes == 3);
  CHECK(net[2].counters().ring_writes == 0);
}

TEST_CASE("a lost ring offer is repeated") {
  Setup setup;
  setup.parameters.reliability = false;
  setup.rail().ring_threshold = 1;
  TestNetwork net(setup);
  net.fate = [&](const Packet& /*packet*/) { return net.log.size() == 2 ? Fate::lose : Fate::deliver; };
  for (int i = 0; i < 20; ++i) {
    net.transfer(0, 1, 8);
    net.transfer(1, 0, 8);
  }
  CHECK(net.log[1].prefix().has(flag::credit));
  CHECK(net[0].counters().ring_writes == 3);
}

TEST_CASE("without a ring credit a frame takes the queue, and order holds when the ring overtakes it") {
  Setup setup;
  setup.rail().ring_slots = 2;
  setup.rail().ring_threshold = 1;
  TestNetwork net(setup);
  net.transfer(0, 1, 8);
  net.settle();
  net.fate = [](const Packet& packet) { return packet.path == Path::queue ? Fate::delay : Fate::deliver; };
  for (Tag tag = 0; tag < 12; ++tag) {
    net[0].free(net[0].send({1, tag}, {}));
    if (tag % 3 == 2) net.run_for(2us);
  }
  for (Tag tag = 0; tag < 12; ++tag) CHECK(net.wait(1, net[1].receive({0, any_tag}, {})).envelope.tag == tag);
  CHECK(net[0].counters().ring_fallbacks > 0);
  CHECK(net[1].counters().out_of_order > 0);
}

TEST_CASE("credits ride on replies, and go alone only for one-way traffic") {
  Setup setup;
  setup.rail().ring_slots = 0;
  setup.rail().receive_credits = 8;
  TestNetwork net(setup);
  for (int i = 0; i < 50; ++i) {
    net.transfer(0, 1, 8);
    net.transfer(1, 0, 8);
  }
  CHECK(net.count(&Counters::credit_frames) + net.count(&Counters::ack_frames) == 0);
  for (int i = 0; i < 50; ++i) net.transfer(0, 1, 8);
  CHECK(net[1].counters().credit_frames == 25);
  CHECK(net.count(&Counters::credit_stalls) == 0);
}

TEST_CASE("a sender stops at its credits, and asks again when a grant is lost") {
  Setup setup;
  setup.rail().ring_slots = 0;
  setup.rail().receive_credits = 4;
  TestNetwork net(setup);
  post_empty_messages(net, 0, 1, 10);
  CHECK(net[0].counters().eager_sends == 4);
  CHECK(net[0].counters().credit_stalls == 1);
  net.fate = [&](const Packet& /*packet*/) { return net.log.size() == 5 ? Fate::lose : Fate::deliver; };
  net.settle();
  CHECK(net.log[4].prefix().has(flag::credit));
  CHECK(net[0].counters().credit_requests == 1);
  CHECK(net[0].counters().retransmits == 0);
}

TEST_CASE("the pool grows in steps up to its cap, and one peer cannot hold all of it") {
  Setup setup{.ranks = 3};
  setup.parameters.fragment_pool_initial = 2;
  setup.parameters.fragment_pool_step = 5;
  setup.parameters.fragment_pool = 10;
  TestNetwork net(setup);
  CHECK(net[0].audit().frames_allocated == 2);
  net.asleep = {1};
  post_empty_messages(net, 0, 1, 30);
  CHECK(net[0].audit().frames_in_use == 5);
  CHECK(net[0].audit().frames_allocated == 7);
  net.transfer(0, 2, 500'000);
  CHECK(net[0].audit().frames_allocated == 10);
  net.asleep = {};
  net.settle();
  CHECK(net[0].counters().pool_stalls > 0);
}

TEST_CASE("with the pool used up, a rank still receives, and its parked sends resume by themselves") {
  Setup setup{.ranks = 3};
  setup.parameters.fragment_pool = 1;
  TestNetwork net(setup);
  net.asleep = {2};
  post_empty_messages(net, 1, 2, 1);
  post_empty_messages(net, 1, 0, 1);
  net.transfer(0, 1, 200'000);
  CHECK(net[1].counters().eager_sends == 1);
  net.asleep = {};
  net.settle();
  CHECK(net[1].counters().eager_sends == 2);
  CHECK(net.now() < 1ms);
}

TEST_CASE("the ack window bounds the frames in flight") {
  Setup setup;
  setup.parameters.ack_window = 3;
  TestNetwork net(setup);
  post_empty_messages(net, 0, 1, 9);
  CHECK(net[0].counters().eager_sends == 3);
  net.settle();
  CHECK(net[0].counters().window_stalls == 2);
  // A sender about to block asks for its ack at once, so no round waits for the ack delay.
  CHECK(net.now() < setup.rail().ack_delay);
}

} // namespace twinrail::test
