#include "models/flow_network.hpp"

#include <fmt/core.h>
#include <simgrid/kernel/resource/Model.hpp>
#include <simgrid/s4u/Comm.hpp>
#include <simgrid/s4u/Engine.hpp>
#include <simgrid/s4u/Host.hpp>

#include <algorithm>
#include <csignal>

#include "core/flat_map.hpp"
#include "models/simgrid_platform.hpp"

namespace twinrail::models {
namespace {

namespace sg = simgrid::s4u;
using simgrid::kernel::resource::Action;
using simgrid::kernel::resource::ActionHeap;
using simgrid::kernel::resource::Model;

/// SimGrid's defaults imitate TCP and turn 1 us into 13. These make a transfer take bytes / bandwidth.
sg::Engine& start_simgrid() {
  std::vector<std::string> arguments{"twinrail",
                                     "--log=root.thres:error",
                                     "--log=no_loc",
                                     "--cfg=network/model:CM02",
                                     "--cfg=network/crosstraffic:0",
                                     "--cfg=network/TCP-gamma:0",
                                     "--cfg=network/latency-factor:0",
                                     "--cfg=surf/precision:1e-12"};
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) argv.push_back(argument.data());
  int argc = static_cast<int>(argv.size());
  argv.push_back(nullptr);
  // Never destroyed: taking flows apart one by one costs time in the square of their number.
  static auto* const engine = new sg::Engine(&argc, argv.data());
  // Its handlers talk about actors and stack sizes, neither of which applies here.
  for (const int signal : {SIGINT, SIGSEGV, SIGBUS}) (void)std::signal(signal, SIG_DFL);
  return *engine;
}

Model& network_model(const sg::Engine& engine) {
  const auto& models = engine.get_all_models();
  return **std::find_if(models.begin(), models.end(),
                        [](const Model* model) { return model->get_name().starts_with("Network"); });
}

/// A model without resources, which makes SimGrid stop at our next event. SimGrid's own timers do not
/// keep ties in order.
class AlarmModel final : public Model {
public:
  explicit AlarmModel(const EventQueue& events) : Model("twinrail events"), events_(events) {}

  double next_occurring_event(double now) override {
    const Time next = events_.next_time();
    wait_ = next == core::never ? -1 : std::max(0.0, core::to_seconds(next) - now);
    return wait_;
  }
  void update_actions_state(double /*now*/, double /*delta*/) override {}

  /// Our time after a step. A step that ends at an event takes its exact time, which a double cannot hold.
  Time time_after(double step) const {
    if (wait_ >= 0 && step >= wait_) return events_.next_time();
    return std::clamp(core::from_seconds(sg::Engine::get_clock()), events_.now(), events_.next_time());
  }

private:
  const EventQueue& events_;
  double wait_ = -1;
};

/// SimGrid can be stopped from a callback only by unwinding through it.
struct Stopped {};

} // namespace

// A SimGrid communication for each frame would have the whole network solved again at each start and
// end. A flow keeps one for life instead: its action is re-armed for the next frame, or suspended.
struct FlowNetwork::Engine {
  Engine(EventQueue& queue, std::span<const RailModel> rails, std::uint32_t nodes)
      : events(queue), simgrid(start_simgrid()), hosts(build_platform(simgrid, rails, nodes)),
        model(network_model(simgrid)), alarm(std::make_shared<AlarmModel>(queue)) {
    simgrid.add_model(alarm);
    sg::Engine::on_time_advance_cb([this](double step) { on_step(step); });
  }

  void on_step(double step) {
    events.advance_to(alarm->time_after(step));
    finished.clear();
    while (Action* action = model.extract_done_action()) finished.push_back(action);
    for (Action* action : finished) rearm(*action);
    events.run_due_events();
    if (events.stopped()) throw Stopped();
  }

  void rearm(Action& action) {
    // Extraction has unlinked it, and set_state expects it on a list.
    action.get_state_set()->push_back(action);
    action.set_state(Action::State::STARTED);
    const auto bytes = static_cast<double>(flows[key_of(action)]->on_transmitted());
    if (bytes == 0) {
      constexpr double endless = 1e18;
      action.set_remains(endless);
      action.suspend();
      return;
    }
    action.set_remains(bytes);
    action.set_last_update();
    model.get_action_heap().update(&action, sg::Engine::get_clock() + bytes / action.get_rate(),
                                   ActionHeap::Type::normal);
  }

  static std::uint64_t key_of(const Action& action) { return reinterpret_cast<std::uintptr_t>(&action); }

  EventQueue& events;
  sg::Engine& simgrid;
  std::vector<Hosts> hosts;
  Model& model;
  std::shared_ptr<AlarmModel> alarm;
  core::FlatMap<std::uint64_t, Flow*> flows;
  std::vector<Action*> finished;
  std::vector<sg::Link*> route;
};

FlowNetwork::FlowNetwork(EventQueue& events, std::span<const RailModel> rails, std::uint32_t nodes)
    : engine_(std::make_unique<Engine>(events, rails, nodes)) {}

FlowNetwork::~FlowNetwork() = default;

FlowNetwork::Path FlowNetwork::path(std::size_t rail, Node from, Node to) {
  const sg::Host* source = engine_->hosts[rail][from];
  const sg::Host* destination = engine_->hosts[rail][to];
  const auto unusable = [&](std::string_view why) {
    return PlatformError(rail, fmt::format("the route from host \"{}\" to \"{}\" {}", source->get_name(),
                                           destination->get_name(), why));
  };

  std::vector<sg::Link*>& links = engine_->route;
  links.clear();
  double latency = 0;
  try {
    source->route_to(destination, links, &latency);
  } catch (const std::exception& error) {
    throw unusable(fmt::format("is missing ({}); add it to the platform", error.what()));
  }
  if (links.empty()) throw unusable("is missing; add it to the platform");

  double bandwidth = links.front()->get_bandwidth();
  for (const sg::Link* link : links) bandwidth = std::min(bandwidth, link->get_bandwidth());
  if (bandwidth <= 0) throw unusable("has a link with no bandwidth; give it some");
  return {core::from_seconds(latency), bandwidth};
}

void FlowNetwork::transmit(Flow& flow, std::size_t rail, Node from, Node to, std::uint64_t bytes) {
  if (auto* action = static_cast<Action*>(flow.action_)) {
    action->set_remains(static_cast<double>(bytes));
    action->set_last_update();
    action->set_last_value(0);
    action->resume();
    return;
  }
  // The reference is kept for good, since dropping an unfinished communication crashes.
  sg::Comm::sendto_async(engine_->hosts[rail][from], engine_->hosts[rail][to], bytes).detach();
  Action& action = engine_->model.get_started_action_set()->back();
  flow.action_ = &action;
  engine_->flows[Engine::key_of(action)] = &flow;
}

void FlowNetwork::run() {
  try {
    engine_->simgrid.run();
  } catch (const Stopped&) {
    return;
  }
}

} // namespace twinrail::models
