#pragma once

#include "backends/shm/shm_rail.hpp"
#include "scenarios/run/player.hpp"
#include "scenarios/run/rank_faults.hpp"

namespace twinrail::scenarios {

/// What the processes of a local job inherit from their supervisor.
struct LocalJob {
  explicit LocalJob(const Scenario& given);

  const Scenario& scenario;
  Demand demand;
  std::vector<std::uint32_t> node_of_rank;
  backends::JobBoard board;
  std::vector<std::unique_ptr<backends::shm::Segment>> segments; ///< By rail.
};

/// One rank as a real process: polls without pause while there is work, and sleeps when there is none.
class RealRank final : private Clock {
public:
  RealRank(const LocalJob& job, core::Rank rank, bool shares_its_core);

  /// Until the job is over or told to stop, or a fault kills the rank.
  RankReport run();

private:
  core::Time now() override { return board_.now(); }
  std::vector<core::Rail*> open_rails(const LocalJob& job);

  void turn() {
    faults_ ? turn_with_faults() : player_.endpoint().progress(now_);
    if (--turns_until_upkeep_ == 0) upkeep();
  }
  void upkeep();
  void turn_with_faults();
  void obey_faults();
  void drain();
  void start_together();
  void rest_if_idle();
  void compute();
  void excuse_until(core::Time end);
  void stay_away_until(core::Time end);
  void meet_at(backends::Barrier barrier);
  std::uint64_t activity() const;

  const backends::JobBoard& board_;
  core::Rank rank_;
  backends::JobBoard::Seat& seat_;
  core::Time patience_;
  std::vector<std::unique_ptr<backends::shm::ShmRail>> rails_;
  std::unique_ptr<RankFaults> faults_;
  SampledLatency latency_;
  Player player_;

  core::Time now_;
  int turns_until_upkeep_ = 1;
  std::uint64_t last_activity_ = 0;
  core::Time idle_since_{};
  bool about_to_sleep_ = false;
  bool stopping_ = false;
};

} // namespace twinrail::scenarios
