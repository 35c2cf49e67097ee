#include "studies/analysis/idle_network.hpp"

#include "backends/posix/shared_memory.hpp"
#include "studies/analysis/report.hpp"
#include "studies/analysis/trace_analysis.hpp"
#include "studies/pool/simulation_pool.hpp"

namespace twinrail::studies {
namespace {

using reports::timeline::LoneMessage;
using scenarios::Scenario;
using scenarios::Verb;

/// Each receiver tells the next sender to begin, with tag 0. The tags of the messages count from 1.
scenarios::Script script_for(const std::vector<LoneMessage>& messages) {
  scenarios::Script script;
  core::Tag tag = 0;
  core::Rank last_receiver = messages.front().from;
  for (const auto& [from, to, size, is_synchronous] : messages) {
    if (from != last_receiver) {
      script[last_receiver].push_back({.verb = Verb::isend, .to = from, .size = 0});
      script[from].push_back({.verb = Verb::recv, .from = last_receiver, .size = 0});
    }
    script[from].push_back(
        {.verb = is_synchronous ? Verb::ssend : Verb::isend, .to = to, .tag = ++tag, .size = size});
    script[to].push_back({.verb = Verb::recv, .from = from, .tag = tag, .size = size});
    last_receiver = to;
  }
  return script;
}

Scenario without_trouble(const Scenario& scenario) {
  Scenario idle{.catalog = scenario.catalog,
                .seed = scenario.seed,
                .ranks = scenario.ranks,
                .ranks_per_node = scenario.ranks_per_node,
                .mapping = scenario.mapping,
                .node = scenario.node,
                .payload = scenarios::PayloadMode::none,
                .rails = scenario.rails,
                .protocol = scenario.protocol};
  idle.name = "idle";
  static_cast<scenarios::PolicyChoice&>(idle.protocol) = {.congestion_control = "none"};
  for (scenarios::RailSpec& rail : idle.rails) {
    rail.loss = 0;
    rail.connect_time.reset();
    rail.can_get = rail.can_get && !rail.can_lose();
    rail.buffer.reset();
    rail.on_full = models::OnFull::drop;
    rail.ecn.reset();
  }
  return idle;
}

} // namespace

reports::timeline::IdleNetwork idle_network_of(const Scenario& scenario) {
  return [idle = without_trouble(scenario)](const std::vector<LoneMessage>& messages) {
    const backends::MemoryFile trace;
    Scenario run = idle;
    run.workload = script_for(messages);
    run.trace_file = trace.own_path();
    std::vector<core::Time> latencies;
    if (!SimulationPool(1).run_one(std::move(run)).result.passed) return latencies;

    const TraceAnalysis seen = analyse_trace(trace.own_path(), {}, SIZE_MAX);
    latencies.resize(messages.size());
    for (const reports::timeline::Message& message : seen.history.messages) {
      if (message.tag > 0) latencies[static_cast<std::size_t>(message.tag) - 1] = message.latency();
    }
    return latencies;
  };
}

} // namespace twinrail::studies
