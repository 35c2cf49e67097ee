#pragma once

#include "runtime/host/job.hpp"
#include "runtime/host/real_host.hpp"
#include "runtime/session/runner.hpp"

namespace twinrail::runtime {

/// Drives one rank in a real process: it polls the session, keeps the job's board up to date, and meets the
/// other ranks at the barriers.
class RealRank final : private scenarios::Clock, private Waiter::Source {
public:
  using RunnerFactory = std::function<std::unique_ptr<Runner>(Session&, const RealHost&)>;

  RealRank(const Job& job, core::Rank rank, RealRails rails, const backends::Sleeper& sleeper,
           bool shares_its_core, TraceStream* trace, const RunnerFactory& make_runner);

  /// Until the job is over or told to stop, or a fault kills the rank.
  RankResult run();
  // The three parts of `run`, for a rank that lives inside an MPI program.
  void begin();
  /// True if the program is to run until its next call, and false if the job is over for this rank.
  bool proceed();
  RankResult end();

  const RealRailView& rails() const { return rails_; }

private:
  core::Time now() override { return board_.now(); }
  std::uint64_t serve() override { return activity(); }
  void prepare_to_sleep(Waiter::Sleep& sleep) override;

  /// Says whether the runner may be able to go on.
  bool turn() {
    const bool has_completed = session_.faults() != nullptr ? turn_with_faults() : runner_->poll(now_);
    if (--turns_until_upkeep_ > 0) return has_completed;
    // A rank that can go on must not fall asleep.
    if (has_completed) waiter_.note_activity();
    upkeep();
    // The upkeep also serves an application's connections, which it may be waiting for.
    return has_completed || waiter_.sources() > 1;
  }
  [[gnu::noinline]] void upkeep();
  [[gnu::noinline]] bool turn_with_faults();
  void obey_faults();
  void drain();
  void start_together();
  void compute();
  void excuse_until(core::Time end);
  void stay_away_until(core::Time end);
  void meet_at(backends::Barrier barrier);
  void meet_without_polling(backends::Barrier barrier);
  std::uint64_t activity() const { return session_.progress_count() + rails_.activity(); }

  const backends::JobBoard& board_;
  core::Rank rank_;
  backends::JobBoard::Seat& seat_;
  int turns_per_upkeep_;
  const backends::Sleeper& sleeper_;
  TraceStream* trace_;
  Waiter waiter_;
  SampledLatency latency_;
  RealHost host_;
  RealRailView rails_;
  Session session_;
  std::unique_ptr<Runner> runner_;

  core::Time now_;
  int turns_until_upkeep_ = 1;
  std::uint64_t outages_ = 0;
  bool stopping_ = false;
};

} // namespace twinrail::runtime
