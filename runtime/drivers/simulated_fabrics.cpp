#include "runtime/drivers/simulated_fabrics.hpp"

#include <fmt/format.h>

#include "reports/units.hpp"

namespace twinrail::runtime {
namespace {

using core::Time;
using models::NetworkLink;

std::vector<std::uint32_t> positions_in_nodes(std::vector<models::Node> node_of_rank) {
  std::vector<std::uint32_t> taken(node_of_rank.size());
  for (std::uint32_t& node : node_of_rank) node = taken[node]++;
  return node_of_rank;
}

} // namespace

SimulatedFabrics::SimulatedFabrics(const scenarios::Scenario& scenario, models::EventQueue& events,
                                   bool is_recorded)
    : scenario_(scenario), events_(events), node_of_rank_(scenario.node_of_each_rank()),
      position_in_node_(positions_in_nodes(node_of_rank_)),
      platform_(events, std::vector<models::RailModel>(scenario.rails.begin(), scenario.rails.end()),
                scenario.nodes(), scenario.seed),
      is_recorded_(is_recorded) {
  if (is_recorded) platform_.count_flows_on_links();
  for (const scenarios::RailSpec& rail : scenario.rails) {
    fabrics_.push_back({events, platform_, fabrics_.size(), rail, scenario.needs_of(rail), node_of_rank_,
                        scenario.seed, position_in_node_, scenario.protocol.reliability,
                        scenario.protocol.checksum});
  }
}

Time SimulatedFabrics::start(Time common_start) {
  Time excused_until = started_at_ = common_start;
  for (models::SimFabric& fabric : fabrics_) {
    fabric.packets_lost = 0;
    if (fabric.routes == nullptr) continue;
    for (NetworkLink* link : fabric.routes->links()) link->use = {};

    const scenarios::RailSpec& rail = scenario_.rails[fabric.index];
    for (const models::Fault& fault : scenario_.faults) {
      const bool names_platform_link = fault.link.size() == 1;
      if (!acts_on_links(fault.action) || fault.rail.value_or(fabric.index) != fabric.index ||
          names_platform_link != rail.has_platform())
        continue;
      const Time reroute_after = rail.has_platform() ? core::never : rail.reroute_after;
      excused_until =
          std::max(excused_until, link_faults_.schedule(fault, *fabric.routes, common_start, reroute_after));
    }
  }
  return excused_until;
}

void SimulatedFabrics::slow(core::Rank rank, core::RailIndex rail, Time until, double factor) {
  const models::SimFabric& fabric = fabrics_[rail];
  models::SimRail& attachment = *fabric.rails[static_cast<std::size_t>(rank)];
  attachment.slow_copies(until, factor);
  if (fabric.routes == nullptr) return;
  link_faults_.slow(*fabric.routes, fabric.routes->links_of_adapter(attachment.adapter()), until, factor);
}

void SimulatedFabrics::fill(RunRecord& record) const {
  for (const models::SimFabric& fabric : fabrics_) {
    RunRecord::Fabric& use = record.fabrics.emplace_back(RunRecord::Fabric{fabric.packets_lost});
    if (fabric.has_packets || (is_recorded_ && fabric.routes != nullptr))
      use.links = use_of_links(*fabric.routes);
    if (!fabric.overrun.empty())
      record.violations.push_back(
          fmt::format("On rail {}, {}.", scenario_.rails[fabric.index].name, fabric.overrun));
    if (fabric.routes == nullptr) continue;
    std::string sentence = record.cut_short_at && fabric.has_packets ? describe_deadlock(fabric) : "";
    if (sentence.empty()) sentence = describe_losses(fabric, record.cut_short_at && !record.ran_out_of_time);
    if (!sentence.empty()) record.fabric_troubles.push_back(std::move(sentence));
  }
  std::ranges::copy(platform_.notes(), std::back_inserter(record.notes));
  if (const auto flows = platform_.flows_that_slowed_solver()) {
    record.notes.push_back(
        fmt::format(R"(up to {} flows competed for links at one time, which makes the flow model )"
                    R"(slow; "model": "queue" is much faster for such traffic)",
                    reports::format_count(*flows)));
  }
  for (std::size_t fault = 0; fault < scenario_.faults.size(); ++fault) {
    if (link_faults_.has_fired(scenario_.faults[fault])) record.link_faults_fired.push_back(fault);
  }
}

std::vector<reports::LinkUse> SimulatedFabrics::use_of_links(const models::Routes& routes) const {
  std::vector<reports::LinkUse> links;
  for (std::size_t position = 0; position < routes.links().size(); ++position) {
    const NetworkLink& link = *routes.links()[position];
    const models::LinkUse& use = link.use;
    const bool was_down = link.down_until > Time();
    if (use.bytes == 0 && use.drops == 0 && !was_down && link.slow_spells == nullptr) continue;
    models::LinkName name = routes.name_of(position);
    links.push_back({.name = std::move(name.name),
                     .bytes = use.bytes,
                     .busy_ns = reports::nanoseconds(use.busy),
                     .peak_queue_bytes = use.peak_queue,
                     .drops = use.drops,
                     .from = std::move(name.from),
                     .to = std::move(name.to),
                     .cable = name.cable,
                     .marks = use.marks,
                     .pauses = use.pauses,
                     .trims = use.trims,
                     .paused_ns = reports::nanoseconds(link.time_paused(events_.now())),
                     .was_down = was_down,
                     .slowed_by = link_faults_.worst_slowdown(link)});
  }
  return links;
}

/// Names the link that has lost the most, of those that have not stopped losing.
std::string SimulatedFabrics::describe_losses(const models::SimFabric& fabric, bool is_stalled) const {
  const Time now = events_.now();
  const auto losses_of = [&](const NetworkLink* link) {
    const bool is_recent = link->use.last_loss_at >= now - (now - started_at_) / 4;
    const bool counts =
        link->down_until > now ? is_recent || link->known_outages == 0 : is_recent && is_stalled;
    return counts ? link->use.drops + link->use.trims : 0;
  };
  const models::Links links = fabric.routes->links();
  const auto worst = std::ranges::max_element(links, {}, losses_of);
  if (worst == links.end() || losses_of(*worst) == 0) return "";
  const models::LinkName name = fabric.routes->name_of(static_cast<std::size_t>(worst - links.begin()));
  return fmt::format(
      "The link {} on rail {} {}, and has lost {}.",
      reports::LinkUse{.name = name.name, .from = name.from, .to = name.to, .cable = name.cable}.label(),
      scenario_.rails[fabric.index].name, (*worst)->down_until > now ? "is dead" : "keeps overflowing",
      reports::count_of(losses_of(*worst), fabric.has_packets ? "packet" : "frame"));
}

std::string SimulatedFabrics::describe_deadlock(const models::SimFabric& fabric) const {
  const std::vector<const NetworkLink*> cycle = fabric.routes->network().find_pause_deadlock();
  if (cycle.empty()) return "";
  constexpr std::size_t most_named = 12;
  const models::Links links = fabric.routes->links();
  std::vector<std::string> places;
  Time since{};
  for (const NetworkLink* link : cycle) {
    since = std::max(since, link->paused_since);
    if (places.size() < most_named)
      places.push_back(
          fabric.routes->name_of(static_cast<std::size_t>(std::ranges::find(links, link) - links.begin()))
              .from);
  }
  return fmt::format("Pauses have deadlocked on rail {} since {}: each link of the cycle {} → {}{} is paused "
                     "until the next one moves.",
                     scenario_.rails[fabric.index].name,
                     reports::format_time(std::max(since - started_at_, Time())), fmt::join(places, " → "),
                     cycle.size() > most_named ? "… → " : "", places.front());
}

} // namespace twinrail::runtime
