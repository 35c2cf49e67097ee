#include <doctest/doctest.h>

#include <random>

#include "core/containers/flat_map.hpp"
#include "test_network.hpp"

namespace twinrail::test {

TEST_CASE("the checksum is CRC32C") {
  CHECK(checksum({reinterpret_cast<const std::byte*>("123456789"), 9}) == 0xe3069283);
}

TEST_CASE("an eager header is these 44 bytes") {
  Setup setup;
  setup.parameters.checksum = false;
  setup.parameters.first_sequence = 0x01020304;
  TestNetwork net(setup);
  net[0].free(net[0].send({1, 0x0a0b, 7}, {}));
  net.step();
  const std::array<std::uint8_t, 44> expected{0, 0, 0,  0,  1, 5, 0, 0, 4, 3, 2, 1, 4, 3, 2,
                                              1, 4, 3,  2,  1, 4, 3, 2, 1, 4, 3, 2, 1, 0, 0,
                                              0, 0, 11, 10, 0, 0, 4, 3, 2, 1, 7, 0, 0, 0};
  const auto bytes = std::as_bytes(std::span(expected));
  CHECK(net.log.at(0).header == Data(bytes.begin(), bytes.end()));
}

TEST_CASE("a header of the wrong size for its type is refused") {
  TestNetwork net;
  net.transfer(0, 1, 8);
  net.transfer(0, 1, 100'000);
  net.settle();
  for (const Packet& packet : net.log) {
    const auto decodes = [&](std::size_t size) {
      Data header = packet.header;
      header.resize(size);
      Frame frame;
      return decode({0, {header.data(), size}, {packet.payload.data(), packet.payload.size()}}, frame);
    };
    CHECK(decodes(packet.header.size()));
    for (const std::size_t size :
         {0UL, sizeof(Prefix), packet.header.size() - 1, packet.header.size() + 1, max_header + 8}) {
      CHECK_FALSE(decodes(size));
    }
  }
}

TEST_CASE("FlatMap agrees with std::map") {
  std::mt19937 random(1); // NOLINT(cert-msc32-c,cert-msc51-cpp): the test must repeat.
  FlatMap<std::uint64_t, int> map;
  std::map<std::uint64_t, int> reference;
  for (int i = 0; i < 50'000; ++i) {
    const std::uint64_t key = random() % 200;
    if (i % 1000 == 999) {
      map.erase_if([](int value) { return value % 2 == 0; });
      std::erase_if(reference, [](const auto& entry) { return entry.second % 2 == 0; });
    } else if (random() % 2 == 0) {
      map[key] = reference[key] = i;
    } else {
      map.erase(key);
      reference.erase(key);
    }
    const std::uint64_t probe = random() % 200;
    REQUIRE(map.size() == reference.size());
    REQUIRE((map.find(probe) != nullptr ? *map.find(probe) : -1) ==
            (reference.contains(probe) ? reference[probe] : -1));
  }
}

} // namespace twinrail::test
