#include "models/simgrid/platform.hpp"

#include <simgrid/kernel/resource/Model.hpp>
#include <simgrid/s4u/Engine.hpp>
#include <simgrid/s4u/Host.hpp>

#include <algorithm>
#include <csignal>
#include <deque>

#include "models/queues/queue_network.hpp"
#include "models/simgrid/flow_network.hpp"
#include "models/simgrid/platform_routes.hpp"
#include "models/simgrid/versions.hpp"

namespace twinrail::models {
namespace {

namespace sg = simgrid::s4u;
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
                                     any_simgrid::picosecond_precision};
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

struct Platform::Engine {
  Engine(EventQueue& queue, std::span<const RailModel> rails, std::uint32_t nodes, std::uint64_t seed)
      : events(queue), simgrid(start_simgrid()), alarm(std::make_shared<AlarmModel>(queue)) {
    for (std::size_t rail = 0; rail < rails.size(); ++rail) {
      if (const auto* file = std::get_if<PlatformFile>(&rails[rail].topology))
        loaded = load_platform_file(rail, *file, nodes);
    }
    flows.emplace(events);
    for (const RailModel& rail : rails) routes.push_back(make_routes(rail, routes.size(), nodes, seed));
    simgrid.add_model(alarm);
    sg::Engine::on_time_advance_cb([this](double step) { on_step(step); });
  }

  std::unique_ptr<Routes> make_routes(const RailModel& model, std::size_t rail, std::uint32_t nodes,
                                      std::uint64_t seed) {
    if (std::holds_alternative<WithinNode>(model.topology)) return nullptr;
    Network* network = &*flows;
    if (model.link_model == LinkModel::queue)
      network = &queues.emplace_back(events, model, Random(seed, "queues", rail));
    has_flows = has_flows || model.link_model == LinkModel::flow;
    if (std::holds_alternative<PlatformFile>(model.topology)) {
      auto of_file = std::make_unique<PlatformRoutes>(*network, rail, loaded);
      routes_of_file = of_file.get();
      return of_file;
    }
    auto generated = std::make_unique<GraphRoutes>(*network, model, nodes);
    if (model.routes_each_packet()) queues.back().route_each_packet(*generated);
    return generated;
  }

  void on_step(double step) {
    events.advance_to(alarm->time_after(step));
    if (routes_of_file != nullptr) routes_of_file->follow_latency_profiles();
    flows->finish_solved_frames();
    events.run_due_events();
    // Where all rails have queues and no platform changes by itself, SimGrid has nothing to add. A step of
    // its own costs more than most events.
    while (routes_of_file == nullptr && !has_flows && !events.stopped() &&
           events.next_time() != core::never) {
      events.advance_to(events.next_time());
      events.run_due_events();
    }
    if (events.stopped()) throw Stopped();
  }

  EventQueue& events;
  sg::Engine& simgrid;
  std::shared_ptr<AlarmModel> alarm;
  LoadedPlatform loaded; ///< Empty without a platform file.
  PlatformRoutes* routes_of_file = nullptr;
  std::optional<FlowNetwork> flows; ///< Made once the file has been loaded.
  bool has_flows = false;
  std::deque<QueueNetwork> queues;
  std::vector<std::unique_ptr<Routes>> routes; ///< By rail.
};

Platform::Platform(EventQueue& events, std::span<const RailModel> rails, std::uint32_t nodes,
                   std::uint64_t seed)
    : engine_(std::make_unique<Engine>(events, rails, nodes, seed)) {}

Platform::~Platform() = default;

Routes* Platform::routes(std::size_t rail) { return engine_->routes[rail].get(); }

double Platform::host_speed(Node node) const { return engine_->loaded.hosts[node]->get_speed(); }

const std::vector<std::string>& Platform::notes() const { return engine_->loaded.notes; }

void Platform::count_flows_on_links() { engine_->flows->count_on_links(); }

std::optional<std::uint64_t> Platform::flows_that_slowed_solver() const {
  // A flow costs the solver about a tenth of what a frame costs the rest.
  constexpr std::uint64_t solved_for_each_frame = 100;
  constexpr std::uint64_t solved_in_a_second = 3'000'000;
  const FlowNetwork::Effort& effort = engine_->flows->effort();
  const bool was_slow =
      effort.flows_solved > std::max(solved_in_a_second, solved_for_each_frame * effort.frames);
  return was_slow ? std::optional(effort.most_flows) : std::nullopt;
}

void Platform::run() {
  try {
    engine_->simgrid.run();
  } catch (const Stopped&) {
    return;
  }
}

} // namespace twinrail::models
