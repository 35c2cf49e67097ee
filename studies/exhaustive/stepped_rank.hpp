#pragma once

#include "runtime/workload/workload_runner.hpp"
#include "studies/exhaustive/stepped_rail.hpp"

namespace twinrail::studies::exhaustive {

/// What the search needs to know of a rank's state.
struct RankState {
  core::Fingerprint::Value fingerprint;
  bool is_computing = false;
  bool is_done = false;    ///< Its program has ended, and all that it sent has been acked.
  bool has_failed = false; ///< The checker or an invariant has objected, or an operation got an error.
  core::NextTimer timer;
  std::vector<std::pair<core::RailIndex, core::Rank>> backlogs;
};

/// One rank with its real session and workload, which moves only when it is told what happens next. Its clock
/// is its own, and stands still except to reach a timer. So its state follows from its inputs alone.
class SteppedRank final : private scenarios::Clock {
public:
  SteppedRank(const runtime::ProgramFactory& programs, core::Rank rank,
              runtime::TraceStream* trace = nullptr);

  /// Returns what it sends in answer.
  std::vector<Packet> take(const Input& input);
  RankState state();
  runtime::RankResult result();

private:
  core::Time now() override { return now_; }
  std::vector<std::unique_ptr<core::Rail>> open_rails(const scenarios::Scenario& scenario, core::Rank rank);

  core::Time now_{};
  std::vector<Packet> sent_;
  std::vector<SteppedRail*> rails_;
  runtime::ExactLatency latency_;
  runtime::Session session_;
  runtime::WorkloadRunner runner_;
  bool is_computing_ = true;
};

} // namespace twinrail::studies::exhaustive
