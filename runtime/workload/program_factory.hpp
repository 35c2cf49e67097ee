#pragma once

#include <deque>

#include "scenarios/scenario.hpp"
#include "scenarios/workloads/patterns.hpp"
#include "scenarios/workloads/random_traffic.hpp"

namespace twinrail::runtime {

enum class RunPhase : std::uint8_t { warmup, timed };

/// Gives each rank its program, from what has been worked out once for all of them.
class ProgramFactory {
public:
  /// The scenario must outlive the factory, and the factory must outlive its programs. Throws InputError.
  explicit ProgramFactory(const scenarios::Scenario& given);

  /// Not for an application, which has a runner of its own. A job's program numbers its ranks from 0.
  scenarios::Program program(RunPhase phase, core::Rank rank, scenarios::Clock& clock) const;
  /// Such as ", step 3 of its script,". Empty for a pattern.
  std::string place_of(core::Rank rank, const scenarios::Operation& operation) const;
  bool runs_script(core::Rank rank) const;

  /// The position of the rank's job. It is past the last for a rank that has none, and 0 without jobs.
  std::size_t job_of(core::Rank rank) const {
    return job_of_.empty() ? 0 : job_of_[static_cast<std::size_t>(rank)];
  }
  /// One more than `job_of` can be.
  std::size_t job_slots() const { return plans_.size() + 1; }
  /// The ranks of that rank's job. None if it is in no job.
  std::span<const core::Rank> members(core::Rank rank) const;
  /// Its number within its job.
  core::Rank member_number(core::Rank rank) const {
    return member_numbers_.empty() || rank < 0 ? rank : member_numbers_[static_cast<std::size_t>(rank)];
  }

  const scenarios::Scenario& scenario;
  const scenarios::Demand demand;

private:
  /// One job, or the whole workload.
  struct Plan {
    const scenarios::Workload& workload;
    core::Rank ranks;
    std::optional<scenarios::Partners> partners;
    std::vector<scenarios::RandomTraffic> random; ///< By phase.
  };

  void add_plan(const scenarios::Workload& workload, std::span<const std::uint32_t> node_of_rank,
                std::uint64_t seed);
  scenarios::Program without_stragglers(RunPhase phase, core::Rank rank, scenarios::Clock& clock) const;

  std::deque<Plan> plans_;
  // By rank.
  std::vector<std::uint32_t> job_of_;
  std::vector<core::Rank> member_numbers_;
  std::vector<double> flop_rates_;
};

} // namespace twinrail::runtime
