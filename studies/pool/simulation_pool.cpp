#include "studies/pool/simulation_pool.hpp"

#include <deque>
#include <utility>

#include "runtime/drivers/simulation_process.hpp"

namespace twinrail::studies {
namespace {

using scenarios::Scenario;

struct Experiment {
  Experiment(Scenario scenario, std::optional<std::chrono::seconds> cpu_limit)
      : trial{std::move(scenario)}, process(trial.scenario, cpu_limit) {}

  Trial& conclude() {
    try {
      trial.result = process.result();
    } catch (const runtime::SimulationCrashed& crash) {
      trial.crashed = true;
      trial.result = trial.scenario.blank_result();
      trial.result.outcome = reports::Outcome::violated;
      trial.result.diagnosis = {crash.what()};
    }
    return trial;
  }

  Trial trial;
  runtime::SimulationProcess process;
};

} // namespace

void SimulationPool::run(const Source& source, const Sink& sink) const {
  // Finished runs wait behind a slow one, but only so many: each holds a file and its scenario.
  const std::size_t most_open = jobs_ + 32;
  std::deque<Experiment> open;
  for (bool exhausted = false; !exhausted || !open.empty();) {
    std::vector<backends::ChildProcess*> running;
    for (Experiment& experiment : open) {
      if (!experiment.process.child().ended()) running.push_back(&experiment.process.child());
    }
    while (!exhausted && running.size() < jobs_ && open.size() < most_open) {
      std::optional<Scenario> next = source();
      exhausted = !next;
      if (next) running.push_back(&open.emplace_back(std::move(*next), cpu_limit_).process.child());
    }
    for (; !open.empty() && open.front().process.child().ended(); open.pop_front()) {
      if (!sink(open.front().conclude())) return;
    }
    if (!running.empty()) backends::ChildProcess::wait_for_any(running, std::chrono::seconds(1));
  }
}

Trial SimulationPool::run_one(Scenario scenario) const {
  std::optional<Scenario> only(std::move(scenario));
  Trial done;
  run([&] { return std::exchange(only, std::nullopt); },
      [&](Trial& trial) {
        done = std::move(trial);
        return true;
      });
  return done;
}

} // namespace twinrail::studies
