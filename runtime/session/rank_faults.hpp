#pragma once

#include <deque>

#include "models/faults/faulty_rail.hpp"
#include "runtime/checker/rank_result.hpp"
#include "scenarios/scenario.hpp"

namespace twinrail::runtime {

/// A scenario's faults at one rank, wrapped around its rails. A scenario without faults has none of this.
class RankFaults : public models::FaultInjector {
public:
  /// Replaces each of `rails` with its wrapper.
  RankFaults(const scenarios::Scenario& scenario, core::Rank rank, std::vector<core::Rail*>& rails);

  /// When the rank should poll even if nothing arrives.
  core::Time next_release() const;
  void fill(RankResult& rank_result) const;

private:
  const scenarios::Scenario& scenario_;
  std::deque<models::FaultyRail> rails_;
};

} // namespace twinrail::runtime
