#pragma once

#include <deque>

#include "models/faults/link_faults.hpp"
#include "models/rail/sim_rail.hpp"
#include "runtime/checker/verdict.hpp"

namespace twinrail::runtime {

/// A simulation's rails, with the scenario's faults on their links, and what they have to tell at the end.
class SimulatedFabrics {
public:
  /// The scenario must outlive it. A recorded run counts what a flow model's links carry too.
  SimulatedFabrics(const scenarios::Scenario& scenario, models::EventQueue& events, bool is_recorded);

  auto begin() { return fabrics_.begin(); }
  auto end() { return fabrics_.end(); }

  void run() { platform_.run(); }
  /// Forgets the warm-up and sets the link faults going. Returns the time until which those may explain a
  /// lack of progress.
  core::Time start(core::Time common_start);
  /// Carries out a `rail_slow` at that rank.
  void slow(core::Rank rank, core::RailIndex rail, core::Time until, double factor);
  void fill(RunRecord& record) const;

private:
  std::vector<reports::LinkUse> use_of_links(const models::Routes& routes) const;
  // Each of these is empty unless it could be why a run did not complete.
  std::string describe_deadlock(const models::SimFabric& fabric) const;
  std::string describe_losses(const models::SimFabric& fabric, bool is_stalled) const;

  const scenarios::Scenario& scenario_;
  models::EventQueue& events_;
  std::vector<models::Node> node_of_rank_;
  std::vector<std::uint32_t> position_in_node_;
  models::Platform platform_;
  models::LinkFaults link_faults_{events_};
  std::deque<models::SimFabric> fabrics_;
  core::Time started_at_{};
  bool is_recorded_;
};

} // namespace twinrail::runtime
