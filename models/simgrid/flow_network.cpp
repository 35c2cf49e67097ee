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
  hand_over_frames_on(shared(&link));
  // Such a link does not know who crosses it.
  if (link.sharing == NetworkLink::Sharing::unlimited) {
    for (SharedLink& other : links_) hand_over_frames_on(other);
  }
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
  flow.rate_alone_ = narrowest_now(flow.loaded_);
  ++effort_.frames;
  if (SharedLink* link = link_to_share(flow)) return join_share(flow, *link);
  // At no bandwidth it waits in the solver, which notices when the platform gives it some.
  if (claim_links(flow) && flow.rate_alone_ > 0) {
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
  bool has_marked = false;
  // Its old marks go first, so that only a route with one link twice finds itself in its way.
  for (NetworkLink* link : flow.loaded_) {
    if (shared(link).last_user == &flow) shared(link).last_user = nullptr;
  }
  for (NetworkLink* link : flow.loaded_) {
    if (link->sharing == NetworkLink::Sharing::unlimited) continue;
    hand_over_frames_on(shared(link));
    const Flow* other = std::exchange(shared(link).last_user, &flow);
    has_marked = true;
    is_alone = is_alone && shared(link).flows_in_solver == 0 && other != &flow;
  }
  // Without a mark it could not be found when a speed changes.
  return is_alone && has_marked;
}

void FlowNetwork::hand_over_frames_on(SharedLink& link) {
  if (link.share) hand_over(*link.share);
  Flow* flow = link.last_user;
  if (!is_outside_solver(flow)) return;
  if (flow->share_ != nullptr) return hand_over(static_cast<Share&>(*flow->share_));
  const Time left = std::exchange(flow->alone_until_, Time::min()) - events_.now();
  hand_to_solver(*flow, core::to_seconds(left) * flow->rate_alone_);
}

void FlowNetwork::hand_over(Share& share) {
  // A frame that ends at this very instant stays, as one that is alone does.
  std::vector<Flow*> ending;
  if (share.ends_at == events_.now()) share.take_ended(events_.now(), ending);
  share.ends_at = core::never;
  share.take_all(events_.now(), [this](Flow& flow, double bytes) {
    flow.share_ = nullptr;
    hand_to_solver(flow, bytes);
  });
  for (Flow* flow : ending) {
    flow->share_ = nullptr;
    flow->alone_until_ = events_.now();
    events_.schedule<&Flow::on_end_alone>(events_.now(), *flow);
  }
}

bool FlowNetwork::is_used_outside_solver(const SharedLink& link) const {
  return (link.share && !link.share->empty()) || is_outside_solver(link.last_user);
}

FlowNetwork::SharedLink* FlowNetwork::link_to_share(const Flow& flow) const {
  // After an outage, a link's `last_user` may have moved to another route.
  if (has_outages_) return nullptr;
  SharedLink* meeting = nullptr;
  for (NetworkLink* link : flow.loaded_) {
    if (!is_used_outside_solver(shared(link))) continue;
    if (meeting != nullptr) return nullptr;
    meeting = &shared(link);
  }
  if (meeting == nullptr || meeting->speed() != flow.rate_alone_) return nullptr;

  const Flow* other = meeting->last_user;
  if (is_outside_solver(other) && (other->share_ != nullptr || other->rate_alone_ != meeting->speed()))
    return nullptr;
  const auto needs_solver = [&](NetworkLink* link) {
    return link->sharing != NetworkLink::Sharing::unlimited &&
           (shared(link).flows_in_solver > 0 || std::ranges::count(flow.loaded_, link) > 1);
  };
  return std::ranges::none_of(flow.loaded_, needs_solver) ? meeting : nullptr;
}

void FlowNetwork::join_share(Flow& flow, SharedLink& link) {
  if (!link.share) link.share = std::make_unique<Share>(*this);
  const auto add = [&](Flow& member, double bytes) {
    member.share_ = link.share.get();
    link.share->add(member, bytes, link.speed(), events_.now());
  };
  if (Flow* other = link.last_user; is_outside_solver(other))
    add(*other,
        core::to_seconds(std::exchange(other->alone_until_, Time::min()) - events_.now()) * link.speed());
  add(flow, static_cast<double>(flow.bytes_leaving_));
  for (NetworkLink* own : flow.loaded_) {
    if (own->sharing != NetworkLink::Sharing::unlimited)
      shared(own).last_user = own != &link ? &flow : nullptr;
  }
  schedule_end(*link.share);
}

void FlowNetwork::schedule_end(Share& share) {
  const Time end = share.next_end();
  if (std::exchange(share.ends_at, end) != end && end != core::never)
    events_.schedule<&Share::on_end>(end, share);
}

void FlowNetwork::Share::on_end() {
  // Events cannot be taken back, and frames may have come or been handed over since.
  if (ends_at != network.events_.now()) return;
  std::vector<Flow*>& ended = network.ended_;
  ended.clear();
  take_ended(std::exchange(ends_at, core::never), ended);
  for (Flow* flow : ended) flow->share_ = nullptr;
  network.schedule_end(*this);
  for (Flow* flow : ended) {
    if (const std::uint64_t next = network.finish_frame(*flow); next > 0) network.transmit(*flow, next);
  }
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
  count_in_solver(flow, 1);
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
  // A platform's own route is used where it can be, so that SimGrid shares the links as it would by itself.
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

void FlowNetwork::count_in_solver(const Flow& flow, int change) {
  for (NetworkLink* link : flow.loaded_) shared(link).flows_in_solver += change;
  flows_in_solver_ += change;
  effort_.most_flows = std::max(effort_.most_flows, flows_in_solver_);
  if (std::exchange(solver_changed_at_, events_.now()) != events_.now())
    effort_.flows_solved += flows_in_solver_;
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
    count_in_solver(flow, -1);
    if (next > 0) transmit(flow, next);
    return;
  }
  ++effort_.frames;
  flow.bytes_leaving_ = next;
  flow.started_at_ = events_.now();
  const auto bytes = static_cast<double>(next);
  action.set_remains(bytes);
  action.set_last_update();
  model_.get_action_heap().update(&action, sg::Engine::get_clock() + bytes / action.get_rate(),
                                  ActionHeap::Type::normal);
}

} // namespace twinrail::models
