// A rail's keys for its links and switches.

#include <fmt/core.h>

#include "scenarios/format/tables.hpp"

namespace twinrail::scenarios {
namespace {

using models::MarkingRamp;
using models::OnFull;
using models::Routing;

/// Near the 15 packets at which htsim pauses.
constexpr std::uint64_t usual_buffer = 64U << 10U;

Codec<std::uint64_t> queue_length() { return size<std::uint64_t>(0, std::uint64_t{1} << 40U); }

Codec<MarkingRamp> ramp_codec() {
  return Table<MarkingRamp>()
      .add("from", &MarkingRamp::from, queue_length(),
           "A packet that finds no more than this ahead of it is not marked", Presence::required)
      .add("to", &MarkingRamp::to, queue_length(), "One that finds more than this always is",
           Presence::required)
      .codec();
}

void require_queues(const Node& node, const RailSpec& rail) {
  if (rail.link_model == models::LinkModel::queue) return;
  const auto refuse_if = [&](bool is_stated, std::string_view key, std::string_view why) {
    if (is_stated) node[key].fail(fmt::format(R"({}; set "model" to "queue", or remove it)", why));
  };
  refuse_if(rail.buffer.has_value(), "buffer", "only queues have buffers");
  refuse_if(rail.on_full != OnFull::drop, "on_full", "only queues fill up");
  refuse_if(rail.ecn.has_value(), "ecn", "only queues mark packets");
  refuse_if(rail.routes_each_packet(), "routing", "a flow has no packets to spread");
}

void require_switches(const Node& node, const RailSpec& rail) {
  if (rail.has_platform() && rail.routing != Routing::fixed)
    node["routing"].fail("a platform file has its own routes; remove it");
  if (rail.has_platform() && rail.on_full == OnFull::pause)
    node["on_full"].fail(R"(a platform file has no switch inputs to pause; use a "topology")");
  const bool has_ports =
      !rail.has_platform() && !rail.is_within_node() && !std::holds_alternative<models::Torus>(rail.topology);
  if (rail.nics > 1 && !has_ports)
    node["nics"].fail("several adapters need one switch, a fat tree or a dragonfly to plug into; add a rail "
                      "for each instead");
}

} // namespace

void add_fabric_keys(Table<RailSpec>& table) {
  table.add("topology", topology_codec(), "A fat tree, torus or dragonfly in place of one switch")
      .add("platform", platform_codec(),
           "A SimGrid XML file that gives the links; nodes take its hosts in its order")
      .add("nics", &RailSpec::nics, count(1, 64),
           "Adapters on each simulated node; its local rank r uses adapter r mod nics")
      .add("wiring", &RailSpec::wiring, choice<models::Wiring>({"by_node", "by_nic"}),
           "A node's adapters take neighbouring ports, or the same adapter of neighbouring nodes shares a "
           "switch")
      .add("routing", &RailSpec::routing, choice<Routing>({"static", "ecmp", "spray", "adaptive"}),
           "Among the shortest routes: by destination, by connection, at random for each packet, or by the "
           "shortest queue")
      .add("reroute_after", &RailSpec::reroute_after, or_word("never", core::never, duration()),
           "How long switches keep using a dead link")
      .add("model", &RailSpec::link_model, choice<models::LinkModel>({"flow", "queue"}),
           "Links are shared fairly among frames, or are queues of packets")
      .add("packet_size", &RailSpec::packet_size, size(16, 256U << 20U),
           "With the queue model, what frames are cut into; on a simulated udp rail, the MTU (1500)")
      .add("buffer", &RailSpec::buffer,
           or_word<std::optional<std::uint64_t>>("lossless", std::nullopt, optional(queue_length())),
           "With the queue model: the bytes that may wait for a link, or with pause the bytes from one input "
           "(64KiB with pause or trim)")
      .add("on_full", &RailSpec::on_full, choice<OnFull>({"drop", "pause", "trim"}),
           "Past buffer, a switch drops the packet, pauses its input (PFC), or passes on only its header")
      .add("ecn", &RailSpec::ecn, optional(ramp_codec()),
           "The chance of an ECN mark rises from 0 to 1 between two queue lengths");
}

void finish_fabric(const Node& node, RailSpec& rail) {
  require_queues(node, rail);
  require_switches(node, rail);
  if (rail.ecn && rail.ecn->to < rail.ecn->from) node["ecn"]["to"].fail(R"(is below "from"; raise it)");
  if (rail.on_full == OnFull::drop || rail.buffer) return;
  if (node.has("buffer"))
    node["buffer"].fail(R"(a queue without a limit is never full; give a size, or remove "on_full")");
  rail.buffer = usual_buffer;
}

void require_ports(const Node& node, const RailSpec& rail, std::uint32_t nodes) {
  const auto ports = models::port_count(rail.topology);
  if (!ports) return;
  if (rail.nics == 1 && *ports < nodes) {
    node["topology"].fail(
        fmt::format("has {} nodes and the scenario needs {}; enlarge it, lower ranks or raise ranks_per_node",
                    *ports, nodes));
  }
  if (const std::uint64_t needed = rail.graph(nodes)->adapter_of(nodes - 1, rail.nics - 1) + 1;
      *ports < needed) {
    node["topology"].fail(fmt::format(
        "has {} ports for adapters, and {} nodes with {} each need {}{}; enlarge it, or lower ranks or nics",
        *ports, nodes, rail.nics, needed, rail.wiring == models::Wiring::by_nic ? " when wired by_nic" : ""));
  }
}

} // namespace twinrail::scenarios
