#pragma once

#include "conformance/rig.hpp"

namespace twinrail::test {

/// What a rail is meant to be able to do. The suite demands just this, so no check is passed over unseen.
struct Abilities {
  bool put = false;
  bool get = false;
  core::Lane lanes = 0;
};

/// The contract of core::Rail.
void check_conformance(const std::function<std::unique_ptr<Rig>()>& make_rig, Abilities abilities);

/// That, and what only a rail across a network has to do.
void check_network_conformance(backends::RailKind kind, const backends::RailSettings& settings,
                               Abilities abilities);

} // namespace twinrail::test
