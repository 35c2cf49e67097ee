#pragma once

// The accepting end judges a connection. The connecting end sends it what that needs, as one line on the
// socket.

#include "runtime/checker/rank_result.hpp"
#include "scenarios/scenario.hpp"

namespace twinrail::runtime {

inline constexpr core::Rank accepting_rank = 0;
inline constexpr core::Rank connecting_rank = 1;

/// What the connections that one rank has accepted add to its job's result.
struct AcceptedConnections {
  reports::Connections totals;
  Findings errors;
  Findings violations;
};

std::string result_line(const RankResult& connecting_end);
/// Nothing if the line is not one of those, or does not fit the connection's scenario.
std::optional<RankResult> parse_result_line(std::string_view line, const scenarios::Scenario& scenario);

/// Either end may leave with messages unreceived, so only what holds at any moment is checked.
reports::Result judge_connection(const scenarios::Scenario& scenario, RankResult accepting_end,
                                 RankResult connecting_end, core::Time elapsed);

} // namespace twinrail::runtime
