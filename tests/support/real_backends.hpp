#pragma once

// Checks that are the same for each real backend, on the host or in the lab's guest.

#include "support.hpp"

namespace twinrail::test {

/// Each example, with its own faults and with others, has the digest that it has in simulation.
/// Patterns that move more than `most_bytes` get a lower count.
void check_examples_on(Backend backend, double most_bytes);

/// Each pattern, with small and with large messages, has its digest while frames are lost, repeated,
/// corrupted and delayed.
void check_patterns_under_loss_on(Backend backend, std::string_view large_size = "150KiB");

/// The scenarios of tests/regression.
void check_known_faults_on(Backend backend);
/// Without the two largest, and with `false-death` made smaller, since an emulated processor is slow.
void check_known_faults_in_guest(Backend backend, const Settings& for_false_death);

/// Lossy runs and a failover, with gets and with puts, replay exactly.
void check_recordings_on(Backend backend);

} // namespace twinrail::test
