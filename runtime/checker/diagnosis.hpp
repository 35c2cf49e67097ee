#pragma once

#include <functional>

#include "runtime/checker/rank_result.hpp"
#include "scenarios/scenario.hpp"

namespace twinrail::runtime {

/// Such as "rank 1 (tag 7)" or "any rank (any tag, context 2)".
std::string describe(const core::Envelope& envelope, core::WideTag ignore = 0);

/// What a rank still waits for, and what it holds that nobody has asked for.
Findings describe_waits(const scenarios::Scenario& scenario, core::Rank rank, const core::Audit& audit,
                        const std::function<std::string(const core::Audit::OpenRequest&)>& place_of);

/// The peers of the open requests, sorted and each once.
std::vector<core::Rank> peers_awaited(const core::Audit& audit);

} // namespace twinrail::runtime
