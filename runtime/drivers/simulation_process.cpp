#include "runtime/drivers/simulation_process.hpp"

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "backends/posix/huge_pages.hpp"
#include "runtime/drivers/simulation.hpp"
#include "runtime/host/memory_need.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::runtime {

using scenarios::Scenario;

namespace {

constexpr char complaint_mark = '!';
constexpr char unavailable_mark = '?';

const Scenario& if_it_fits(const Scenario& scenario) {
  require_enough_memory(scenario, scenario.ranks);
  return scenario;
}

/// A large simulation otherwise spends half its time on page faults and TLB misses.
void prepare_heap(const Scenario& scenario) {
  constexpr double worth_it = 4e6;
  constexpr double margin = 3;
  const double need = least_memory_to_simulate(scenario);
  if (need > worth_it && !scenario.runs_user_code())
    backends::prefer_huge_pages(static_cast<std::size_t>(std::min(margin * need, 0.9 * physical_memory())));
}

} // namespace

SimulationProcess::SimulationProcess(const Scenario& scenario, std::optional<std::chrono::seconds> cpu_limit)
    : scenario_(if_it_fits(scenario)), shared_(sizeof(std::atomic<std::uint64_t>)),
      trace_file_(scenario.trace_file ? std::make_unique<TraceFile>(scenario, 1) : nullptr),
      trace_(trace_file_ ? std::make_unique<TraceStream>(*trace_file_, 0) : nullptr),
      errors_(memfd_create("twinrail errors", MFD_CLOEXEC)), child_([&] { return work(cpu_limit); }) {}

/// Answers with a result, or with a complaint about the platform or the program.
std::string SimulationProcess::work(std::optional<std::chrono::seconds> cpu_limit) const {
  // An application may have something of its own to say there.
  if (!scenario_.runs_user_code()) dup2(errors_.number(), STDERR_FILENO);
  if (cpu_limit) {
    const auto seconds = static_cast<rlim_t>(cpu_limit->count());
    const rlimit limit{seconds, seconds + 1};
    setrlimit(RLIMIT_CPU, &limit);
  }
  prepare_heap(scenario_);
  try {
    return reports::to_json(simulate(scenario_, counter(), trace_.get()));
  } catch (const models::PlatformError& error) {
    return fmt::format("{}{}: rails.{}.platform: {}", complaint_mark, scenario_.source, error.rail,
                       error.what());
  } catch (const InputError& error) {
    return complaint_mark + std::string(error.what());
  } catch (const Unavailable& error) {
    return unavailable_mark + std::string(error.what());
  }
}

reports::Result SimulationProcess::result() {
  if (child_.succeeded() && child_.output().starts_with(complaint_mark))
    throw InputError(child_.output().substr(1));
  if (child_.succeeded() && child_.output().starts_with(unavailable_mark))
    throw Unavailable(child_.output().substr(1));
  reports::Result result =
      child_.succeeded() ? reports::result_from_json(child_.output()) : scenario_.blank_result();
  std::vector<std::string> crashes;
  if (!child_.succeeded()) {
    refuse_bad_platform();
    result.outcome = reports::Outcome::failed;
    crashes.push_back(fmt::format("The simulation {}.", child_.describe_end()));
  }
  if (trace_) {
    trace_->close();
    trace_file_->finish(result, crashes);
  }
  if (crashes.empty()) return result;
  const std::string said = last_words();
  throw SimulationCrashed(fmt::format("the simulation of {} {}{}{}", scenario_.source, child_.describe_end(),
                                      said.empty() ? "" : "\n", said));
}

std::string SimulationProcess::last_words() const {
  std::string errors(16384, '\0');
  errors.resize(static_cast<std::size_t>(
      std::max<ssize_t>(0, pread(errors_.number(), errors.data(), errors.size(), 0))));

  return errors;
}

void SimulationProcess::refuse_bad_platform() const {
  const std::string errors = last_words();
  // SimGrid throws for most mistakes in a platform file, and aborts for the rest.
  constexpr std::string_view mark = "/CRITICAL] ";
  const std::size_t complaint = errors.find(mark);
  for (std::size_t i = 0; i < scenario_.rails.size() && complaint != std::string::npos; ++i) {
    if (const auto* file = std::get_if<models::PlatformFile>(&scenario_.rails[i].topology)) {
      const std::size_t start = complaint + mark.size();
      throw InputError(fmt::format("{}: rails.{}.platform: SimGrid rejects {}: {}", scenario_.source, i,
                                   file->path, errors.substr(start, errors.find('\n', start) - start)));
    }
  }
}

} // namespace twinrail::runtime
