#include <doctest/doctest.h>

#include "test_network.hpp"

namespace twinrail::test {
namespace {

struct FrameKind {
  FrameType type;
  std::uint8_t ack_flag = 0;

  bool matches(const Packet& packet) const {
    return packet.prefix().type == type && (ack_flag == 0 || packet.prefix().has(ack_flag));
  }
};

constexpr std::array<FrameKind, 6> every_kind{{{FrameType::eager},
                                               {FrameType::rendezvous},
                                               {FrameType::clear_to_send},
                                               {FrameType::fragment},
                                               {FrameType::ack, flag::ack},
                                               {FrameType::ack, flag::credit}}};

/// Applies `fate` to the nth frame of a kind, counting from 1, and returns how many there have been.
std::shared_ptr<int> strike(TestNetwork& net, FrameKind kind, int nth, Fate fate) {
  auto seen = std::make_shared<int>(0);
  net.fate = [=](const Packet& packet) {
    return kind.matches(packet) && ++*seen == nth ? fate : Fate::deliver;
  };
  return seen;
}

/// Small limits, and numbers that wrap at once, so that a few messages reach every mechanism.
Setup tight(std::optional<Transfer> transfer = std::nullopt) {
  Setup setup;
  setup.parameters.first_sequence = -3U;
  setup.rail() = {.eager_limit = 64,
                  .min_fragment_size = 1,
                  .fragment_size = 100,
                  .single_copy = transfer.has_value(),
                  .transfer = transfer.value_or(Transfer::put),
                  .ring_slots = 2,
                  .ring_threshold = 2,
                  .receive_credits = 4,
                  .credit_batch = 2};
  return setup;
}

/// Posts six eager and three rendezvous messages at once, and checks that each arrives once, in order.
void exchange(TestNetwork& net) {
  std::vector<Data> sent;
  std::vector<Data> received;
  for (const std::size_t size : {8, 364, 0, 64, 65, 8, 8, 500, 8}) {
    sent.push_back(pattern(size, static_cast<unsigned>(sent.size())));
    received.emplace_back(size);
  }
  for (Data& buffer : received) net[1].free(net[1].receive({0, any_tag}, into(buffer)));
  for (const Data& message : sent) net[0].free(net[0].send({1}, from(message)));
  net.settle();
  CHECK(received == sent);
}

void check_counters(const TestNetwork& net, FrameKind kind, Fate fate) {
  const bool is_numbered = kind.type != FrameType::ack;
  const bool is_corrupt = fate == Fate::corrupt_header || fate == Fate::corrupt_payload;
  CHECK(net.count(&Counters::checksum_errors) == (is_corrupt ? 1 : 0));
  CHECK(net.count(&Counters::invalid_frames) == 0);
  if (fate == Fate::repeat) CHECK(net.count(&Counters::duplicates) == (is_numbered ? 1 : 0));
  if (fate == Fate::delay) {
    CHECK(net.count(&Counters::retransmits) <= 1);
  } else {
    CHECK(net.count(&Counters::retransmits) == (is_numbered && fate != Fate::repeat ? 1 : 0));
  }
}

void strike_each_frame_in_turn(const Setup& setup, FrameKind kind, Fate fate) {
  for (int nth = 1;; ++nth) {
    INFO("type ", static_cast<int>(kind.type), ", flag ", +kind.ack_flag, ", fate ", static_cast<int>(fate),
         ", nth ", nth);
    TestNetwork net(setup);
    const auto seen = strike(net, kind, nth, fate);
    exchange(net);
    if (*seen < nth) {
      CHECK(nth > 2);
      return;
    }
    check_counters(net, kind, fate);
  }
}

} // namespace

TEST_CASE("each frame of each kind can be lost, repeated, overtaken or corrupted") {
  for (const auto transfer :
       {std::optional<Transfer>(), {Transfer::put}, {Transfer::get}, {Transfer::alternate}}) {
    for (const bool borrows : {false, true}) {
      Setup setup = tight(transfer);
      setup.rails[0].borrows = borrows;
      for (const FrameKind kind : every_kind) {
        for (const Fate fate : {Fate::lose, Fate::discard, Fate::repeat, Fate::delay, Fate::corrupt_header,
                                Fate::corrupt_payload}) {
          strike_each_frame_in_turn(setup, kind, fate);
        }
      }
    }
  }
}

TEST_CASE("messages survive when a third of all frames meet some fault") {
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    Setup setup = tight(static_cast<Transfer>(seed % 3));
    setup.rails[0].borrows = seed % 2 == 0;
    setup.rails[0].capacity = 1 + seed % 7;
    setup.parameters.ack_window = 1 + seed % 11;
    setup.parameters.fragment_pool = 1 + seed % 13;
    setup.parameters.on_ack_timeout = seed % 5 == 0 ? TimeoutAction::resend : TimeoutAction::ask;
    if (seed % 4 == 0) setup.rails.push_back(setup.rails[0]);
    TestNetwork net(setup);
    net.fate = [&](const Packet& /*packet*/) {
      const std::uint64_t dice = mix(seed << 32U | net.log.size()) % 15;
      return dice < 5 ? static_cast<Fate>(1 + dice) : Fate::deliver;
    };
    exchange(net);
    exchange(net);
    CHECK(net.count(&Counters::peers_failed) == 0);
  }
}

