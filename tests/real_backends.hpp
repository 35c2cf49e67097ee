#pragma once

// Checks that are the same for each real backend, on the host or in the lab's guest.

#include "support.hpp"

namespace twinrail::test {

/// Each example, with its own faults and with others, has the digest that it has in simulation.
/// Patterns that move more than `most_bytes` get a lower count.
void check_examples_on(Backend backend, double most_bytes);

/// The scenarios of tests/regression, but for those named.
void check_known_faults_on(Backend backend, const std::vector<std::string>& too_large = {});

/// Lossy runs and a failover, with gets and with puts, replay exactly.
void check_recordings_on(Backend backend);

} // namespace twinrail::test
