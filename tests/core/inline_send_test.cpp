#include <doctest/doctest.h>

#include "test_network.hpp"

namespace twinrail::test {
namespace {

/// Sends 40 messages from one buffer, which is overwritten as soon as each send is over. Returns how many
/// took `try_send`.
int send_from_one_buffer(TestNetwork& net, std::size_t size, bool tries_inline) {
  constexpr unsigned messages = 40;
  std::vector<Data> received(messages, Data(size));
  for (Data& buffer : received) net[1].free(net[1].receive({0}, into(buffer)));
  Data buffer(size);
  int inline_sends = 0;
  for (unsigned i = 0; i < messages; ++i) {
    std::ranges::copy(pattern(size, i), buffer.begin());
    if (std::uint64_t ordinal = 0; tries_inline && net[0].try_send({1}, {buffer.data(), size}, ordinal)) {
      CHECK(ordinal == i);
      ++inline_sends;
    } else {
      CHECK(net.wait(0, net[0].send({1}, from(buffer))).ordinal == i);
    }
  }
  std::ranges::fill(buffer, std::byte{0xdd});
  net.settle();
  for (unsigned i = 0; i < messages; ++i) CHECK(received[i] == pattern(size, i));
  return inline_sends;
}

Setup borrowing(bool reliability) {
  Setup setup{.parameters = {.reliability = reliability, .checksum = reliability}};
  setup.rails[0].borrows = true;
  setup.rail().receive_credits = 8;
  return setup;
}

} // namespace

TEST_CASE("a buffer may be reused once its send is over, though the rail reads late") {
  for (const bool reliability : {true, false}) {
    for (const std::size_t size : {8, 128, 129, 12 * 1024, 100'000}) {
      INFO("reliability ", reliability, ", size ", size);
      TestNetwork net(borrowing(reliability));
      const int inline_sends = send_from_one_buffer(net, size, true);
      const bool is_copied = size <= (reliability ? 12 * 1024 : 128);
      // Those that find no credit take a request.
      CHECK((is_copied ? inline_sends >= 8 && inline_sends < 40 : inline_sends == 0));
    }
  }
}

TEST_CASE(
    "a frame that is sent straight from the caller's buffer is still kept, if it is lost or turned away") {
  for (const bool reliability : {true, false}) {
    for (const std::size_t size : {0, 8, 12 * 1024}) {
      INFO("reliability ", reliability, ", size ", size);
      Setup setup{.parameters = {.reliability = reliability, .checksum = reliability}};
      setup.rails[0].route.sends_inline = true;
      setup.rails[0].capacity = 3;
      TestNetwork net(setup);
      net.fate = [&](const Packet& /*packet*/) {
        return reliability && net.log.size() % 7 == 3 ? Fate::lose : Fate::deliver;
      };
      CHECK(send_from_one_buffer(net, size, true) >= 4);
      CHECK(net.count(&Counters::rail_full) > 0);
      CHECK((net.count(&Counters::retransmits) > 0) == reliability);
    }
  }
}

TEST_CASE("try_send puts the same frames on the wire as send, under loss too") {
  const auto frames_of = [](bool tries_inline) {
    TestNetwork net(borrowing(true));
    net.fate = [&](const Packet& /*packet*/) { return net.log.size() % 7 == 3 ? Fate::lose : Fate::deliver; };
    send_from_one_buffer(net, 100, tries_inline);
    CHECK(net.count(&Counters::retransmits) > 0);
    std::vector<std::pair<Data, Data>> frames;
    for (const Packet& packet : net.log) frames.emplace_back(packet.header, packet.payload);
    return frames;
  };
  CHECK(frames_of(true) == frames_of(false));
}

// A replay makes every send with `send`, and must ask the rails for just what the recording did.
TEST_CASE("try_send and send ask the same of a rail that has turned an ack frame away") {
  const auto tries_of = [](bool tries_inline) {
    TestNetwork net;
    int tries = 0;
    net.turns_ack_away = [&](Rank sender) { return sender == 0 && ++tries > 0; };
    // Unanswered, it makes rank 0 probe.
    net.asleep = {1};
    const Data sent = pattern(8);
    net[0].free(net[0].send({1}, from(sent)));
    net.run_for(std::chrono::milliseconds(10));
    REQUIRE(tries > 0);
    std::uint64_t ordinal = 0;
    if (tries_inline) {
      REQUIRE(net[0].try_send({1}, {sent.data(), sent.size()}, ordinal));
    } else {
      net[0].free(net[0].send({1}, from(sent)));
    }
    return tries;
  };
  CHECK(tries_of(true) == tries_of(false));
}

TEST_CASE("try_send leaves messages to the rank itself and to a dead peer to send") {
  TestNetwork net;
  std::uint64_t ordinal = 0;
  CHECK_FALSE(net[0].try_send({0}, {}, ordinal));
  CHECK_THROWS_AS(net[0].try_send({2}, {}, ordinal), std::invalid_argument);
  net.report_failure(0, 0, 1);
  net.step();
  CHECK_FALSE(net[0].try_send({1}, {}, ordinal));
}

} // namespace twinrail::test
