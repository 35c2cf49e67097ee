#pragma once

#include "backends/posix/child_process.hpp"
#include "runtime/checker/verdict.hpp"
#include "runtime/host/job.hpp"
#include "runtime/recording/trace_file.hpp"

namespace twinrail::runtime {

/// Runs some of a job's ranks as child processes, and watches them from outside: all ranks of a job that was
/// started alone, or one under a launcher.
class Supervisor {
public:
  /// Looking takes a core from a rank, so it is done rarely.
  static constexpr std::chrono::milliseconds look_every{50};

  /// With a trace, its ranks are recorded there.
  Supervisor(const Job& job, const backends::Placement& placement, const TraceFile* trace);

  /// `ancestor` is a process from which all of the node's ranks descend.
  void start(core::Rank rank, backends::Turn turn, pid_t ancestor);
  /// Takes in what its ranks have to tell, for this long, or until one has ended or `or_until` has an event.
  void attend(std::chrono::milliseconds at_most, pollfd or_until = {-1, 0, 0});
  bool all_ended() const { return running_.empty(); }
  /// Of its own ranks, once they have ended, in the order that they were started.
  RankResults take_rank_results() { return std::move(rank_results_); }

  // Only one supervisor of a job calls these two.

  /// Stops the job if it has stalled or run out of time. The board must be up to date.
  void watch(const ProgressListener& on_progress);
  /// Takes every rank's result. Throws Unavailable if a rank could not open its rails. If a rank's
  /// last events are lost, the trace is left as one that was cut short.
  Run finish(RankResults rank_results, bool has_all_events = true);

private:
  struct Child {
    std::size_t position = 0;
    std::unique_ptr<TraceStream> trace;
    std::unique_ptr<backends::ChildProcess> process;
  };

  std::string be_rank(core::Rank rank, backends::Turn turn, pid_t ancestor, TraceStream* trace) const;
  void collect(const Child& child);
  void stop(std::string stall, core::Time at);

  const Job& job_;
  const backends::Placement& placement_;
  const TraceFile* trace_;
  core::Time stall_timeout_;
  std::vector<Child> running_;
  RankResults rank_results_;
  RunRecord record_;
  std::uint64_t progress_ = 0;
  core::Time last_progress_{};
  std::optional<core::Time> stop_requested_at_;
};

/// Runs each rank as a process on this machine.
Run run_local_job(const scenarios::Scenario& scenario, const ProgressListener& on_progress);

} // namespace twinrail::runtime
