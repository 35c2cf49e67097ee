#include "runtime/session/rank_faults.hpp"

#include <fmt/core.h>

#include "reports/units.hpp"

namespace twinrail::scenarios {

RankFaults::RankFaults(const Scenario& scenario, core::Rank rank, std::vector<core::Rail*>& rails)
    : FaultInjector(scenario.faults, rank, rails.size(), scenario.seed), scenario_(scenario) {
  for (core::Rail*& rail : rails)
    rail = &rails_.emplace_back(*rail, *this, static_cast<core::RailIndex>(rails_.size()));
}

core::Time RankFaults::next_release() const {
  core::Time next = core::never;
  for (const models::FaultyRail& rail : rails_) next = std::min(next, rail.next_release());
  return next;
}

void RankFaults::fill(RankReport& report) const {
  for (Tally& tally : tallies()) {
    FiredFault& fault = report.faults.emplace_back(FiredFault{tally.fault, tally.fired});
    if (scenario_.keep_fault_hits || scenario_.trace_file) fault.hits = std::move(tally.hits);
    if (scenario_.trace_file)
      std::ranges::transform(tally.times, std::back_inserter(fault.at_ns), reports::nanoseconds);
  }
  std::uint64_t damaged = 0;
  for (const models::FaultyRail& rail : rails_) {
    report.holds_buffers = report.holds_buffers || rail.holds_buffers();
    damaged += rail.marked_damaged();
  }
  if (damaged > 0 && !scenario_.protocol.checksum) {
    report.violations.add(fmt::format("Rank {} took {} with wrong bytes, since checksum is off.", report.rank,
                                      reports::count_of(damaged, "frame")));
  }
  if (killed()) {
    report.died = true;
    report.errors.add(fmt::format("Rank {} was killed by a fault.", report.rank));
  }
}

} // namespace twinrail::scenarios
