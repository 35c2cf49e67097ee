#include "scenarios/run.hpp"

#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>

#include "backends/unavailable.hpp"
#include "reports/units.hpp"
#include "scenarios/input_error.hpp"
#include "scenarios/run/simulation_process.hpp"
#include "scenarios/run/supervisor.hpp"

namespace twinrail::scenarios {
namespace {

constexpr core::Rank most_local_ranks = 512;

double usable_memory() {
  rlimit address_space{};
  getrlimit(RLIMIT_AS, &address_space);
  const double physical =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  return std::min(physical, static_cast<double>(address_space.rlim_cur));
}

void require_buffers_fit(const Scenario& scenario) {
  if (scenario.payload == PayloadMode::none) return;
  const Demand demand = demand_of(scenario.workload, scenario.ranks);
  const double bytes = scenario.payload == PayloadMode::checked
                           ? demand.buffer_bytes
                           : 2.0 * scenario.ranks * static_cast<double>(demand.largest_buffer);
  if (bytes <= usable_memory()) return;
  throw InputError(fmt::format(
      R"({}: workload: its buffers need {} of memory and there is {}; set "payload" to "none", or lower )"
      "size, window or ranks",
      scenario.source, reports::format_size(bytes), reports::format_size(usable_memory())));
}

Run run_simulation(const Scenario& scenario, const ProgressListener& on_progress) {
  SimulationProcess process(scenario);
  while (!process.child().ended()) {
    backends::ChildProcess::wait_for_any(std::array{&process.child()}, std::chrono::milliseconds(200));
    if (on_progress) on_progress(process.delivered());
  }
  return {process.result()};
}

void require_local_backend(const Scenario& scenario) {
  for (const RailSpec& rail : scenario.rails) {
    if (rail.kind == RailKind::shm) continue;
    throw BackendUnavailable(fmt::format("{}: rail {} needs the {} backend, which this build does not have; "
                                         "use --backend sim or --backend shm",
                                         scenario.source, rail.name, name_of(rail.kind)));
  }
  if (scenario.ranks > most_local_ranks) {
    throw InputError(
        fmt::format("{}: ranks: a real run on one machine takes at most {}; lower it, or use --backend sim",
                    scenario.source, most_local_ranks));
  }
}

} // namespace

Run run_scenario(const Scenario& scenario, const ProgressListener& on_progress) {
  if (scenario.backend != Backend::sim) require_local_backend(scenario);
  require_buffers_fit(scenario);
  try {
    return scenario.backend == Backend::sim ? run_simulation(scenario, on_progress)
                                            : run_local_job(scenario, on_progress);
  } catch (const backends::Unavailable& error) {
    throw BackendUnavailable(fmt::format("{}: {}", scenario.source, error.what()));
  }
}

} // namespace twinrail::scenarios