TEST_CASE("a bit that flips in a put or a get fails its checksum, and the fragment is sent again") {
  for (const Transfer transfer : {Transfer::put, Transfer::get}) {
    for (const bool borrows : {false, true}) {
      for (int nth = 1; nth <= 4; ++nth) {
        Setup setup = tight(transfer);
        setup.rails[0].borrows = borrows;
        TestNetwork net(setup);
        int copies = 0;
        net.corrupts_direct_copy = [&] { return ++copies == nth; };
        net.transfer(0, 1, 64 + 4 * 100);
        net.settle();
        CHECK(net.count(&Counters::checksum_errors) == 1);
        CHECK(net.count(&Counters::retransmits) == 1);
      }
    }
  }
}

TEST_CASE(
    "a get that is under way when its rail is cut is given up, and the bytes come over the other rail") {
  Setup setup = tight(Transfer::get);
  setup.rails[0].borrows = true;
  setup.rails.push_back(setup.rails[0]);
  setup.rails[0].exclusivity = 1;
  TestNetwork net(setup);
  bool is_cut = false;
  net.gets_hang = [&](RailIndex rail) { return rail == 0 && (is_cut = true); };
  net.fate = [&](const Packet& packet) { return packet.rail == 0 && is_cut ? Fate::lose : Fate::deliver; };
  net.transfer(0, 1, 64 + 2 * 100);
  net.settle();
  CHECK(net[1].counters().watchdog_timeouts > 0);
  CHECK(net[1].counters().failovers == 1);
  CHECK(net[0].rail_counters(1).payload_bytes >= 2 * 100);
}

TEST_CASE("a gap is repaired before the timer runs out, and only the missing fragment is resent") {
  TestNetwork net(tight());
  strike(net, {FrameType::fragment}, 2, Fate::lose);
  net.transfer(0, 1, 64 + 3 * 100);
  net.settle();
  CHECK(net.count(&Counters::retransmits) == 1);
  CHECK(net.count(&Counters::ack_timeouts) == 0);
  CHECK(net[0].rail_counters(0).payload_bytes == 64 + 4 * 100);
}

TEST_CASE("holes in several groups of 64 are reported at once") {
  Setup setup;
  setup.parameters.first_sequence = -70U;
  setup.rail().receive_credits = 300;
  TestNetwork net(setup);
  net.fate = [&](const Packet& /*packet*/) {
    return net.log.size() <= 200 && net.log.size() % 50 == 1 ? Fate::lose : Fate::deliver;
  };
  for (int i = 0; i < 200; ++i) {
    net[0].free(net[0].send({1}, {}));
    net[1].free(net[1].receive({0}, {}));
  }
  net.step();
  net.step();
  CHECK(net.count(&Counters::retransmits) == 4);
  net.settle();
  CHECK(net.count(&Counters::retransmits) == 4);
}

