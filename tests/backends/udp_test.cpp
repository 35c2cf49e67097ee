#include <netinet/ip.h>
#include <poll.h>

#include "backends/udp/datagram_socket.hpp"
#include "monitor.hpp"
#include "real_backends.hpp"

namespace twinrail::test {

TEST_CASE("udp: every example has its digest, with and without faults") {
  check_examples_on(Backend::udp, 32e6);
}

TEST_CASE("udp: every pattern keeps its digest under silent loss") {
  check_patterns_under_loss_on(Backend::udp);
}

TEST_CASE("udp: recordings replay exactly") { check_recordings_on(Backend::udp); }

TEST_CASE("udp: a third process joins two running ones, asks and leaves") { check_monitor_joins("udp"); }

TEST_CASE("udp: a fragment fits one packet, in a real run and in a simulation") {
  // 1500 bytes, less 28 for IP and UDP, 32 for the rail and 56 for the fragment, leave 1384.
  constexpr std::string_view text =
      R"({"rails": [{"kind": "udp", "udp": {"mtu": 1500}}], "protocol": {"first_fragment_size": 0},
      "workload": {"pattern": "stream", "size": 138400, "count": 1}})";
  CHECK(passing(run_text(text)).counters.fragments == 100);
  const Result real = passing(run_text(text, {}, Backend::udp));
  CHECK(real.counters.fragments == 100);
  CHECK(real.placement.at(0).devices.at(0) == "lo (127.0.0.1, MTU 1500)");
}

TEST_CASE(
    "udp: a simulated stream pays for each packet's headers, and its loss is the protocol's to repair") {
  constexpr std::string_view text = R"({"payload": "none", "rails": [{"kind": "udp", "bandwidth": "1Gbps"}],
      "workload": {"pattern": "stream", "size": "1MiB", "count": 8}})";
  for (const char* model : {"rails.net.model=flow", "rails.net.model=queue"}) {
    CHECK(passing(run_text(text, {model})).goodput_bps == doctest::Approx(1e9 * 1384 / 1514).epsilon(0.002));
    const Result lossy = passing(run_text(text, {model, "rails.net.loss=0.05"}));
    CHECK(lossy.counters.retransmits ==
          doctest::Approx(lossy.counters.fragments * 0.05 / 0.95).epsilon(0.15));
  }
}

TEST_CASE("udp: a receive buffer that overflows loses datagrams, and no message") {
  constexpr std::string_view text =
      R"({"ranks": 3, "rails": [{"udp": {"socket_buffer": "8KiB"}}], "workload": {"script": {
      "0": [{"op": "compute", "time": "100ms"}, {"op": "recv", "from": "any", "repeat": 400}],
      "1": [{"op": "send", "to": 0, "size": 8, "repeat": 200}], "2": [{"op": "send", "to": 0, "size": 8, "repeat": 200}]}}})";
  const Result result = passing(run_text(text, {}, Backend::udp));
  CHECK(result.counters.written_off > 0);
  CHECK(result.counters.window_cuts > 0);
}

TEST_CASE("udp: with ECN a socket's packets may be marked, and it sees the marks") {
  const std::vector<backends::Device> interfaces = backends::list_interfaces();
  backends::udp::DatagramSocket socket(*std::ranges::find(interfaces, "lo", &backends::Device::name), {},
                                       true);
  int traffic_class = 0;
  socklen_t size = sizeof(traffic_class);
  REQUIRE(getsockopt(socket.descriptor(), IPPROTO_IP, IP_TOS, &traffic_class, &size) == 0);
  CHECK(traffic_class == IPTOS_ECN_ECT0);

  // The sender sets the bits that a switch would.
  for (const int bits : {IPTOS_ECN_CE, IPTOS_ECN_ECT0}) {
    REQUIRE(setsockopt(socket.descriptor(), IPPROTO_IP, IP_TOS, &bits, sizeof(bits)) == 0);
    socket.add(0, socket.address(),
               std::array{core::Bytes{reinterpret_cast<const std::byte*>(&bits), sizeof(bits)}});
    socket.flush();
    pollfd arrival{socket.descriptor(), POLLIN, 0};
    REQUIRE(poll(&arrival, 1, 10'000) == 1);
    const auto received = socket.receive();
    REQUIRE(received.size() == 1);
    CHECK(received[0].is_marked == (bits == IPTOS_ECN_CE));
  }
}

TEST_CASE("udp: doctor knows it") {
  CHECK(Invocation({"doctor", "--backend", "udp"}).out == Containing{"udp: works\n"});
}

} // namespace twinrail::test
