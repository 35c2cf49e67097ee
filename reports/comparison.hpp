#pragma once

#include "reports/result.hpp"

namespace twinrail::reports {

/// One scenario, simulated and real.
struct Comparison {
  Result simulated;
  /// With the payload as the scenario has it.
  Result delivery;
  /// The real runs that are timed.
  std::vector<Result> timed;
  /// False where timing may decide who gets which message.
  bool digests_must_agree = true;
  Outcome expected_outcome = Outcome::completed;
  std::optional<double> tolerance_percent;
  std::vector<std::string> notes;

  /// A sentence for each way in which the two differ too much.
  std::vector<std::string> disagreements() const;
  bool passed() const { return disagreements().empty(); }
};

std::string summarize(const Comparison& comparison);
std::string to_json(const Comparison& comparison, int indent = -1);

} // namespace twinrail::reports
