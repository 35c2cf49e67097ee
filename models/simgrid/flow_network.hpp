#pragma once

#include <deque>

#include "core/containers/flat_map.hpp"
#include "models/network/network.hpp"

namespace simgrid::kernel::resource {
class Action;
class Model;
} // namespace simgrid::kernel::resource

namespace twinrail::models {

class PathZone;

/// Shares link bandwidth among flows, max-min fairly, by SimGrid's solver.
///
/// A frame that has its links to itself needs no solver, and is one event. It is handed over, with what is
/// left of it, when another comes.
class FlowNetwork final : public Network {
public:
  explicit FlowNetwork(EventQueue& events);

  NetworkLink& add_link(const NetworkLink& like) override { return links_.emplace_back(SharedLink{like}); }
  void on_speed_changed(NetworkLink& link) override;
  void on_link_down(NetworkLink& /*link*/) override { has_outages_ = true; }
  void transmit(Flow& flow, std::uint64_t bytes) override;
  bool delivers() const override { return false; }

  void count_on_links() { counts_on_links_ = true; }
  /// After each of SimGrid's steps.
  void finish_solved_frames();

private:
  friend Flow;
  using Action = simgrid::kernel::resource::Action;

  struct SharedLink : NetworkLink {
    std::uint32_t flows_in_solver = 0;
    Flow* last_alone = nullptr;
  };
  static SharedLink& shared(NetworkLink* link) { return static_cast<SharedLink&>(*link); }

  Links live_links(Flow& flow) const;
  /// Says whether the flow is alone on its links.
  bool claim_links(Flow& flow);
  /// Hands a frame that has been alone to the solver, if it has not ended.
  void end_time_alone(Flow* flow);
  void hand_to_solver(Flow& flow, double bytes);
  void rearm(Action& action);
  /// Returns the size of the flow's next frame, or zero.
  std::uint64_t finish_frame(Flow& flow) const;

  EventQueue& events_;
  PathZone& zone_;
  simgrid::kernel::resource::Model& model_;
  std::deque<SharedLink> links_;
  core::FlatMap<std::uint64_t, Flow*> flows_; ///< By action.
  std::vector<Action*> finished_;
  bool counts_on_links_ = false;
  bool has_outages_ = false;
};

} // namespace twinrail::models
