#include "models/simgrid/flow_network.hpp"

#include <simgrid/kernel/resource/Model.hpp>
#include <simgrid/s4u/Comm.hpp>
#include <simgrid/s4u/Engine.hpp>

#include <algorithm>

#include "models/simgrid/path_zone.hpp"
#include "models/simgrid/versions.hpp"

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

double narrowest_now(Links links) {
  return (*std::ranges::min_element(links, {}, &NetworkLink::speed))->speed();
}

/// Like the engine, it is never destroyed.
PathZone& make_path_zone() {
  static auto* const zone = new PathZone(*any_simgrid::root_zone(*sg::Engine::get_instance()).get_impl());
  return *zone;
}

} // namespace

FlowNetwork::FlowNetwork(EventQueue& events)
    : events_(events), zone_(make_path_zone()), model_(network_model(*sg::Engine::get_instance())) {}

void FlowNetwork::on_speed_changed(NetworkLink& link) {
  end_time_alone(shared(&link).last_alone);
  if (link.in_simgrid != nullptr && link.in_simgrid->get_bandwidth() != link.speed())
    link.in_simgrid->set_bandwidth(link.speed());
}

void FlowNetwork::transmit(Flow& flow, std::uint64_t bytes) {
  if (flow.network_ == nullptr || has_outages_) {
    const Links before = std::exchange(flow.loaded_, live_links(flow));
    if (!std::ranges::equal(before, flow.loaded_)) flow.action_ = nullptr;
  }
  flow.network_ = this;
  flow.bytes_leaving_ = bytes;
  flow.started_at_ = events_.now();
  // At no bandwidth it waits in the solver, which notices when the platform gives it some.
  if (flow.rate_alone_ = narrowest_now(flow.loaded_); claim_links(flow) && flow.rate_alone_ > 0) {
    flow.alone_until_ = events_.now() + core::transfer_time(bytes, flow.rate_alone_);
    events_.schedule<&Flow::on_end_alone>(flow.alone_until_, flow);
  } else {
    hand_to_solver(flow, static_cast<double>(bytes));
  }
}

/// A frame that ends at a dead link takes nothing from the flows beyond it.
Links FlowNetwork::live_links(Flow& flow) const {
  flow.update_path();
  const Links links = flow.path().links;
  const auto dead = std::ranges::find_if(
      links, [this](const NetworkLink* link) { return events_.now() < link->down_until; });
  return dead != links.end() ? Links(links.begin(), dead + 1) : links;
}

bool FlowNetwork::claim_links(Flow& flow) {
  bool is_alone = true;
  // Its old marks go first, so that only a route with one link twice finds itself in its way.
  for (NetworkLink* link : flow.loaded_) {
    if (shared(link).last_alone == &flow) shared(link).last_alone = nullptr;
  }
  for (NetworkLink* link : flow.loaded_) {
    if (link->sharing == NetworkLink::Sharing::unlimited) continue;
    Flow* other = std::exchange(shared(link).last_alone, &flow);
    end_time_alone(other);
    is_alone = is_alone && shared(link).flows_in_solver == 0 && other != &flow &&
               link->sharing == NetworkLink::Sharing::shared;
  }
  return is_alone;
}

void FlowNetwork::end_time_alone(Flow* flow) {
  if (flow == nullptr || flow->alone_until_ <= events_.now()) return;
  const Time left = std::exchange(flow->alone_until_, Time::min()) - events_.now();
  hand_to_solver(*flow, core::to_seconds(left) * flow->rate_alone_);
}

void Flow::on_end_alone() {
  // Events cannot be taken back, and this frame may have gone to the solver since.
  if (alone_until_ != network_->events_.now()) return;
  alone_until_ = Time::min();
  if (const std::uint64_t next = network_->finish_frame(*this); next > 0) network_->transmit(*this, next);
}

std::uint64_t FlowNetwork::finish_frame(Flow& flow) const {
  if (!has_outages_ && !counts_on_links_) return flow.on_transmitted(false);
  for (NetworkLink* link : flow.loaded_) {
    if (flow.started_at_ < link->down_until) {
      link->use.count_drop(events_.now());
      return flow.on_transmitted(true);
    }
    link->use.bytes += flow.bytes_leaving_;
    // The link's speed may have changed meanwhile.
    link->use.busy +=
        std::min(core::transfer_time(flow.bytes_leaving_, link->speed()), events_.now() - flow.started_at_);
  }
  return flow.on_transmitted(false);
}

// A SimGrid communication for each frame would have the whole network solved again at each start and
// end. A flow keeps one for life instead: its action is re-armed for the next frame, or suspended.
void FlowNetwork::hand_to_solver(Flow& flow, double bytes) {
  for (NetworkLink* link : flow.loaded_) ++shared(link).flows_in_solver;
  if (auto* action = static_cast<Action*>(flow.action_)) {
    action->set_remains(bytes);
    action->set_last_update();
    action->set_last_value(0);
    action->resume();
    // Resuming marks only the first link as changed. If that is marked already, the solver would ignore the
    // others and overfill them. Setting a bound marks them all.
    action->set_bound(-1);
    return;
  }
  // A platform's own hosts are used where they can be, since a Wi-Fi link has a rate for each.
  const NetworkPath& path = flow.path();
  const auto [from, to] = path.from != nullptr && flow.loaded_.size() == path.links.size()
                              ? std::pair(path.from, path.to)
                              : zone_.lay(flow.loaded_);
  // The reference is kept for good, since dropping an unfinished communication crashes.
  sg::Comm::sendto_async(from, to, 1).detach();
  Action& action = model_.get_started_action_set()->back();
  action.set_remains(bytes);
  // SimGrid would hold it for life to the speed that its narrowest link has now.
  action.set_bound(-1);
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
  const std::uint64_t next = finish_frame(flow);
  const auto is_contended = [](NetworkLink* link) { return shared(link).flows_in_solver > 1; };
  if (next == 0 || (has_outages_ && !std::ranges::equal(live_links(flow), flow.loaded_)) ||
      std::ranges::none_of(flow.loaded_, is_contended)) {
    constexpr double endless = 1e18;
    action.set_remains(endless);
    action.suspend();
    for (NetworkLink* link : flow.loaded_) --shared(link).flows_in_solver;
    if (next > 0) transmit(flow, next);
    return;
  }
  flow.bytes_leaving_ = next;
  flow.started_at_ = events_.now();
  const auto bytes = static_cast<double>(next);
  action.set_remains(bytes);
  action.set_last_update();
  model_.get_action_heap().update(&action, sg::Engine::get_clock() + bytes / action.get_rate(),
                                  ActionHeap::Type::normal);
}

} // namespace twinrail::models
