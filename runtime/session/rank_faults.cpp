#include "runtime/session/rank_faults.hpp"

#include <fmt/core.h>

#include "reports/units.hpp"

namespace twinrail::runtime {

RankFaults::RankFaults(const scenarios::Scenario& scenario, core::Rank rank, std::vector<core::Rail*>& rails)
    : FaultInjector(scenario.faults, rank, rails.size(), scenario.seed), scenario_(scenario) {
  for (std::size_t index = 0; index < rails.size(); ++index)
    rails[index] = &rails_.emplace_back(*rails[index], *this, static_cast<core::RailIndex>(index),
                                        scenario.rails[index].protocol.ring_slots);
}

core::Time RankFaults::next_release() const {
  core::Time next = core::never;
  for (const models::FaultyRail& rail : rails_) next = std::min(next, rail.next_release());
  return next;
}

void RankFaults::fill(RankResult& rank_result) const {
  for (Tally& tally : tallies()) {
    FiredFault& fault = rank_result.faults.emplace_back(FiredFault{tally.fault, tally.fired});
    if (scenario_.keep_fault_hits || scenario_.trace_file) fault.hits = std::move(tally.hits);
    if (scenario_.trace_file)
      std::ranges::transform(tally.times, std::back_inserter(fault.at_ns), reports::nanoseconds);
  }
  std::uint64_t damaged = 0;
  for (const models::FaultyRail& rail : rails_) {
    rank_result.holds_buffers = rank_result.holds_buffers || rail.holds_buffers();
    damaged += rail.marked_damaged();
  }
  if (damaged > 0 && !scenario_.protocol.checksum) {
    rank_result.violations.add(fmt::format("Rank {} took {} with wrong bytes, since checksum is off.",
                                           rank_result.rank, reports::count_of(damaged, "frame")));
  }
  if (killed()) {
    rank_result.died = true;
    rank_result.errors.add(fmt::format("Rank {} was killed by a fault.", rank_result.rank));
  }
}

} // namespace twinrail::runtime
