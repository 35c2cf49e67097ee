#pragma once

#include <deque>

#include "core/containers/flat_map.hpp"
#include "models/simgrid/link_share.hpp"

namespace simgrid::kernel::resource {
class Action;
class Model;
} // namespace simgrid::kernel::resource

namespace twinrail::models {

class PathZone;

/// Shares link bandwidth among flows, max-min fairly, by SimGrid's solver.
///
/// Two common cases need no solver: a frame that has its links to itself, and frames that meet only on their
/// narrowest link, as those of one sender do. They are handed over, with what is left of them, when that
/// ends.
class FlowNetwork final : public Network {
public:
  explicit FlowNetwork(EventQueue& events);

  NetworkLink& add_link(const NetworkLink& like) override { return links_.emplace_back(SharedLink{like}); }
  void on_speed_changed(NetworkLink& link) override;
  void on_link_down(NetworkLink& /*link*/) override { has_outages_ = true; }
  void transmit(Flow& flow, std::uint64_t bytes) override;
  bool delivers() const override { return false; }

  void count_on_links() { counts_on_links_ = true; }
  /// How hard the solver has had to work.
  struct Effort {
    std::uint64_t frames = 0;
    std::uint64_t flows_solved = 0; ///< The flows in it, summed over the instants at which they changed.
    std::uint64_t most_flows = 0;
  };
  const Effort& effort() const { return effort_; }
  /// After each of SimGrid's steps.
  void finish_solved_frames();

private:
  friend Flow;
  using Action = simgrid::kernel::resource::Action;

  struct Share : LinkShare {
    explicit Share(FlowNetwork& owner) : network(owner) {}
    void on_end();

    FlowNetwork& network;
    Time ends_at = core::never;
  };
  struct SharedLink : NetworkLink {
    std::uint32_t flows_in_solver = 0;
    Flow* last_user =
        nullptr; ///< Its frame may have ended. It is null while the link is the place where a share meets.
    std::unique_ptr<Share> share;
  };
  static SharedLink& shared(NetworkLink* link) { return static_cast<SharedLink&>(*link); }

  Links live_links(Flow& flow) const;
  /// Says whether the flow is alone on its links.
  bool claim_links(Flow& flow);
  bool is_outside_solver(const Flow* flow) const {
    return flow != nullptr && (flow->alone_until_ > events_.now() || flow->share_ != nullptr);
  }
  bool is_used_outside_solver(const SharedLink& link) const;
  /// The flow's narrowest link, if it meets others only there, and they meet nobody elsewhere.
  SharedLink* link_to_share(const Flow& flow) const;
  void join_share(Flow& flow, SharedLink& link);
  void schedule_end(Share& share);
  /// Hands the frames on the link to the solver, and all that share another link with them.
  void hand_over_frames_on(SharedLink& link);
  void hand_over(Share& share);
  void count_in_solver(const Flow& flow, int change);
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
  std::vector<Flow*> ended_;
  Effort effort_;
  std::uint64_t flows_in_solver_ = 0;
  Time solver_changed_at_ = core::never;
  bool counts_on_links_ = false;
  bool has_outages_ = false;
};

} // namespace twinrail::models
