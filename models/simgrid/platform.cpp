#include "models/simgrid/platform.hpp"

#include <fmt/core.h>
#include <simgrid/kernel/resource/Model.hpp>
#include <simgrid/s4u/Engine.hpp>
#include <simgrid/s4u/Host.hpp>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <deque>
#include <memory_resource>

#include "models/network/queue_network.hpp"
#include "models/simgrid/flow_network.hpp"
#include "models/simgrid/versions.hpp"
#include "models/simgrid/zones.hpp"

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

NetworkLink::Sharing sharing_of(const sg::Link& link) {
  using enum sg::Link::SharingPolicy;
  const auto policy = link.get_sharing_policy();
  if (policy == FATPIPE) return NetworkLink::Sharing::unlimited;
  return policy == SHARED || policy == SPLITDUPLEX ? NetworkLink::Sharing::shared
                                                   : NetworkLink::Sharing::by_a_rule;
}

/// SimGrid can be stopped from a callback only by unwinding through it.
struct Stopped {};

} // namespace

struct Platform::Engine {
  struct Rail {
    Hosts hosts;
    std::optional<QueueNetwork> queues;
    std::deque<std::pair<const sg::Link*, NetworkLink>> links;
  };

  Engine(EventQueue& queue, std::span<const RailModel> models, std::uint32_t nodes, std::uint64_t seed)
      : events(queue), simgrid(start_simgrid()), rails(models.size()),
        alarm(std::make_shared<AlarmModel>(queue)) {
    std::vector<Hosts> hosts = build_zones(simgrid, models, nodes);
    flows.emplace(events);
    for (std::size_t rail = 0; rail < rails.size(); ++rail) {
      rails[rail].hosts = std::move(hosts[rail]);
      if (models[rail].link_model == LinkModel::queue)
        rails[rail].queues.emplace(events, models[rail], Random(seed, "queues", rail));
    }
    simgrid.add_model(alarm);
    sg::Engine::on_time_advance_cb([this](double step) { on_step(step); });
    sg::Link::on_bandwidth_change_cb([this](const sg::Link& changed) {
      if (NetworkLink** link = link_by_address.find(key_of(changed)))
        (*link)->bandwidth = changed.get_bandwidth();
    });
  }

  void on_step(double step) {
    events.advance_to(alarm->time_after(step));
    flows->finish_solved_frames();
    events.run_due_events();
    if (events.stopped()) throw Stopped();
  }

  NetworkLink& own_copy_of(const sg::Link& original, Rail& rail) {
    NetworkLink*& link = link_by_address[key_of(original)];
    if (link == nullptr) {
      link = &rail.links
                  .emplace_back(&original,
                                NetworkLink{original.get_bandwidth(),
                                            core::from_seconds(original.get_latency()), sharing_of(original)})
                  .second;
    }
    return *link;
  }

  static std::uint64_t key_of(const sg::Link& link) { return reinterpret_cast<std::uintptr_t>(&link); }

  EventQueue& events;
  sg::Engine& simgrid;
  std::vector<Rail> rails;
  std::shared_ptr<AlarmModel> alarm;
  std::optional<FlowNetwork> flows; ///< Call it once the platform has been built.
  core::FlatMap<std::uint64_t, NetworkLink*> link_by_address;
  std::pmr::monotonic_buffer_resource routes;
  std::vector<sg::Link*> route;
};

Platform::Platform(EventQueue& events, std::span<const RailModel> rails, std::uint32_t nodes,
                   std::uint64_t seed)
    : engine_(std::make_unique<Engine>(events, rails, nodes, seed)) {}

Platform::~Platform() = default;

Network& Platform::network(std::size_t rail) {
  if (auto& queues = engine_->rails[rail].queues) return *queues;
  return *engine_->flows;
}

NetworkPath Platform::path(std::size_t rail_index, Node from, Node to) {
  Engine::Rail& rail = engine_->rails[rail_index];
  NetworkPath path{.from = rail.hosts[from], .to = rail.hosts[to]};
  const auto unusable = [&](std::string_view why) {
    return PlatformError(rail_index, fmt::format("the route from host \"{}\" to \"{}\" {}",
                                                 path.from->get_name(), path.to->get_name(), why));
  };

  std::vector<sg::Link*>& route = engine_->route;
  route.clear();
  double latency = 0;
  try {
    path.from->route_to(path.to, route, &latency);
  } catch (const std::exception& error) {
    throw unusable(fmt::format("is missing ({}); add it to the platform", error.what()));
  }
  if (route.empty()) throw unusable("is missing; add it to the platform");

  const std::span links(
      std::pmr::polymorphic_allocator<NetworkLink*>(&engine_->routes).allocate(route.size()), route.size());
  path.links = links;
  path.latency = core::from_seconds(latency);
  path.bandwidth = HUGE_VAL;
  for (std::size_t hop = 0; hop < route.size(); ++hop) {
    links[hop] = &engine_->own_copy_of(*route[hop], rail);
    path.bandwidth = std::min(path.bandwidth, links[hop]->bandwidth);
    if (rail.queues && links[hop]->sharing == NetworkLink::Sharing::by_a_rule)
      throw unusable(R"(has a Wi-Fi link, which is no queue; set "model" to "flow")");
  }
  if (path.bandwidth <= 0) throw unusable("has a link with no bandwidth; give it some");
  return path;
}

double Platform::host_speed(std::size_t rail, Node node) const {
  return engine_->rails[rail].hosts[node]->get_speed();
}

void Platform::for_each_link(std::size_t rail,
                             const std::function<void(std::string_view, NetworkLink&)>& visit) {
  for (auto& [original, link] : engine_->rails[rail].links)
    visit(name_within_rail(original->get_name(), rail), link);
}

void Platform::run() {
  try {
    engine_->simgrid.run();
  } catch (const Stopped&) {
    return;
  }
}

} // namespace twinrail::models
