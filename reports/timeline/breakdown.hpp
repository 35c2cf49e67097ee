#pragma once

// Where each message's time went. docs/reports.md states the rules.

#include "reports/timeline/history.hpp"

namespace twinrail::reports::timeline {

enum class Cause : std::uint8_t { match, credits, buffer, wire, recovery, queueing, pause };
inline constexpr auto cause_names =
    std::to_array<std::string_view>({"match", "credits", "buffer", "wire", "recovery", "queueing", "pause"});

/// By cause.
using Shares = std::array<Time, cause_names.size()>;

struct Breakdown {
  /// By message. Those of one that was delivered add up to its latency.
  std::vector<Shares> shares;
  std::uint64_t delivered = 0;
  std::array<double, cause_names.size()> total_ns{};
  Cause largest{};
  std::string parameter; ///< The key that governs the largest, if any does.
  std::string sentence;  ///< Empty if no message took any time.
};

/// The result helps to name the parameter.
Breakdown break_down(const History& history, const Result& result);

std::string to_json(const Breakdown& breakdown, int indent = -1);

} // namespace twinrail::reports::timeline
