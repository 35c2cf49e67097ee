#pragma once

// The checks that take the results of two ranks.

#include "runtime/checker/merged_findings.hpp"
#include "scenarios/scenario.hpp"

namespace twinrail::runtime {

/// Checks that every message was received once, that nothing leaked, and that credits add up. That holds only
/// once everything has come to rest.
void audit_at_rest(const scenarios::Scenario& scenario, const RankResults& ranks, MergedFindings& violations,
                   MergedFindings& errors);

/// Compares the sums of each bucket whose messages have all arrived whole. That is sound even in a run that
/// was cut short.
void check_contents(const RankResult& receiver, const RankResults& ranks, MergedFindings& violations);

} // namespace twinrail::runtime
