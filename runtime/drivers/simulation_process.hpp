#pragma once

#include <atomic>

#include "backends/posix/child_process.hpp"
#include "backends/posix/descriptor.hpp"
#include "runtime/recording/trace_file.hpp"

namespace twinrail::runtime {

/// The process of a simulation ended without a result.
class SimulationCrashed : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// One simulation, under way in a child process.
class SimulationProcess {
public:
  /// The scenario must outlive it. With `cpu_limit`, a simulation that needs more counts as crashed.
  explicit SimulationProcess(const scenarios::Scenario& scenario,
                             std::optional<std::chrono::seconds> cpu_limit = {});
  SimulationProcess(const SimulationProcess&) = delete;
  SimulationProcess& operator=(const SimulationProcess&) = delete;
  ~SimulationProcess() = default;

  backends::ChildProcess& child() { return child_; }
  std::uint64_t delivered() const { return counter(); }
  /// Once, when the child has ended. Throws InputError for a mistake in a platform file, or
  /// SimulationCrashed.
  reports::Result result();

private:
  std::atomic<std::uint64_t>& counter() const { return *shared_.at<std::atomic<std::uint64_t>>(0); }
  std::string work(std::optional<std::chrono::seconds> cpu_limit) const;
  std::string last_words() const;
  void refuse_bad_platform() const;

  const scenarios::Scenario& scenario_;
  backends::SharedMemory shared_;
  std::unique_ptr<TraceFile> trace_file_;
  std::unique_ptr<TraceStream> trace_;
  /// Takes the child's standard error, where SimGrid explains itself before it aborts.
  backends::Descriptor errors_;
  backends::ChildProcess child_;
};

} // namespace twinrail::runtime