TEST_CASE("a duplicate is acked again") {
  Setup setup;
  setup.parameters.on_ack_timeout = TimeoutAction::resend;
  TestNetwork net(setup);
  // No questions get through, so only the duplicate itself can draw a second ack.
  int acks = 0;
  net.fate = [&](const Packet& packet) {
    const bool is_lost = packet.prefix().has(flag::ask) || (packet.from == 1 && ++acks == 1);
    return is_lost ? Fate::lose : Fate::deliver;
  };
  net.transfer(0, 1, 8);
  net.settle();
  CHECK(net.count(&Counters::duplicates) == 1);
  CHECK(acks == 2);
}

TEST_CASE("a fixed ack timeout doubles while there is no answer") {
  Setup setup;
  setup.rail().ack_timeout = 100us;
  TestNetwork net(setup);
  std::vector<Time> asked_at;
  net.fate = [&](const Packet& packet) {
    if (packet.prefix().has(flag::ask)) asked_at.push_back(net.now());
    return Fate::lose;
  };
  net[0].free(net[0].send({1}, {}));
  net.run_for(2ms);
  CHECK(asked_at == std::vector<Time>{100us, 300us, 700us, 1500us});
}

TEST_CASE("an automatic ack timeout learns a round trip far longer than the route promised") {
  TestNetwork net;
  net.delay = 500us;
  net.fate = [](const Packet& packet) { return packet.from == 1 ? Fate::delay : Fate::deliver; };
  const auto timeouts_of_one_message = [&] {
    const std::uint64_t before = net.count(&Counters::ack_timeouts);
    net.transfer(0, 1, 8);
    net.settle();
    return net.count(&Counters::ack_timeouts) - before;
  };
  CHECK(timeouts_of_one_message() >= 2);
  for (int i = 0; i < 5; ++i) timeouts_of_one_message();
  CHECK(timeouts_of_one_message() == 0);
}

TEST_CASE("neither a computing peer nor heavy loss stretches an automatic ack timeout") {
  TestNetwork net;
  SUBCASE("computing") {
    for (int i = 0; i < 25; ++i) {
      net.asleep = {1};
      net[0].free(net[0].send({1}, {}));
      net[1].free(net[1].receive({0}, {}));
      net.run_for(1s);
      net.asleep = {};
      net.settle();
    }
  }
  SUBCASE("loss") {
    net.fate = [&](const Packet& /*packet*/) {
      return mix(net.log.size()) % 10 < 3 ? Fate::lose : Fate::deliver;
    };
    for (int i = 0; i < 2000; ++i) net.transfer(i % 2, 1 - i % 2, 8);
    net.settle();
  }
  net.fate = [](const Packet& /*packet*/) { return Fate::lose; };
  const std::uint64_t before = net[0].counters().ack_timeouts;
  net[0].free(net[0].send({1}, {}));
  net.run_for(500us);
  CHECK(net[0].counters().ack_timeouts > before);
}

TEST_CASE("the watchdog notices a rail that takes nothing") {
  Setup setup;
  setup.rail().watchdog_timeout = 100us;
  setup.rails[0].capacity = 0;
  TestNetwork net(setup);
  net[0].free(net[0].send({1}, {}));
  net.asleep = {1};
  net.run_for(800us);
  CHECK(net.count(&Counters::watchdog_timeouts) == 3);
  CHECK(net.count(&Counters::ack_timeouts) == 0);
}

