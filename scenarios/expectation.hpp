#pragma once

#include <optional>
#include <string>
#include <vector>

#include "reports/result.hpp"

namespace twinrail::scenarios {

/// The unit of a number in the result, which its name gives away.
enum class ResultUnit : std::uint8_t { count, bytes, nanoseconds, bits_per_second };

ResultUnit unit_of(std::string_view path);

/// What a run on the chosen backend must produce.
struct Expectation {
  struct Bound {
    std::string path;
    std::optional<double> min;
    std::optional<double> max;
  };

  reports::Outcome outcome = reports::Outcome::completed;
  std::optional<std::string> digest;
  std::vector<std::string> diagnosis_contains;
  std::vector<Bound> bounds;
  std::map<core::Rank, Value> answers;

  /// A sentence for each way in which the result falls short.
  std::vector<std::string> check(const reports::Result& result) const;
};

} // namespace twinrail::scenarios
