// What no model may do on any fabric: carry more than a link can, or make or lose bytes.

#include "models/engine/random.hpp"
#include "timeline.hpp"
#include "traffic.hpp"

namespace twinrail::test {
namespace {

using reports::LinkUse;

constexpr double bytes_in_nanosecond = 12.5;

struct Fabric {
  const char* topology;
  const char* inner_link;
  bool is_tree;
  double links_of_node = 1;
};

constexpr std::array<Fabric, 6> fabrics{{
    {"null", R"(["node1", "switch1.0"])", true},
    {R"({"type": "fat_tree", "down": [4, 4], "up": [1, 2]})", R"(["switch1.0", "switch2.1"])", true},
    {R"({"type": "fat_tree", "down": [2, 2, 4], "up": [1, 2, 2], "links": [1, 2, 1]})",
     R"(["switch2.0", "switch3.0"])", true},
    {R"({"type": "torus", "dimensions": [4, 4]})", R"(["node0", "node1"])", false, 4},
    {R"({"type": "torus", "dimensions": [2, 8]})", R"(["node0", "node2"])", false, 4},
    {R"({"type": "dragonfly", "groups": 2, "chassis": 2, "routers": 2, "nodes": 2})",
     R"(["switch1.0", "switch1.1"])", false},
}};

class RandomScenario {
public:
  /// Each fabric comes with each model in turn.
  explicit RandomScenario(std::uint64_t seed)
      : fabric(fabrics[seed / 2 % fabrics.size()]), random_(seed, "conservation") {
    settings = {fmt::format("seed={}", seed), fmt::format("rails.net.topology={}", fabric.topology)};
    choose("ranks_per_node", {"1", "1", "2", "4"});
    choose("rails.net.latency", {"100ns", "1us", "5us"});
    choose("protocol.congestion_control", {"aimd", "dctcp", "receiver_driven"});
    choose("rails.net.loss", {"0", "0", "0.001"});
    choose("protocol.transfer", {"put", "get"});
    choose("rails.net.routing", {"static", "ecmp"});
    if (seed % 2 == 0) add_queues();
    choose("workload.pattern", {"incast", "permutation", "alltoall", "allgather", "pairwise"});
    choose("workload.size", {"100", "20000", "150000"});
    if (random_.chance(0.5)) add_link_fault();
  }

  const Fabric& fabric;
  Settings settings;

private:
  void choose(std::string_view key, std::initializer_list<const char*> values) {
    settings.push_back(fmt::format("{}={}", key, values.begin()[random_.below(values.size())]));
  }

  void add_queues() {
    settings.emplace_back("rails.net.model=queue");
    choose("rails.net.routing", {"static", "ecmp", "spray", "adaptive"});
    choose("rails.net.buffer", {"32KiB", "128KiB"});
    choose("rails.net.on_full", {"drop", "trim", fabric.is_tree ? "pause" : "drop"});
    choose("rails.net.ecn", {"null", R"({"from": "8KiB", "to": "24KiB"})"});
  }

  void add_link_fault() {
    const bool is_slowed = random_.chance(0.5);
    settings.push_back(fmt::format(
        R"(faults=[{{"action": "{}", "rail": "net", "link": {}, "at": 0, "optional": true, {}}}])",
        is_slowed ? "link_slow" : "link_down", fabric.inner_link,
        is_slowed ? R"("factor": 4)" : R"("for": "200us")"));
    choose("rails.net.reroute_after", {"0", "50us", "never"});
  }

  models::Random random_;
};

const std::vector<LinkUse>& links_of(const Result& result) {
  return result.rails[0].links.empty() ? result.details->flow_links[0] : result.rails[0].links;
}

/// What enters a switch leaves it, or is dropped or trimmed there.
void check_switches(const std::vector<LinkUse>& links) {
  struct Balance {
    std::int64_t missing = 0;
    std::int64_t excused = 0;
  };
  std::map<std::string, Balance> switches;
  for (const LinkUse& link : links) {
    switches[link.to].missing += static_cast<std::int64_t>(link.bytes);
    switches[link.from].missing -= static_cast<std::int64_t>(link.bytes);
    switches[link.from].excused += static_cast<std::int64_t>(link.drops + link.trims) * 4096;
  }
  constexpr std::int64_t last_acks = 16 * 40L; // They may still be under way when the run ends.
  const bool had_outage = std::ranges::any_of(links, &LinkUse::was_down);
  for (const auto& [name, balance] : switches) {
    if (!name.starts_with("switch")) continue;
    const std::string_view its_name = name;
    INFO(its_name);
    CHECK(balance.missing >= 0);
    // A flow loses whole frames to a dead link, and not packets.
    if (!had_outage) CHECK(balance.missing <= balance.excused + last_acks);
  }
}

/// At each arrival, a node has received no more than its links could have carried since the first frame left.
void check_receivers(const reports::timeline::History& history, core::Rank ranks_in_node, double links_in) {
  std::map<core::Rank, std::multimap<core::Time, const reports::timeline::Flight*>> arrivals;
  for (const reports::timeline::Flight& flight : history.flights) {
    if (flight.rail == 0 && flight.size > 0 && flight.landed != core::never &&
        flight.from / ranks_in_node != flight.to / ranks_in_node)
      arrivals[flight.to / ranks_in_node].emplace(flight.landed, &flight);
  }
  for (const auto& at_node : arrivals) {
    double bytes = 0;
    core::Time first_sent = core::never;
    double excess = 0;
    for (const auto& [at, flight] : at_node.second) {
      bytes += flight->size;
      first_sent = std::min(first_sent, flight->sent);
      excess =
          std::max(excess, bytes - links_in * bytes_in_nanosecond * 1e9 * core::to_seconds(at - first_sent));
    }
    CHECK_MESSAGE(excess <= 0, "node ", at_node.first);
  }
}

} // namespace

TEST_CASE("on random fabrics, no link or receiver exceeds its rate, and bytes are conserved") {
  constexpr std::string_view text =
      R"({"ranks": 16, "payload": "none", "check_invariants": true, "workload": {"pattern": "ring", "count": 2}})";
  for (std::uint64_t seed = 0; seed < 120; ++seed) {
    const RandomScenario scenario(seed);
    INFO(fmt::format("{}", fmt::join(scenario.settings, " ")));
    const studies::TraceAnalysis seen = history_of(text, scenario.settings);
    const Result result = passing(seen.result);
    const double nanoseconds = 1e9 * core::to_seconds(seen.history.end);
    std::uint64_t into_nodes = 0;
    for (const LinkUse& link : links_of(result)) {
      INFO(link.label());
      CHECK(static_cast<double>(link.bytes) <= nanoseconds * bytes_in_nanosecond / link.slowed_by);
      CHECK(static_cast<double>(link.busy_ns) <= nanoseconds + 1);
      into_nodes += link.to.starts_with("node") ? link.bytes : 0;
    }
    check_switches(links_of(result));

    const auto ranks_in_node =
        scenarios::parse_scenario(text, {.settings = scenario.settings}).ranks_per_node;
    std::uint64_t between_nodes = 0;
    for (const reports::timeline::Message& message : seen.history.messages)
      between_nodes +=
          message.name.from / ranks_in_node != message.name.to / ranks_in_node ? message.size : 0;
    CHECK(into_nodes >= between_nodes);
    check_receivers(seen.history, ranks_in_node, scenario.fabric.links_of_node);
  }
}

} // namespace twinrail::test
