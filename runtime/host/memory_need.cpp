#include "runtime/host/memory_need.hpp"

#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include "reports/units.hpp"
#include "scenarios/receive_memory.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::runtime {
namespace {

using scenarios::Scenario;

// Each is somewhat less than has been measured.
constexpr double bytes_for_simulated_rank = 7000;
constexpr double bytes_for_simulated_pair = 1000;
constexpr double bytes_for_open_operation = 300;
constexpr double bytes_for_fault_at_rank = 100;

struct Need {
  double bytes;
  std::string_view key;
  std::string_view what;
  std::string_view fix;
};

double address_space() {
  rlimit limit{};
  getrlimit(RLIMIT_AS, &limit);
  return static_cast<double>(limit.rlim_cur);
}

/// What one rank takes for receiving from even one peer. Shared memory takes only the pages that are used.
double least_rail_memory(const Scenario& scenario) {
  double bytes = 0;
  for (const scenarios::RailSpec& rail : scenario.rails) {
    if (rail.kind == scenarios::RailKind::ofi || rail.kind == scenarios::RailKind::verbs)
      bytes += static_cast<double>(receive_memory(scenario, rail, 1, 0).receive_buffer_bytes);
  }
  return bytes;
}

/// For one rank, on average.
std::vector<Need> needs_of(const Scenario& scenario) {
  const scenarios::Demand demand = scenario.demand();
  const double ranks = scenario.ranks;
  const double buffers = scenario.payload == scenarios::PayloadMode::checked     ? demand.buffer_bytes / ranks
                         : scenario.payload == scenarios::PayloadMode::unchecked ? 2.0 * demand.largest_buffer
                                                                                 : 0;
  const auto faults_everywhere = static_cast<double>(std::ranges::count_if(
      scenario.faults, [](const auto& fault) { return !fault.to && !acts_on_links(fault.action); }));
  std::vector<Need> needs{
      {buffers, "workload", "its buffers", R"(set "payload" to "none", or lower size, window or ranks)"},
      {demand.open_operations * bytes_for_open_operation / ranks, "workload",
       "the operations that are open at one time", "lower repeat, window or ranks"},
      {faults_everywhere * bytes_for_fault_at_rank, "faults", "each at every rank", R"(give them a "to")"}};
  if (scenario.backend == scenarios::Backend::sim) {
    needs.push_back({bytes_for_simulated_rank + demand.pairs * bytes_for_simulated_pair / ranks, "ranks",
                     "so many and their connections", "lower it"});
  } else {
    needs.push_back({least_rail_memory(scenario), "rails", "their receive buffers",
                     "lower fragment_size, receive_credits, ofi.preposted or verbs.shared_receive_buffers"});
  }
  return needs;
}

double total_of(const std::vector<Need>& needs) {
  double total = 0;
  for (const Need& need : needs) total += need.bytes;
  return total;
}

/// The message names the largest.
void require_within(double room, std::string_view limit, const std::vector<Need>& needs, double ranks,
                    const Scenario& scenario) {
  const double total = total_of(needs) * ranks;
  if (total <= room) return;
  const Need& largest = *std::ranges::max_element(needs, {}, &Need::bytes);
  throw InputError(fmt::format("{}: {}: with {}, the run needs at least {} of memory and {} {}; {}",
                               scenario.source, largest.key, largest.what, reports::format_size(total), limit,
                               reports::format_size(room), largest.fix));
}

} // namespace

double physical_memory() {
  return static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
}

double least_memory_to_simulate(const Scenario& scenario) {
  return total_of(needs_of(scenario)) * scenario.ranks;
}

void require_enough_memory(const Scenario& scenario, core::Rank ranks_here) {
  std::vector<Need> needs = needs_of(scenario);
  require_within(physical_memory(), "there is", needs, ranks_here, scenario);

  if (const auto* call = std::get_if<scenarios::ApplicationCall>(&scenario.workload)) {
    needs.push_back({static_cast<double>(scenario.catalog.application(call->name).stack_size), "ranks",
                     "a stack for each", "lower it, or the application's stack_size"});
  }
  // That limit is for each process.
  require_within(address_space(), "ulimit -v allows", needs,
                 scenario.backend == scenarios::Backend::sim ? ranks_here : 1, scenario);
}

} // namespace twinrail::runtime