TEST_CASE("a peer that computes for minutes is neither sent to again nor given up") {
  TestNetwork net({.rails = {{}, {}}});
  const Data sent = pattern(100'000);
  Data received(sent.size());
  net.asleep = {1};
  const RequestId send = net[0].send({1}, from(sent));
  const RequestId reply = net[0].receive({1}, {});
  net.run_for(5min);
  net.asleep = {};
  net.run_for(5min);
  net.wait(1, net[1].receive({0}, into(received)));
  net[1].free(net[1].send({0}, {}));
  CHECK(net.wait(0, send).error == Error::none);
  CHECK(net.wait(0, reply).error == Error::none);
  CHECK(net.count(&Counters::ack_timeouts) > 10);
  CHECK(net.count(&Counters::retransmits) + net.count(&Counters::failovers) == 0);
}

TEST_CASE("a silent peer fails what depends on it after peer_timeout, and nothing else") {
  TestNetwork net({.ranks = 3});
  net.fate = [](const Packet& packet) {
    return packet.from == 1 || packet.to == 1 ? Fate::lose : Fate::deliver;
  };
  const Data sent = pattern(100'000);
  const RequestId send = net[0].send({1}, from(sent));
  const RequestId receive = net[2].receive({1}, {});
  CHECK(net.wait(0, send).error == Error::peer_failed);
  CHECK(net.now() == 30s);
  CHECK(net.wait(2, receive).error == Error::peer_failed);
  CHECK(net[0].collect(net[0].send({1}, {}))->error == Error::peer_failed);
  CHECK(net[0].collect(net[0].receive({1}, {}))->error == Error::peer_failed);
  net.transfer(0, 2, 100'000);
  net.settle();
}

TEST_CASE("a rail that is cut at any frame is given up, and is used again when it comes back") {
  for (const auto transfer : {std::optional<Transfer>(), {Transfer::alternate}}) {
    for (std::size_t cut_at = 0; cut_at < 20; ++cut_at) {
      CAPTURE(cut_at);
      Setup setup = tight(transfer);
      setup.rails[0].borrows = true;
      setup.rails.push_back(setup.rails[0]);
      setup.rails[0].exclusivity = 1;
      TestNetwork net(setup);
      net.fate = [&](const Packet& packet) {
        return packet.rail == 0 && net.log.size() > cut_at ? Fate::lose : Fate::deliver;
      };
      exchange(net);
      CHECK(net.count(&Counters::failovers) >= 1);
      CHECK(net.now() < 50ms);

      net.fate = [](const Packet& /*packet*/) { return Fate::deliver; };
      net.run_for(1s);
      CHECK(net.count(&Counters::rails_restored) == net.count(&Counters::failovers));
      const std::uint64_t standby_bytes = net[0].rail_counters(1).payload_bytes;
      exchange(net);
      CHECK(net[0].rail_counters(1).payload_bytes == standby_bytes);
    }
  }
}

TEST_CASE(
    "a failure that a rail reports counts at once, and the peer is given up only if all rails stay down") {
  TestNetwork net({.rails = {{}, {}}});
  net.transfer(0, 1, 8);
  const RequestId receive = net[0].receive({1}, {});
  net.fate = [](const Packet& /*packet*/) { return Fate::lose; };
  net.report_failure(0, 0, 1);
  net.step();
  CHECK(net.count(&Counters::failovers) == 1);
  net.report_failure(0, 1, 1);
  net.run_for(1s);
  CHECK(net[0].counters().outages == 1);
  CHECK_FALSE(net[0].collect(receive));

  SUBCASE("one comes back") {
    net.fate = [](const Packet& /*packet*/) { return Fate::deliver; };
    net.mend(0, 1);
    net[1].free(net[1].send({0}, {}));
    CHECK(net.wait(0, receive).error == Error::none);
  }
  SUBCASE("none does") {
    CHECK(net.wait(0, receive).error == Error::peer_failed);
    CHECK(net.now() >= 30s);
  }
  SUBCASE("each reports that the peer has ended") {
    net.report_death(0, 0, 1);
    net.step();
    CHECK_FALSE(net[0].collect(receive));
    net.report_death(0, 1, 1);
    net.step();
    CHECK(net[0].collect(receive).value().error == Error::peer_failed);
  }
}

TEST_CASE("each direction finds the rail that works for it") {
  TestNetwork net({.rails = {{}, {}}});
  net.fate = [](const Packet& packet) { return packet.rail == packet.from ? Fate::lose : Fate::deliver; };
  for (const std::size_t size : {8, 200'000}) {
    net.transfer(0, 1, size);
    net.transfer(1, 0, size);
  }
  CHECK(net.now() < 50ms);
  CHECK(net.count(&Counters::peers_failed) == 0);
}

} // namespace twinrail::test
