#include <fmt/core.h>

#include "models/network/graph_routes.hpp"
#include "scenarios/format/tables.hpp"
#include "scenarios/text/quantity.hpp"

namespace twinrail::scenarios {
namespace {

using models::Fault;
using models::FaultAction;

constexpr std::size_t most_faults = 10'000;
constexpr std::uint64_t most_frames = std::uint64_t{1} << 53U;

Codec<core::RailIndex> rail_of(const Scenario& scenario) {
  std::vector<std::string_view> names;
  names.reserve(scenario.rails.size());
  for (const RailSpec& rail : scenario.rails) names.emplace_back(rail.name);
  Codec<core::RailIndex> codec = choice<core::RailIndex>(names);
  codec.read = [by_name = codec.read, by_index = count<core::RailIndex>(0, names.size() - 1).read](
                   const Node& node, core::RailIndex& rail) {
    node.json().is_number() ? by_index(node, rail) : by_name(node, rail);
  };
  codec.schema = {{"type", {"string", "integer"}}, {"x-values", "a name or an index"}};
  return codec;
}

/// Two ends, or one name.
Codec<std::vector<std::string>> link_codec() {
  using Names = std::vector<std::string>;
  const Codec<Names> ends = list_of(text());
  return {
      [read = ends.read](const Node& node, Names& names) {
        if (node.json().is_string()) return text().read(node, names.emplace_back());
        read(node, names);
        if (names.size() != 2)
          node.fail(
              R"(needs the two ends, such as ["switch1.0", "switch2.1"]; write a platform's link without brackets)");
      },
      [](const Names& names) {
        return names.empty() ? Json() : names.size() == 1 ? Json(names.front()) : Json(names);
      },
      {{"anyOf", {ends.schema, text().schema}},
       {"x-values", R"(such as ["switch1.0", "switch2.1"], or a platform's id)"}}};
}

Table<Fault> fault_table(const Scenario& scenario) {
  const auto rank = optional(count<core::Rank>(0, static_cast<std::uint64_t>(scenario.ranks) - 1));
  const auto frames_from = [](std::uint64_t least) {
    return optional(count<std::uint64_t>(least, most_frames));
  };
  const auto time = optional(duration());
  return Table<Fault>()
      .add("action", &Fault::action,
           choice<FaultAction>({models::fault_action_names.begin(), models::fault_action_names.end()}),
           "What happens to a frame, a rail, a rank or a simulated link", Presence::required)
      .add("rail", &Fault::rail, optional(rail_of(scenario)), "Only this rail")
      .add("from", &Fault::from, rank, "Only frames from this rank")
      .add("to", &Fault::to, rank, "Only at this rank, which counts the frames that it receives")
      .add("rank", &Fault::to, rank, "The same as to; kill and pause need it")
      .add("frame", &Fault::frame,
           optional(choice<models::FrameKind>(
               {"eager", "rendezvous", "clear_to_send", "fragment", "ack", "credit"})),
           "Only frames of this kind; ack and credit when they travel alone")
      .add("link", &Fault::link, link_codec(),
           "link_down and link_slow: every cable between these two, both ways")
      .add("switch", &Fault::switch_name, optional(text()),
           "link_down and link_slow: every cable of this switch")
      .add("nth", &Fault::nth, frames_from(1), "Trigger: this one frame, counting from 1")
      .add("probability", &Fault::probability, optional(real(0, 1)), "Trigger: each frame, with this chance")
      .add("after_frames", &Fault::after_frames, frames_from(0),
           "Trigger: once this many frames have arrived")
      .add("at", &Fault::at, time, "Trigger: from this time on")
      .add("for", &Fault::lasts, time, "How long it lasts; for ever by default")
      .add("burst", &Fault::burst, frames_from(1),
           "With nth or probability: how many frames in a row each hit takes")
      .add("limit", &Fault::limit, frames_from(1), "The most times that it fires at one rank")
      .add("by", &Fault::by, time, "delay: by how much")
      .add("jitter", &Fault::jitter, time, "delay: by a random time up to this much more")
      .add("factor", &Fault::factor, optional(real(1, 1e6)),
           "rail_slow and link_slow: what the bandwidth is divided by; 10 by default")
      .add("part", &Fault::part, optional(choice<models::FramePart>({"data", "header"})),
           "corrupt: where; by default in the data, if there is any")
      .add("reported", &Fault::reported, optional(boolean()), "rail_down: the rail also raises an error")
      .add("optional", &Fault::optional, flag(), "The run passes even if it never fires");
}

bool has_links_for(const Fault& fault, const RailSpec& rail, std::uint32_t nodes) {
  // A platform's names are known only once SimGrid has loaded it.
  const auto graph = rail.graph(nodes);
  if (!graph || fault.link.size() == 1) return rail.has_platform() && fault.link.size() == 1;
  return !models::GraphRoutes::select_links(*graph, fault.link_selector()).empty();
}

void check_link_fault(const Node& node, Fault& fault, const Scenario& scenario, bool lacks_platform) {
  if (scenario.backend != Backend::sim)
    node["action"].fail(
        R"(a real link cannot be struck from here; run it on sim, or use "rail_down" or "rail_slow")");
  for (const char* key : {"from", "to", "rank", "frame", "nth", "probability", "after_frames", "limit"}) {
    if (node.has(key))
      node[key].fail(R"(a link fault counts no frames and has no rank; remove it, and use "at")");
  }
  if (node.has("link") == node.has("switch")) node.fail(R"(needs exactly one of "link" and "switch")");
  fault.at = fault.at.value_or(core::Time());
  if (lacks_platform && fault.link.size() == 1) return;

  for (std::size_t rail = 0; rail < scenario.rails.size(); ++rail) {
    if (fault.rail.value_or(rail) == rail && has_links_for(fault, scenario.rails[rail], scenario.nodes()))
      return;
  }
  node[node.has("link") ? "link" : "switch"].fail(fmt::format(
      R"({} has no such {}; ends are named like "node0" and "switch1.0", with levels from 1 at the bottom, and only a platform's links have one name)",
      fault.rail ? "that rail" : "the scenario", node.has("link") ? "link" : "switch"));
}

void check_keys(const Node& node, const Fault& fault) {
  const FaultAction action = fault.action;
  const int triggers = !!fault.nth + !!fault.probability + !!fault.after_frames + !!fault.at;
  if (triggers != 1) node.fail(R"(needs exactly one of "nth", "probability", "after_frames" and "at")");

  const auto only_if = [&](bool applies, std::string_view key, std::string_view to_what) {
    if (!applies && node.has(key)) node[key].fail(fmt::format("applies only to {}; remove it", to_what));
  };
  const bool on_frames = acts_on_frames(action);
  const bool stays_on = fault.at || fault.after_frames;
  for (const char* key : {"by", "jitter"}) only_if(action == FaultAction::delay, key, "delay");
  only_if(action == FaultAction::rail_slow || action == FaultAction::link_slow, "factor",
          "rail_slow and link_slow");
  for (const char* key : {"link", "switch"}) only_if(acts_on_links(action), key, "link_down and link_slow");
  only_if(action == FaultAction::corrupt, "part", "corrupt");
  only_if(action == FaultAction::rail_down, "reported", "rail_down");
  only_if(on_frames && !stays_on, "burst", R"(a frame fault with "nth" or "probability")");
  only_if(on_frames ? stays_on : action != FaultAction::kill, "for",
          R"(rail faults, pause, and frame faults with "at" or "after_frames")");
  for (const char* key : {"from", "frame"})
    only_if(on_frames || !fault.at, key, R"(faults that count frames ("rank" says where this one acts))");

  if (node.has("to") && node.has("rank") && node["to"].json() != node["rank"].json())
    node["rank"].fail(R"(contradicts "to"; keep one of them)");
  if (action == FaultAction::delay && !fault.by) node.fail(R"(delay needs "by", such as "10us")");
  if (action == FaultAction::pause && !fault.lasts) node.fail(R"(pause needs "for", such as "1ms")");
  if (acts_on_rank(action) && !fault.to) node.fail(R"(kill and pause need "rank")");
}

} // namespace

Json faults_schema() {
  Scenario widest{.ranks = most_ranks};
  widest.rails.resize(1);
  return list_schema(fault_table(widest).schema());
}

std::vector<Fault> read_faults(const Node& node, const Scenario& scenario, bool lacks_platform) {
  require_list(node);
  if (node.json().size() > most_faults)
    node.fail(fmt::format("has more than {}; use \"probability\" or \"burst\"", most_faults));
  std::vector<Fault> faults;
  list_of(fault_table(scenario).codec()).read(node, faults);
  for (std::size_t i = 0; i < faults.size(); ++i) {
    if (acts_on_links(faults[i].action)) check_link_fault(node[i], faults[i], scenario, lacks_platform);
    check_keys(node[i], faults[i]);
  }
  return faults;
}

Json write_faults(const Scenario& scenario) {
  Json list = list_of(fault_table(scenario).codec()).write(scenario.faults);
  for (std::size_t i = 0; i < list.size(); ++i)
    list[i].erase(acts_on_frames(scenario.faults[i].action) ? "rank" : "to");
  return list;
}

} // namespace twinrail::scenarios
