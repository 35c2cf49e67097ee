#include <doctest/doctest.h>

#include "test_network.hpp"

namespace twinrail::test {

TEST_CASE("messages of every size arrive intact, in every mode") {
  for (const bool reliability : {true, false}) {
    for (const bool borrows : {true, false}) {
      Setup setup;
      setup.parameters.reliability = setup.parameters.checksum = reliability;
      setup.rails[0].borrows = borrows;
      TestNetwork net(setup);
      for (const SendMode mode :
           {SendMode::standard, SendMode::synchronous, SendMode::buffered, SendMode::ready}) {
        for (const std::size_t size : {0, 1, 12 * 1024, 12 * 1024 + 1, 76 * 1024, 76 * 1024 + 1, 300'000}) {
          CAPTURE(size);
          net.transfer(0, 1, size, mode);
          net.transfer(1, 1, size, mode);
        }
      }
      net.settle();
      CHECK(net.count(&Counters::retransmits) == 0);
    }
  }
}

TEST_CASE("which sends complete before their receive is posted") {
  const auto completes_alone = [](Rank to, std::size_t size, SendMode mode) {
    TestNetwork net;
    Data sent = pattern(size);
    const RequestId send = net[0].send({to}, from(sent), mode);
    net.run_for(1ms);
    const bool alone = net[0].collect(send).has_value();
    if (alone) sent.assign(size, std::byte{0});

    Data received(size);
    net.wait(to, net[to].receive({0}, into(received)));
    CHECK(received == pattern(size));
    if (!alone) net.wait(0, send);
    net.settle();
    return alone;
  };
  for (const Rank to : {1, 0}) {
    CAPTURE(to);
    CHECK(completes_alone(to, 0, SendMode::standard));
    CHECK(completes_alone(to, 12 * 1024UL, SendMode::standard));
    CHECK_FALSE(completes_alone(to, 12 * 1024 + 1, SendMode::standard));
    CHECK_FALSE(completes_alone(to, 0, SendMode::synchronous));
    CHECK(completes_alone(to, 200'000, SendMode::buffered));
  }
}

TEST_CASE("truncation is an error that fills the buffer and consumes the message") {
  for (const Rank to : {1, 0}) {
    for (const auto& [length, room] :
         {std::pair(100UL, 10UL), {200'000, 0}, {200'000, 5'000}, {200'000, 100'000}}) {
      TestNetwork net;
      const Data sent = pattern(length);
      Data received(room + 1);
      const RequestId send = net[0].send({to}, from(sent));
      const Status status = net.wait(to, net[to].receive({0}, {received.data(), room}));
      CHECK(status.error == Error::truncated);
      CHECK(status.length == length);
      CHECK(std::equal(received.begin(), received.end() - 1, sent.begin()));
      CHECK(received.back() == std::byte{0});
      CHECK(net.wait(0, send).error == Error::none);
      net.settle();
    }
  }
}

TEST_CASE("a probe reports a message and leaves it") {
  TestNetwork net;
  const Data sent = pattern(50'000);
  CHECK_FALSE(net[1].try_probe({any_source, any_tag}));
  const RequestId probe = net[1].probe({any_source, any_tag});
  net[0].free(net[0].send({1, 7}, from(sent)));

  const Status found = net.wait(1, probe);
  CHECK(found.envelope == Envelope{0, 7});
  CHECK(found.length == sent.size());
  CHECK(net[1].try_probe({0, 7})->length == sent.size());
  CHECK_FALSE(net[1].try_probe({0, 8}));
  CHECK_FALSE(net[1].try_probe({0, 7, 1}));

  Data received(found.length);
  net.wait(1, net[1].receive(found.envelope, into(received)));
  CHECK(received == sent);
  CHECK_FALSE(net[1].try_probe({0, 7}));
  net.settle();
}

TEST_CASE("a receive can be cancelled until it matches") {
  TestNetwork net;
  const Data sent = pattern(500'000);
  Data received(sent.size());
  const RequestId first = net[1].receive({0}, into(received));
  const RequestId second = net[1].receive({0}, into(received));
  CHECK(net[1].cancel(first));
  CHECK(net[1].collect(first)->error == Error::cancelled);

  const RequestId send = net[0].send({1}, from(sent));
  net.step();
  CHECK_FALSE(net[1].cancel(second));
  CHECK_FALSE(net[0].cancel(send));
  CHECK(net.wait(1, second).error == Error::none);
  CHECK(received == sent);
}

TEST_CASE("requests that are freed unfinished still run to their end") {
  TestNetwork net;
  const Data sent = pattern(200'000);
  Data received(sent.size());
  const RequestId send = net[0].send({1}, from(sent));
  net[0].free(send);
  net[1].free(net[1].receive({0}, into(received)));
  CHECK_THROWS_AS(net[0].collect(send), std::invalid_argument);
  net.settle();
  CHECK(received == sent);
  CHECK(net[0].collect_any() == nullptr);
  CHECK(net[1].collect_any() == nullptr);
}

TEST_CASE("lists of ranges are gathered and scattered") {
  for (const Rank to : {1, 0}) {
    for (const std::size_t unit : {10, 40'000}) {
      TestNetwork net;
      const Data sent = pattern(6 * unit);
      Data received(6 * unit);
      const std::array<Bytes, 4> pieces{
          {{&sent[5 * unit], unit}, {sent.data(), 0}, {sent.data(), 2 * unit}, {&sent[2 * unit], 3 * unit}}};
      const std::array<MutableBytes, 2> places{{{&received[5 * unit], unit}, {received.data(), 5 * unit}}};
      net[0].free(net[0].send({to}, SendBuffer(pieces)));
      CHECK(net.wait(to, net[to].receive({0}, ReceiveBuffer(places))).length == sent.size());
      CHECK(received == sent);
      CHECK(net.count(&Counters::puts) == 0);
    }
  }
}

TEST_CASE("lengths past 32 bits work, here without bytes") {
  Setup setup;
  setup.rail().fragment_size = 256U << 20U;
  TestNetwork net(setup);
  for (const std::uint64_t length : {0x7ffff001UL, 1UL << 32U, (1UL << 32U) + 1}) {
    net[0].free(net[0].send({1}, {nullptr, length}));
    const Status status = net.wait(1, net[1].receive({0}, {nullptr, length}));
    CHECK(status.length == length);
    CHECK(status.error == Error::none);
  }
  CHECK(net[0].rail_counters(0).payload_bytes == 0x7ffff001UL + (1UL << 33U) + 1);
}

TEST_CASE("a context ordered by tag does not hold one tag back for another") {
  for (const bool by_tag : {true, false}) {
    Setup setup;
    if (by_tag) setup.parameters.contexts_ordered_by_tag = {0};
    TestNetwork net(setup);
    net.fate = [&](const Packet& /*packet*/) { return net.log.size() == 1 ? Fate::delay : Fate::deliver; };
    net[0].free(net[0].send({1, 1}, {}));
    net[0].free(net[0].send({1, 2}, {}));
    net.step();
    CHECK(net[1].try_probe({0, 2}).has_value() == by_tag);
    if (by_tag) CHECK_THROWS_AS(net[1].receive({0, any_tag}, {}), std::invalid_argument);
  }
}

TEST_CASE("past unexpected_limit the receiver holds only headers") {
  for (const bool reliability : {true, false}) {
    Setup setup;
    setup.parameters.reliability = reliability;
    setup.parameters.unexpected_limit = 4000;
    setup.parameters.send_buffer_limit = 3000;
    TestNetwork net(setup);
    const Data sent = pattern(1000);
    for (int i = 0; i < 20; ++i) net[0].send({1, i}, from(sent));
    net.run_for(1ms);
    int completed = 0;
    while (net[0].collect_any() != nullptr) ++completed;
    CHECK(completed == 4 + 3);
    CHECK(net[1].counters().unexpected_peak_bytes == 4000);
    CHECK(net[0].counters().header_only_sends == 16);

    for (int tag = 19; tag >= 0; --tag) {
      Data received(1000);
      net.wait(1, net[1].receive({0, tag}, into(received)));
      CHECK(received == sent);
    }
    net.transfer(0, 1, 100'000);
    net.transfer(0, 1, 1000);
    CHECK(net[0].counters().eager_sends == 5);
    net.settle();
  }
}

TEST_CASE("misuse is refused") {
  TestNetwork net;
  CHECK_THROWS_AS(net[0].send({2}, {}), std::invalid_argument);
  CHECK_THROWS_AS(net[0].send({any_source}, {}), std::invalid_argument);
  CHECK_THROWS_AS(net[0].send({1, any_tag}, {}), std::invalid_argument);
  CHECK_THROWS_AS(net[0].receive({2}, {}), std::invalid_argument);
  CHECK_THROWS_AS(net[0].collect({}), std::invalid_argument);
  const RequestId send = net[0].send({1}, {});
  net.wait(0, send);
  CHECK_THROWS_AS(net[0].collect(send), std::invalid_argument);
}

} // namespace twinrail::test
