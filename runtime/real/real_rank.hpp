#pragma once

#include "runtime/host/job.hpp"
#include "runtime/workload/workload_runner.hpp"
#include "runtime/session/rank_faults.hpp"

namespace twinrail::scenarios {

/// One rank as a real process: polls without pause while there is work, and sleeps when there is none.
class RealRank final : private Clock {
public:
  RealRank(const Job& job, core::Rank rank, const RealRails& rails, const backends::Sleeper& sleeper,
           bool shares_its_core, TraceStream* trace);

  /// Until the job is over or told to stop, or a fault kills the rank.
  RankReport run();

private:
  core::Time now() override { return board_.now(); }
  std::vector<core::Rail*> under_faults(const Scenario& scenario);
  void play();

  /// Says whether an operation completed.
  bool turn() {
    const bool has_completed = faults_ ? turn_with_faults() : player_.poll(now_);
    if (--turns_until_upkeep_ == 0) upkeep();
    return has_completed;
  }
  void upkeep();
  void keep_trace_fresh();
  bool turn_with_faults();
  void obey_faults();
  void drain();
  void start_together();
  void rest_if_idle();
  void compute();
  void excuse_until(core::Time end);
  void stay_away_until(core::Time end);
  void meet_at(backends::Barrier barrier);
  void meet_without_polling(backends::Barrier barrier);
  void rest();
  std::uint64_t activity() const;

  const backends::JobBoard& board_;
  core::Rank rank_;
  backends::JobBoard::Seat& seat_;
  core::Time patience_;
  int turns_per_upkeep_;
  const RealRails& rails_;
  const backends::Sleeper& sleeper_;
  TraceStream* trace_;
  core::Time trace_flushed_at_{};
  std::unique_ptr<RankFaults> faults_;
  SampledLatency latency_;
  RealHost host_;
  Player player_;

  core::Time now_;
  int turns_until_upkeep_ = 1;
  std::uint64_t last_activity_ = 0;
  core::Time idle_since_{};
  bool about_to_sleep_ = false;
  bool stopping_ = false;
};

} // namespace twinrail::scenarios
