#include "runtime/launch/run.hpp"

#include <fmt/core.h>

#include <array>

#include "runtime/agent/real_job.hpp"
#include "runtime/drivers/simulation_process.hpp"
#include "runtime/drivers/supervisor.hpp"
#include "runtime/host/memory_need.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::runtime {
namespace {

using scenarios::Scenario;

constexpr core::Rank most_local_ranks = 512;

Run run_simulation(const Scenario& scenario, const ProgressListener& on_progress) {
  SimulationProcess process(scenario);
  while (!process.child().ended()) {
    backends::ChildProcess::wait_for_any(std::array{&process.child()}, std::chrono::milliseconds(200));
    if (on_progress) on_progress(process.delivered());
  }
  return {process.result()};
}

} // namespace

Run naming_the_file(const Scenario& scenario, const std::function<Run()>& run) {
  try {
    return run();
  } catch (const Unavailable& error) {
    throw Unavailable(fmt::format("{}: {}", scenario.source, error.what()));
  }
}

Run run_scenario(const Scenario& scenario, const ProgressListener& on_progress) {
  const bool is_real = scenario.backend != scenarios::Backend::sim;
  if (is_real && scenario.runs_program())
    return naming_the_file(scenario, [&] { return run_real_program(scenario, on_progress); });
  if (is_real && scenario.ranks > most_local_ranks) {
    throw InputError(fmt::format("{}: ranks: a real run on one machine takes at most {}; lower it, start it "
                                 "with mpirun or srun, or use --backend sim",
                                 scenario.source, most_local_ranks));
  }
  if (is_real) require_enough_memory(scenario, scenario.ranks);
  return naming_the_file(scenario, [&] {
    return is_real ? run_local_job(with_a_rail_for_each_device(scenario), on_progress)
                   : run_simulation(scenario, on_progress);
  });
}

} // namespace twinrail::runtime
