#pragma once

#include "reports/timeline/slowdown.hpp"

namespace twinrail::reports::timeline {

inline constexpr std::string_view message_table_heading =
    "from,to,tag,size,posted_ns,completed_ns,slowdown,resends,job";

/// As CSV, with a row for each message that counts, in the order of posting.
std::string message_table(const History& history, const Slowdowns& slowdowns);

} // namespace twinrail::reports::timeline
