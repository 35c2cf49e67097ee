#include <doctest/doctest.h>

#include "test_network.hpp"

namespace twinrail::test {
namespace {

struct Exchange {
  std::vector<std::tuple<Rank, Rank, RailIndex, Data>> frames;
  std::size_t state_at_end = 0;
};

/// Rank 0 trades messages of each kind with each other rank in turn, over two rails that lose frames.
Exchange trade_in_turns(std::uint32_t least_active_peers, bool loses) {
  constexpr Rank ranks = 6;
  TestNetwork net({.ranks = ranks, .rails = {{}, {}}, .least_active_peers = least_active_peers});
  net.fate = [&](const Packet& /*packet*/) {
    return loses && net.log.size() % 11 == 3 ? Fate::lose : Fate::deliver;
  };
  for (const std::size_t size : {8, 100'000, 0, 5000, 300'000}) {
    for (Rank peer = 1; peer < ranks; ++peer) {
      net.transfer(0, peer, size);
      net.transfer(peer, 0, size);
      // Until a round time, since how long `settle` takes depends on alarms that go off needlessly.
      net.run_for(10ms - net.now() % 10ms);
    }
  }
  net.settle();
  Exchange exchange{.state_at_end = net[0].check_invariants().items_examined};
  for (const Packet& packet : net.log) {
    // A body may hold the address of a buffer.
    exchange.frames.emplace_back(packet.from, packet.to, packet.rail,
                                 Data(packet.header.begin() + 4, packet.header.begin() + sizeof(Prefix)));
  }
  return exchange;
}

} // namespace

TEST_CASE("a peer that was kept as a record goes on as if it had not been") {
  for (const bool loses : {false, true}) {
    INFO("loses ", loses);
    const Exchange with_records = trade_in_turns(1, loses);
    const Exchange without = trade_in_turns(100, loses);
    CHECK(with_records.state_at_end < without.state_at_end);
    CHECK(with_records.frames == without.frames);
  }
}

TEST_CASE("a peer stays an object while a message of its waits for a receive") {
  TestNetwork net({.ranks = 4, .least_active_peers = 1});
  const Data sent = pattern(100'000);
  const RequestId send = net[1].send({0, 7}, from(sent));
  net.run_for(1ms);
  for (int round = 0; round < 4; ++round) {
    net.transfer(2 + round % 2, 0, 8);
    net.run_for(1ms);
  }
  Data received(sent.size());
  CHECK(net.wait(0, net[0].receive({any_source, 7}, into(received))).envelope.peer == 1);
  CHECK(net.wait(1, send).error == Error::none);
  CHECK(received == sent);
  net.settle();
}

} // namespace twinrail::test
