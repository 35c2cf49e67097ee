#pragma once

#include "models/engine/random.hpp"
#include "scenarios/workloads/workload.hpp"

namespace twinrail::scenarios {

/// Each rank sends at Poisson times to others chosen uniformly, whether or not its earlier sends have ended.
class RandomTraffic {
public:
  /// Each rank sends `count` messages. The pattern must outlive it, and it its programs.
  RandomTraffic(const Pattern& pattern, std::uint64_t count, core::Rank ranks, double link_rate,
                std::uint64_t seed);

  Program program(core::Rank rank, Clock& clock) const;

private:
  models::Random stream(std::string_view use, core::Rank rank) const {
    return {seed_, use, static_cast<std::uint64_t>(rank)};
  }
  core::Rank next_destination(models::Random& destinations, core::Rank sender) const;

  const Pattern& pattern_;
  std::uint64_t count_;
  std::uint64_t seed_;
  double mean_gap_;                     ///< In seconds.
  std::vector<std::uint64_t> incoming_; ///< By rank, so that each knows when it is done.
};

} // namespace twinrail::scenarios
