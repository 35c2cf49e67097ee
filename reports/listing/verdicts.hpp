#pragma once

// What `replay` and `trace --diff` found.

#include "reports/listing/listing.hpp"
#include "reports/result.hpp"

namespace twinrail::reports::listing {

struct Replay {
  enum class Verdict : std::uint8_t {
    identical,
    diverged,
    cut_short,
    outcome_holds,
    outcome_differs,
    updated
  };

  std::string file;
  std::string scenario;
  std::string backend; ///< The backend that it was recorded on.
  std::optional<Outcome> recorded_outcome;
  Setting setting;

  Verdict verdict{};
  std::uint64_t events = 0;
  std::optional<Difference> difference;
  std::string note; ///< Why it was checked by its outcome, if that was not asked for.
  /// Today's defaults for the keys that its scenario left unset, where they differ from those recorded.
  std::vector<std::string> changed_defaults;
  bool takes_todays_defaults = false;
  /// Why it was cut short, or how the outcome differs.
  std::vector<std::string> diagnosis;

  bool passed() const {
    return verdict == Verdict::identical || verdict == Verdict::outcome_holds || verdict == Verdict::updated;
  }
};

std::string summarize(const Replay& replay);
std::string to_json(const Replay& replay);

struct Comparison {
  std::array<std::string, 2> files;
  Setting setting;
  /// How the second's scenario, backend and result differ from the first's.
  std::vector<std::string> changes;
  std::optional<Difference> difference;

  bool are_identical() const { return changes.empty() && !difference; }
};

std::string summarize(const Comparison& comparison);
std::string to_json(const Comparison& comparison);

} // namespace twinrail::reports::listing
