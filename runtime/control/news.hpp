#pragma once

// How the boards of a job's nodes are kept alike. Each rank's supervisor sends news of its rank to the lead,
// and the lead answers with bulletins that hold only what has changed. So in a steady run, control traffic is
// two small messages for each rank in each period.

#include <algorithm>
#include <array>
#include <utility>

#include "core/types.hpp"

namespace twinrail::runtime {

/// It travels as its bytes. The first after Barrier::published is followed by the rank's addresses.
struct RankNews {
  std::uint64_t progress = 0;
  std::uint64_t delivered = 0;
  core::Time::rep busy_for = 0; ///< Nodes share no clock.
  std::uint32_t barriers_reached = 0;
  bool is_away = false; ///< It has not polled for a period.
  bool is_in_application = false;
  bool dead = false;
  bool finished = false;
  bool stop = false;
  std::array<bool, 7> unused{};
};

/// It travels as its bytes. For the first rank on a node, changes follow it, and once all ranks' addresses.
struct Bulletin {
  struct Change {
    core::Rank rank = 0;
    bool is_away = false;
    bool dead = false;
    std::array<bool, 2> unused{};
  };

  std::uint32_t barriers_passed = 0;
  std::uint32_t changes = 0;
  bool stop = false;
  bool is_whole = false; ///< If not, it has only `stop`.
  std::array<bool, 2> unused{};
};

/// These follow from `peer_timeout`, so that it means the same across nodes as on one.
struct NewsTimes {
  explicit NewsTimes(core::Time peer_timeout)
      : period(std::clamp<core::Time>(peer_timeout / 16, std::chrono::milliseconds(2),
                                      std::chrono::milliseconds(250))),
        lasts(std::max<core::Time>(peer_timeout / 4, std::chrono::seconds(1))),
        lost_after(std::max<core::Time>(peer_timeout + peer_timeout / 4, std::chrono::seconds(4))) {}

  /// The longest that a supervisor may sleep.
  std::chrono::milliseconds nap(std::chrono::milliseconds usual) const {
    return std::min(usual, std::chrono::ceil<std::chrono::milliseconds>(period / 2));
  }

  core::Time period;
  core::Time lasts; ///< How long news is believed.
  /// It is longer than `peer_timeout`, so that the protocol gets to find a silent peer first.
  core::Time lost_after;
};

/// A time that stands still while this process is suspended, since the others probably were too.
class AwakeTime {
public:
  core::Time advance_to(core::Time now) {
    return awake_ += std::min<core::Time>(now - std::exchange(last_, now), std::chrono::milliseconds(500));
  }
  core::Time now() const { return awake_; }

private:
  core::Time last_{};
  core::Time awake_{};
};

} // namespace twinrail::runtime
