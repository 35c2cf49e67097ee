#pragma once

// The parts of a rank's result that also travel between the two ends of a connection.

#include <nlohmann/json.hpp>

#include "runtime/checker/rank_result.hpp"

namespace twinrail::reports {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Messages, sent, delivered, bytes)
} // namespace twinrail::reports

namespace twinrail::runtime {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Tally, count, sum)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ContentSums, peer, bucket, sent, received)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Findings, kept, total)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FiredFault, fault, fired, hits, at_ns)
} // namespace twinrail::runtime
