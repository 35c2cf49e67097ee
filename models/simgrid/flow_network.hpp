#pragma once

#include "core/containers/flat_map.hpp"
#include "models/network/network.hpp"

namespace simgrid::kernel::resource {
class Action;
class Model;
} // namespace simgrid::kernel::resource

namespace twinrail::models {

/// Shares link bandwidth among flows, max-min fairly, by SimGrid's solver.
///
/// A frame that has its links to itself needs no solver, and is one event. It is handed over, with what is
/// left of it, when another comes.
class FlowNetwork final : public Network {
public:
  explicit FlowNetwork(EventQueue& events);

  void transmit(Flow& flow, std::uint64_t bytes) override;
  bool delivers() const override { return false; }

  /// After each of SimGrid's steps.
  void finish_solved_frames();

private:
  friend Flow;
  using Action = simgrid::kernel::resource::Action;

  /// Says whether the flow is alone on its links.
  bool claim_links(Flow& flow);
  void hand_to_solver(Flow& flow, double bytes);
  void rearm(Action& action);

  EventQueue& events_;
  simgrid::kernel::resource::Model& model_;
  core::FlatMap<std::uint64_t, Flow*> flows_; ///< By action.
  std::vector<Action*> finished_;
};

} // namespace twinrail::models
