#include "runtime/host/job.hpp"

#include <fmt/core.h>

#include "backends/factory/network_rails.hpp"
#include "backends/posix/child_process.hpp"
#include "backends/shm/shm_rail.hpp"
#include "runtime/checker/rank_result.hpp"
#include "scenarios/format/device_choice.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::runtime {
namespace {

using scenarios::RailSpec;
using scenarios::Scenario;

Unavailable blame(const RailSpec& rail, std::string_view problem) {
  return Unavailable(fmt::format("rail {} ({}): {}", rail.name, name_of(rail.kind), problem));
}

backends::RailConfig configure(const Job& job, std::size_t index, core::Rank rank,
                               core::Rank rank_for_devices) {
  const Scenario& scenario = job.scenario;
  const RailSpec& rail = scenario.rails[index];
  const auto reaches = [&job, &rail, rank](core::Rank peer) {
    return !rail.is_within_node() || job.node_of_rank[static_cast<std::size_t>(peer)] ==
                                         job.node_of_rank[static_cast<std::size_t>(rank)];
  };
  const auto earlier_of_its_kind = static_cast<std::size_t>(
      std::ranges::count(std::span(scenario.rails).first(index), rail.kind, &RailSpec::kind));
  return {.rank = rank,
          .index = static_cast<core::RailIndex>(index),
          .needs = scenario.needs_of(rail),
          .latency = rail.latency,
          .bandwidth = rail.bandwidth,
          .reaches = reaches,
          .settings = rail.settings,
          .devices =
              scenarios::devices_wanted(rail.device, backends::Placement::host_name(), rank_for_devices),
          .default_device = {rail.nth_device.value_or(earlier_of_its_kind),
                             !rail.nth_device && !job.board.spans_nodes()}};
}

} // namespace

std::vector<backends::Device> devices_of(const RealRails& rails) {
  std::vector<backends::Device> devices;
  for (const auto& rail : rails) std::ranges::copy(rail->devices(), std::back_inserter(devices));
  return devices;
}

std::vector<std::unique_ptr<core::Rail>> RealRailView::watch(RealRails rails) {
  for (const auto& rail : rails) rails_.push_back(rail.get());
  return {std::make_move_iterator(rails.begin()), std::make_move_iterator(rails.end())};
}

Job::Job(const Scenario& given, const backends::JobBoard::Job& identity, const backends::MemorySource& memory)
    : scenario(given), programs(given), node_of_rank(given.node_of_each_rank()), board(identity, memory) {
  for (const RailSpec& rail : scenario.rails) {
    auto& segment = segments.emplace_back();
    if (rail.kind == scenarios::RailKind::shm)
      segment.emplace(scenario.ranks, scenario.needs_of(rail), memory);
  }
}

RealRails Job::open_rails(core::Rank rank, core::Rank rank_for_devices) const {
  RealRails rails;
  for (const RailSpec& rail : scenario.rails) {
    const std::size_t index = rails.size();
    try {
      backends::RailConfig config = configure(*this, index, rank, rank_for_devices);
      rails.push_back(segments[index] ? std::make_unique<backends::shm::ShmRail>(*segments[index], board,
                                                                                 std::move(config))
                                      : open_network_rail(rail.kind, board, std::move(config)));
    } catch (const Unavailable& error) {
      throw blame(rail, error.what());
    }
  }
  return rails;
}

std::vector<backends::Device> look_for_devices(const RailSpec& rail) {
  backends::ChildProcess child([&] { return pack(list_devices(rail.kind, rail.settings)); });
  child.wait();
  if (!child.succeeded())
    throw blame(rail,
                child.output().empty() ? "the search for devices " + child.describe_end() : child.output());
  return unpack_devices(child.output());
}

Scenario with_a_rail_for_each_device(Scenario scenario) {
  for (std::size_t index = 0, stated = scenario.rails.size(); index < stated; ++index) {
    if (!scenarios::wants_all_devices(scenario.rails[index].device) ||
        scenario.rails[index].kind == scenarios::RailKind::shm)
      continue;
    scenario.rails[index].nth_device = 0;
    RailSpec sibling = scenario.rails[index];
    const std::size_t devices =
        std::min<std::size_t>(names_of_usable(look_for_devices(sibling)).size(), sibling.max_devices);
    for (std::size_t nth = 1; nth < devices; ++nth) {
      if (scenario.rails.size() == core::max_rails)
        throw blame(sibling, fmt::format("its devices would make more than {} rails; lower max_devices",
                                         core::max_rails));
      sibling.name = fmt::format("{}#{}", scenario.rails[index].name, nth + 1);
      sibling.nth_device = nth;
      scenario.rails.push_back(sibling);
    }
  }
  return scenario;
}

} // namespace twinrail::runtime
