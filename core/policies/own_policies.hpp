#pragma once

// Puts a user's policy in the place of a built-in one. The public interfaces differ from the core's so that
// they can last while the core changes.

#include "core/policies/policies.hpp"
#include "twinrail/policies.hpp"

namespace twinrail::core {

/// With `throws`, its failure is a std::runtime_error that ends the rank.
void install(Policies& into, OwnPolicy<Scheduler> own, bool throws = false);
void install(Policies& into, OwnPolicy<policies::RetransmitTimer> own);
void install(Policies& into, OwnPolicy<policies::AckPolicy> own);
void install(Policies& into, OwnPolicy<policies::CongestionControl> own);

} // namespace twinrail::core
