#include "models/simgrid/flow_network.hpp"

#include <simgrid/kernel/resource/Model.hpp>
#include <simgrid/s4u/Comm.hpp>
#include <simgrid/s4u/Engine.hpp>

#include <algorithm>

namespace twinrail::models {
namespace {

namespace sg = simgrid::s4u;
using simgrid::kernel::resource::Action;
using simgrid::kernel::resource::ActionHeap;
using simgrid::kernel::resource::Model;

Model& network_model(const sg::Engine& engine) {
  const auto& models = engine.get_all_models();
  return **std::find_if(models.begin(), models.end(),
                        [](const Model* model) { return model->get_name().starts_with("Network"); });
}

std::uint64_t key_of(const Action& action) { return reinterpret_cast<std::uintptr_t>(&action); }

double narrowest_now(const NetworkPath& path) {
  return (*std::ranges::min_element(path.links, {}, &NetworkLink::bandwidth))->bandwidth;
}

} // namespace

FlowNetwork::FlowNetwork(EventQueue& events)
    : events_(events), model_(network_model(*sg::Engine::get_instance())) {}

void FlowNetwork::transmit(Flow& flow, std::uint64_t bytes) {
  flow.network_ = this;
  // At no bandwidth it waits in the solver, which notices when the platform gives it some.
  if (const double bandwidth = narrowest_now(flow.path()); claim_links(flow) && bandwidth > 0) {
    flow.alone_until_ = events_.now() + core::transfer_time(bytes, bandwidth);
    events_.schedule<&Flow::on_end_alone>(flow.alone_until_, flow);
  } else {
    hand_to_solver(flow, static_cast<double>(bytes));
  }
}

bool FlowNetwork::claim_links(Flow& flow) {
  bool is_alone = true;
  // Its old marks go first, so that only a route with one link twice finds itself in its way.
  for (NetworkLink* link : flow.path().links) {
    if (link->last_alone == &flow) link->last_alone = nullptr;
  }
  for (NetworkLink* link : flow.path().links) {
    if (link->sharing == NetworkLink::Sharing::unlimited) continue;
    Flow* other = std::exchange(link->last_alone, &flow);
    if (other != nullptr && other->alone_until_ > events_.now()) {
      const Time left = std::exchange(other->alone_until_, Time::min()) - events_.now();
      hand_to_solver(*other, core::to_seconds(left) * narrowest_now(other->path()));
    }
    is_alone = is_alone && link->flows_in_solver == 0 && other != &flow &&
               link->sharing == NetworkLink::Sharing::shared;
  }
  return is_alone;
}

void Flow::on_end_alone() {
  // Events cannot be taken back, and this frame may have gone to the solver since.
  if (alone_until_ != network_->events_.now()) return;
  alone_until_ = Time::min();
  if (const std::uint64_t next = on_transmitted(); next > 0) network_->transmit(*this, next);
}

// A SimGrid communication for each frame would have the whole network solved again at each start and
// end. A flow keeps one for life instead: its action is re-armed for the next frame, or suspended.
void FlowNetwork::hand_to_solver(Flow& flow, double bytes) {
  for (NetworkLink* link : flow.path().links) ++link->flows_in_solver;
  if (auto* action = static_cast<Action*>(flow.action_)) {
    action->set_remains(bytes);
    action->set_last_update();
    action->set_last_value(0);
    action->resume();
    return;
  }
  // The reference is kept for good, since dropping an unfinished communication crashes.
  sg::Comm::sendto_async(flow.path().from, flow.path().to, 1).detach();
  Action& action = model_.get_started_action_set()->back();
  action.set_remains(bytes);
  flow.action_ = &action;
  flows_[key_of(action)] = &flow;
}

void FlowNetwork::finish_solved_frames() {
  finished_.clear();
  while (Action* action = model_.extract_done_action()) finished_.push_back(action);
  for (Action* action : finished_) rearm(*action);
}

void FlowNetwork::rearm(Action& action) {
  // Extraction has unlinked it, and set_state expects it on a list.
  action.get_state_set()->push_back(action);
  action.set_state(Action::State::STARTED);
  Flow& flow = *flows_[key_of(action)];
  const std::uint64_t next = flow.on_transmitted();
  const auto is_contended = [](const NetworkLink* link) { return link->flows_in_solver > 1; };
  if (next == 0 || std::ranges::none_of(flow.path().links, is_contended)) {
    constexpr double endless = 1e18;
    action.set_remains(endless);
    action.suspend();
    for (NetworkLink* link : flow.path().links) --link->flows_in_solver;
    if (next > 0) transmit(flow, next);
    return;
  }
  const auto bytes = static_cast<double>(next);
  action.set_remains(bytes);
  action.set_last_update();
  model_.get_action_heap().update(&action, sg::Engine::get_clock() + bytes / action.get_rate(),
                                  ActionHeap::Type::normal);
}

} // namespace twinrail::models
