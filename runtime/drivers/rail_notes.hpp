#pragma once

#include "reports/result.hpp"
#include "runtime/checker/rank_result.hpp"

namespace twinrail::runtime {

/// What went worse on real rails than it could have, each with its fix.
std::vector<std::string> notes_on_rails(const reports::Result& result, const RankResults& rank_results,
                                        bool spans_nodes);

} // namespace twinrail::runtime
