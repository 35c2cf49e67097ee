#include "backends/host/placement.hpp"
#include "scenarios/format/device_choice.hpp"
#include "support.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::test {
namespace {

using namespace backends;

IpAddress ip(const std::string& text) { return Subnet::parse(text + "/0")->base; }

std::string chosen(const DeviceWish& wish, const DefaultDevice& otherwise = {}) {
  const std::vector<Device> devices{{"lo", ip("127.0.0.1")},
                                    {"mlx5_0:1", ip("10.1.2.3")},
                                    {"mlx5_0:1", ip("fd00:1::3")},
                                    {.name = "mlx5_0:2", .problem = "is down"},
                                    {"mlx5_1:1", ip("10.2.2.3")}};
  try {
    return devices[choose_device(devices, wish, otherwise)].describe();
  } catch (const Unavailable& error) {
    return error.what();
  }
}

} // namespace

TEST_CASE("a device is chosen by name, by subnet or in turn") {
  CHECK(chosen({"mlx5_1:1"}) == "mlx5_1:1 (10.2.2.3)");
  CHECK(chosen({"mlx5_0"}) == "mlx5_0:1 (10.1.2.3)");
  CHECK(chosen({"", "10.2.0.0/15"}) == "mlx5_1:1 (10.2.2.3)");
  CHECK(chosen({"", "fd00:1::/32"}) == "mlx5_0:1 (fd00:1::3)");
  CHECK(chosen({}) == "lo (127.0.0.1)");
  CHECK(chosen({}, {1, false}) == "mlx5_1:1 (10.2.2.3)");
  CHECK(chosen({}, {2, false}) == "mlx5_0:1 (10.1.2.3)");
  CHECK(chosen({"mlx5_0:2"}) == "mlx5_0:2 is down");
  CHECK(chosen({"mlx5"}) == Containing{R"(there is no device "mlx5"; set the rail's "device" to one of lo)"});
  CHECK(chosen({"", "10.4.0.0/14"}) == Containing{"no device has an address in 10.4.0.0/14"});
}

TEST_CASE("the default device is the fastest that has been given an address") {
  const std::vector<Device> devices{
      {.name = "mlx5_0:1", .address = ip("10.1.2.3"), .rate = 25e9 / 8},
      {.name = "mlx5_1:1", .address = ip("fe80::1"), .rate = 400e9 / 8, .is_link_only = true},
      {.name = "mlx5_2:1", .address = ip("fe80::2"), .rate = 200e9 / 8}};
  CHECK(names_of_usable(devices) == Settings{"mlx5_2:1", "mlx5_0:1"});
  CHECK(choose_device(devices, {}, {}) == 2);
  CHECK(choose_device(devices, {"mlx5_1"}, {}) == 1);
  CHECK(choose_device(std::span(devices).subspan(1, 1), {}, {}) == 0);
}

TEST_CASE("the pattern that fits a host or rank most closely names its device") {
  const auto wanted = [](const std::string& host, core::Rank rank) {
    const std::string choice =
        R"({"hosts": {"*": "any", "a*": "a", "a1?": {"ranks": {"3": "three", "*": "teen"}}, "b2": "b"}})";
    return scenarios::devices_wanted(choice, host, rank).at(0).name;
  };
  CHECK(wanted("c1", 0) == "any");
  CHECK(wanted("a1", 0) == "a");
  CHECK(wanted("a12", 13) == "teen");
  CHECK(wanted("a12", 3) == "three");
  CHECK(wanted("b2.cluster.example", 0) == "b");
  CHECK_THROWS_WITH(scenarios::devices_wanted(R"({"hosts": {"a*": "x"}})", "b", 0),
                    doctest::Contains("no pattern for host b"));
}

TEST_CASE("a mistake in a device or a transport's settings is named at once") {
  const auto complaint = [](const std::string& setting) -> std::string {
    try {
      scenarios::parse_scenario(R"({"workload": {"pattern": "ring"}})",
                                {Backend::sim, {"rails.net." + setting}});
      return "none";
    } catch (const InputError& error) {
      return error.what();
    }
  };
  for (const char* subnet : {"10.0.0.0", "10.0.0.0/33", "10.0.0/8", "10.0.0.0/8x", "::/129", "10.0.0.0/"})
    CHECK(complaint(std::string("device.subnet=") + subnet) == Containing{"is no subnet"});
  CHECK(complaint("device.host.a=b") == Containing{R"(did you mean "hosts")"});
  CHECK(complaint(R"(device={"hosts": {"*": "all"}})") == Containing{"must be the rail's whole"});
  CHECK(complaint("device=[]") == Containing{"expected a name"});
  CHECK(complaint("sctp.rto_min=2s") == Containing{"rto_min is above rto_max"});
  CHECK(complaint("verbs.retries=7") == Containing{"from 0 to 6"});
  CHECK(complaint(R"(device=["eth0", {"subnet": "fd00::/64"}])") == "none");
}

TEST_CASE("ranks are bound near their adapter, if all have a core there") {
  setenv("HWLOC_XMLFILE", source_path("tests/backends/two_sockets.xml").c_str(), 1);
  const Placement placement(true);
  unsetenv("HWLOC_XMLFILE");
  const std::vector<Device> adapter{{"lo"}, {"mlx5_0:1"}};
  CHECK(placement.choose({0, 2}, adapter) == Placement::Core{2});
  CHECK(placement.choose({1, 2}, adapter) == Placement::Core{3});
  CHECK(placement.choose({0, 3}, adapter) == Placement::Core{0});
  CHECK(placement.choose({1, 2}, {}) == Placement::Core{1});
}

} // namespace twinrail::test
