#pragma once

#include "backends/host/placement.hpp"
#include "backends/rail/real_rail.hpp"
#include "backends/shm/segment.hpp"
#include "runtime/workload/program_factory.hpp"

namespace twinrail::runtime {

using RealRails = std::vector<std::unique_ptr<backends::RealRail>>;

std::vector<backends::Device> devices_of(const RealRails& rails);

/// What a driver keeps of the rails that it has given to a session.
class RealRailView {
public:
  /// Returns the rails, for the session to own.
  std::vector<std::unique_ptr<core::Rail>> watch(RealRails rails);

  auto begin() const { return rails_.begin(); }
  auto end() const { return rails_.end(); }
  /// Grows whenever a poll finds something.
  std::uint64_t activity() const {
    std::uint64_t total = 0;
    for (const backends::RealRail* rail : rails_) total += rail->activity();
    return total;
  }

private:
  std::vector<backends::RealRail*> rails_;
};

/// What the process of a real rank inherits from its supervisor.
struct Job {
  Job(const scenarios::Scenario& given, const backends::JobBoard::Job& identity,
      const backends::MemorySource& memory);

  /// One for each of the scenario's. Throws Unavailable.
  RealRails open_rails(core::Rank rank) const { return open_rails(rank, rank); }
  /// On the devices that the scenario gives to another rank.
  RealRails open_rails(core::Rank rank, core::Rank rank_for_devices) const;

  const scenarios::Scenario& scenario;
  ProgramFactory programs;
  /// As the scenario has it, which may put ranks on different nodes that in fact share one.
  std::vector<std::uint32_t> node_of_rank;
  backends::JobBoard board;
  std::vector<std::optional<backends::shm::Segment>> segments; ///< By rail.
};

/// Gives each rail whose device is "all" a sibling for every further device. Throws Unavailable.
scenarios::Scenario with_a_rail_for_each_device(scenarios::Scenario scenario);

/// Looks from a process of its own, so that this one loads no driver. Throws Unavailable.
std::vector<backends::Device> look_for_devices(const scenarios::RailSpec& rail);

} // namespace twinrail::runtime
