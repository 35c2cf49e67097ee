#include <fmt/core.h>

#include "support.hpp"

namespace twinrail::test {
namespace {

class PlatformCase {
public:
  explicit PlatformCase(std::string_view contents) {
    scratch.write("p.xml", fmt::format(R"(<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">{}</platform>)",
                                       contents));
    scratch.write(
        "s.json",
        R"({"rails": [{"platform": "p.xml"}], "workload": {"pattern": "pingpong", "size": 8, "count": 10}})");
  }

  Result run(const Settings& settings = {}) const { return passing(run_file(scratch / "s.json", settings)); }
  std::string complaint() const {
    return complaint_of([this] { run(); });
  }

  Scratch scratch;
};

std::string two_hosts(std::string_view of_host = "", std::string_view of_link = "") {
  return fmt::format(R"(<zone id="z" routing="Full"><host id="a" speed="1Gf"/><host id="b" speed="1Gf" {}/>
      <link id="l" bandwidth="1GBps" latency="1ms" {}/><route src="a" dst="b"><link_ctn id="l"/></route></zone>)",
                     of_host, of_link);
}

doctest::Approx milliseconds(double count) { return doctest::Approx(count * 1e6).epsilon(0.005); }

} // namespace

TEST_CASE("platform: its settings never reach SimGrid, and a note names them") {
  const PlatformCase platform(R"(<config><!-- ours -->
      <prop id="tracing" value="yes"/><prop id="tracing/uncategorized" value="yes"></prop>
      <prop id="network/bandwidth-factor" value="0.5"/></config>)" +
                              two_hosts());
  const Finished finished =
      run_shell(R"(cd "$1" && "$2" run s.json && ls)", {platform.scratch / "", TWINRAIL_PROGRAM});
  CHECK(finished.out == Containing{"itself: tracing, tracing/uncategorized, network/bandwidth-factor\n"});
  CHECK(finished.out.ends_with("passed\np.xml\ns.json\n"));
  CHECK(platform.run({"workload.size=1MB"}).elapsed_ns ==
        PlatformCase(two_hosts()).run({"workload.size=1MB"}).elapsed_ns);
}

TEST_CASE("platform: a host or link that a run needs may not be off, at the start or later") {
  for (const char* profile : {"0 0\n", "0.005 0\n"}) {
    const PlatformCase host(two_hosts(R"(state_file="off")"));
    const PlatformCase link(two_hosts("", R"(state_file="off")"));
    host.scratch.write("off", profile);
    link.scratch.write("off", profile);
    CHECK(host.complaint() == Containing{R"(turns "b" off)"});
    CHECK(link.complaint() == Containing{R"(turns "l" off)"});
  }
}

TEST_CASE("platform: latency follows its profile, and a speed profile is named") {
  const PlatformCase platform(two_hosts(R"(speed_file="speed")", R"(latency_file="latency")"));
  platform.scratch.write("speed", "0.001 0.5\n");
  platform.scratch.write("latency", "0.0095 0.003\n");
  for (const char* model : {"rails.net.model=flow", "rails.net.model=queue"})
    CHECK(platform.run({model}).elapsed_ns == milliseconds(10 * 1 + 10 * 3));
  CHECK(platform.run().notes.at(0) == Containing{"speed profiles"});
}

TEST_CASE("platform: in a Vivaldi zone the latency is the distance") {
  const PlatformCase platform(R"(<zone id="z" routing="Vivaldi"><host id="a" coordinates="0 0 0" speed="1Gf"/>
      <host id="b" coordinates="3 4 0" speed="1Gf"/></zone>)");
  for (const char* model : {"rails.net.model=flow", "rails.net.model=queue"})
    CHECK(platform.run({model}).latency_ns->p50 == milliseconds(5));
}

TEST_CASE("platform: between two Wi-Fi stations the bytes cross the air twice") {
  const PlatformCase platform(R"(<zone id="z" routing="Wifi"><prop id="access_point" value="ap"/>
      <host id="a" speed="1Gf"/><host id="b" speed="1Gf"/>
      <link id="air" sharing_policy="WIFI" bandwidth="54Mbps,6Mbps" latency="0ms"/><router id="ap"/></zone>)");
  for (const char* model : {"rails.net.model=flow", "rails.net.model=queue"})
    CHECK(platform.run({model, "workload.size=1MB"}).goodput_bps == doctest::Approx(27e6).epsilon(0.01));
}

} // namespace twinrail::test
