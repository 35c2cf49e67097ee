#pragma once

#include <deque>

#include "runtime/mpirun/program_job.hpp"
#include "runtime/program/program_runner.hpp"

namespace twinrail::runtime {

/// The processes of a simulated MPI program. Between MPI_Init and MPI_Finalize only one of them runs at a
/// time: the one whose next call the simulation is waiting for. Inside those two, all run freely, since they
/// wait for each other in their launcher.
class SimulatedJob {
public:
  /// Throws InputError and Unavailable.
  explicit SimulatedJob(const scenarios::Scenario& scenario);

  Caller& caller(core::Rank rank) { return processes_[static_cast<std::size_t>(rank)]; }
  /// A process has ended early or hangs, so the simulation cannot go on.
  bool has_failed() const { return hang_ || job_.first_to_fail(); }
  /// Adds to the results what was wrong with the processes' ends. If the run was whole, it waits for those.
  void add_endings(RankResults& results, bool was_cut_short);

private:
  using WallClock = std::chrono::steady_clock;

  class Process final : public Caller {
  public:
    Process(SimulatedJob& job, core::Rank rank) : job_(job), rank_(rank), member_(job.job_.member(rank)) {}

    const Call* next_call(bool is_free) override;
    OwnBytes take_bytes(const Call& send) override;
    void answer(core::Time since_start, std::span<const Messenger::Ended> ended) override;
    bool can_finalize() const override { return job_.finalizing_ == job_.processes_.size(); }

    /// Whether a call may come that has not been read yet.
    bool may_call() const { return member_.process && !pending_ && !has_closed_; }
    const backends::ByteStream& stream() const { return *member_.process; }
    void read_call();
    /// Since it was last asked. One that has not reached MPI_Init yet is taken to be working.
    bool has_worked();

  private:
    void await_turns_end();
    void await_call_while_free();

    SimulatedJob& job_;
    core::Rank rank_;
    ProgramJob::Member& member_;
    std::optional<Call> taken_;
    std::optional<Call> pending_;
    bool has_closed_ = false;
    core::Time processor_time_{};
  };

  void hear_free_processes();
  void begin_free_phase();
  bool is_at_rest() const;

  core::Time timeout_;
  ProgramJob job_;
  std::deque<Process> processes_;
  std::size_t finalizing_ = 0;
  std::optional<std::pair<core::Rank, std::string>> hang_;

  // Of the present free phase.
  WallClock::time_point began_at_;
  WallClock::time_point last_answer_at_;
  WallClock::time_point last_work_at_;
  bool has_traffic_ = false;
};

} // namespace twinrail::runtime
