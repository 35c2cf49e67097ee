// The flow model reaches into SimGrid's solver and makes its own routes. The oracle uses only the public API.

#include <numeric>
#include <sstream>

#include "models/engine/random.hpp"
#include "traffic.hpp"

namespace twinrail::test {

TEST_CASE("flows end when SimGrid's own do, on its platforms and on generated topologies") {
  struct Shape {
    const char* in_simgrid;
    const char* generated;
    int nodes = 32;
  };
  for (const auto& [in_simgrid, generated, nodes] :
       {Shape{R"(topology="FAT_TREE" topo_parameters="2;8,4;1,2;1,1")",
              R"({"type": "fat_tree", "down": [8, 4], "up": [1, 2]})"},
        {R"(topology="FAT_TREE" topo_parameters="3;4,2,4;1,2,2;1,1,1")",
         R"({"type": "fat_tree", "down": [4, 2, 4], "up": [1, 2, 2]})"},
        {R"(topology="TORUS" topo_parameters="5,7")", R"({"type": "torus", "dimensions": [5, 7]})", 35}}) {
    const Scratch scratch;
    const auto write = [&](const char* name, const std::string& contents) -> std::string {
      return scratch.write(
          name, R"(<?xml version="1.0"?><!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">)" +
                    contents + "</platform>");
    };
    const std::string cluster = fmt::format(
        R"(<cluster id="c" prefix="h" suffix="" radical="0-{}" speed="1Gf" bw="1Gbps" lat="0s" {}/>)",
        nodes - 1, in_simgrid);
    const std::string platform = write("bare.xml", cluster);
    // SimGrid 4.0 by itself needs the zone.
    const std::string in_zone = write("in_zone.xml", R"(<zone id="z" routing="Full">)" + cluster + "</zone>");
    for (std::uint64_t seed = 1; seed <= 4; ++seed) {
      const std::string label = fmt::format("{}, seed {}", generated, seed);
      INFO(label);
      models::Random random(seed, "oracle");
      std::vector<int> ranks(32);
      std::iota(ranks.begin(), ranks.end(), 0);
      for (std::size_t left = ranks.size(); left > 1; --left)
        std::swap(ranks[left - 1], ranks[random.below(left)]);
      std::vector<Transfer> transfers;
      std::vector<std::string> arguments{TWINRAIL_FLOW_ORACLE, in_zone};
      for (std::size_t i = 0; i < ranks.size(); i += 2) {
        const auto [from, to, size] =
            transfers.emplace_back(Transfer{ranks[i], ranks[i + 1], (4 + random.below(12)) << 20U});
        arguments.insert(arguments.end(), {std::to_string(from), std::to_string(to), std::to_string(size)});
      }
      const Finished oracle = run_shell(R"("$@")", arguments);
      REQUIRE_MESSAGE(oracle.status == 0, oracle.err);

      for (const std::string& links :
           {fmt::format("rails.net.topology={}", generated), "rails.net.platform=" + platform}) {
        Settings settings{jobs_for(transfers), links};
        if (links.starts_with("rails.net.topology"))
          settings.insert(settings.end(), {"rails.net.bandwidth=1Gbps", "rails.net.latency=0"});
        std::istringstream ends(oracle.out);
        const Result result = passing(run_text(R"({"ranks": 32, "payload": "none"})", settings));
        for (const reports::JobUse& job : result.jobs) {
          double seconds = 0;
          ends >> seconds;
          // Headers add 0.1%.
          CHECK_MESSAGE(job.latency_ns->max == doctest::Approx(1e9 * seconds).epsilon(0.003), links, " ",
                        job.name);
        }
      }
    }
  }
}

} // namespace twinrail::test
