#include "scenarios/run.hpp"

#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>

#include "reports/units.hpp"
#include "scenarios/run/simulation_process.hpp"
#include "scenarios/run/supervisor.hpp"
#include "twinrail/errors.hpp"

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

/// What one rank takes for receiving from even one peer. Shared memory takes only the pages that are used.
double least_rail_memory(const Scenario& scenario) {
  double bytes = 0;
  for (const RailSpec& rail : scenario.rails) {
    const core::RailNeeds needs = scenario.needs_of(rail);
    const std::uint32_t shared = rail.settings.verbs.shared_receive_buffers;
    const double buffers = rail.kind == RailKind::ofi     ? rail.settings.ofi.preposted
                           : rail.kind == RailKind::verbs ? (shared > 0 ? shared : needs.receive_buffers)
                                                          : 0;
    bytes += buffers * needs.buffer_payload;
  }
  return bytes;
}

Run run_simulation(const Scenario& scenario, const ProgressListener& on_progress) {
  SimulationProcess process(scenario);
  while (!process.child().ended()) {
    backends::ChildProcess::wait_for_any(std::array{&process.child()}, std::chrono::milliseconds(200));
    if (on_progress) on_progress(process.delivered());
  }
  return {process.result()};
}

} // namespace

void require_buffers_fit(const Scenario& scenario, core::Rank ranks_here) {
  if (const double bytes = least_rail_memory(scenario) * ranks_here;
      scenario.backend != Backend::sim && bytes > usable_memory()) {
    throw InputError(
        fmt::format("{}: rails: their receive buffers need {} of memory and there is {}; lower "
                    "fragment_size, receive_credits, ofi.preposted or verbs.shared_receive_buffers",
                    scenario.source, reports::format_size(bytes), reports::format_size(usable_memory())));
  }
  if (scenario.payload == PayloadMode::none) return;
  const Demand demand = demand_of(scenario.workload, scenario.ranks);
  const double bytes = scenario.payload == PayloadMode::checked
                           ? demand.buffer_bytes * ranks_here / scenario.ranks
                           : 2.0 * ranks_here * static_cast<double>(demand.largest_buffer);
  if (bytes <= usable_memory()) return;
  throw InputError(fmt::format(
      R"({}: workload: its buffers need {} of memory and there is {}; set "payload" to "none", or lower )"
      "size, window or ranks",
      scenario.source, reports::format_size(bytes), reports::format_size(usable_memory())));
}

Run naming_the_file(const Scenario& scenario, const std::function<Run()>& run) {
  try {
    return run();
  } catch (const Unavailable& error) {
    throw Unavailable(fmt::format("{}: {}", scenario.source, error.what()));
  }
}

Run run_scenario(const Scenario& scenario, const ProgressListener& on_progress) {
  const bool is_real = scenario.backend != Backend::sim;
  if (is_real && scenario.ranks > most_local_ranks) {
    throw InputError(fmt::format("{}: ranks: a real run on one machine takes at most {}; lower it, start it "
                                 "with mpirun or srun, or use --backend sim",
                                 scenario.source, most_local_ranks));
  }
  require_buffers_fit(scenario, scenario.ranks);
  return naming_the_file(scenario, [&] {
    return is_real ? run_local_job(with_a_rail_for_each_device(scenario), on_progress)
                   : run_simulation(scenario, on_progress);
  });
}

} // namespace twinrail::scenarios
