#pragma once

#include "backends/conformance/rig.hpp"

namespace twinrail::backends::conformance {

/// What a rail is meant to be able to do. The suite demands just this, so no check is passed over unseen.
struct Abilities {
  bool put = false;
  bool get = false;
  core::Lane lanes = 0;
  bool lossy = false;
};

struct Clause {
  std::string name;
  std::function<void()> check; ///< Throws if it does not hold.
};

/// The contract of core::Rail.
std::vector<Clause> contract(const std::function<std::unique_ptr<Rig>()>& make_rig, Abilities abilities);
/// The same contract, and what a rail across a network has to do besides.
std::vector<Clause> contract(const Subject& subject, Abilities abilities);

/// What `check` throws, or nothing. It runs in a process of its own, since neither SimGrid nor a driver can
/// be started twice in one. Unavailable is passed on.
std::string problem_with(const std::function<void()>& check,
                         std::chrono::seconds time_limit = Rig::usual_time_limit);

} // namespace twinrail::backends::conformance
