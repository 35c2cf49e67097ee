#include "scenarios/run.hpp"

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>

#include "backends/child_process.hpp"
#include "backends/shared_memory.hpp"
#include "backends/unavailable.hpp"
#include "reports/units.hpp"
#include "scenarios/input_error.hpp"
#include "scenarios/run/simulation.hpp"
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

/// Takes a child's standard error, where SimGrid explains itself before it aborts.
class CapturedErrors {
public:
  CapturedErrors() = default;
  CapturedErrors(const CapturedErrors&) = delete;
  CapturedErrors& operator=(const CapturedErrors&) = delete;
  ~CapturedErrors() { close(file_); }

  void redirect() const { dup2(file_, STDERR_FILENO); }
  std::string text() const {
    std::array<char, 16384> start{};
    return {start.data(),
            static_cast<std::size_t>(std::max<ssize_t>(0, pread(file_, start.data(), start.size(), 0)))};
  }

private:
  int file_ = memfd_create("twinrail errors", MFD_CLOEXEC);
};

[[noreturn]] void explain_failure(const Scenario& scenario, const backends::ChildProcess& child,
                                  const std::string& errors) {
  // SimGrid throws for most mistakes in a platform file, and aborts for the rest.
  constexpr std::string_view mark = "/CRITICAL] ";
  const std::size_t complaint = errors.find(mark);
  for (std::size_t i = 0; i < scenario.rails.size() && complaint != std::string::npos; ++i) {
    if (const auto* file = std::get_if<models::PlatformFile>(&scenario.rails[i].topology)) {
      const std::size_t start = complaint + mark.size();
      throw InputError(fmt::format("{}: rails.{}.platform: SimGrid rejects {}: {}", scenario.source, i,
                                   file->path, errors.substr(start, errors.find('\n', start) - start)));
    }
  }
  throw std::runtime_error(fmt::format("the simulation of {} {}{}{}", scenario.source, child.describe_end(),
                                       errors.empty() ? "" : "\n", errors));
}

Run run_simulation(const Scenario& scenario, const ProgressListener& on_progress) {
  const backends::SharedMemory shared(sizeof(std::atomic<std::uint64_t>));
  auto& delivered = *shared.at<std::atomic<std::uint64_t>>(0);
  const CapturedErrors errors;
  // The child answers with a result, or with the key and the message of a mistake in the platform.
  backends::ChildProcess child([&] {
    errors.redirect();
    try {
      return reports::to_json(simulate(scenario, delivered));
    } catch (const models::PlatformError& error) {
      return fmt::format("rails.{}.platform: {}", error.rail, error.what());
    }
  });
  while (!child.ended()) {
    backends::ChildProcess::wait_for_any(std::array{&child}, std::chrono::milliseconds(200));
    if (on_progress) on_progress(delivered);
  }
  if (!child.succeeded()) explain_failure(scenario, child, errors.text());
  if (!child.output().starts_with('{'))
    throw InputError(fmt::format("{}: {}", scenario.source, child.output()));
  return {reports::result_from_json(child.output())};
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
