#include "scenarios/expectation.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace twinrail::scenarios {
namespace {

// Exact, unlike the summary: a bound may be missed by less than rounding would show.
std::string spell(double value, ResultUnit unit) {
  switch (unit) {
  case ResultUnit::bytes: return fmt::format("{:.0f} B", value);
  case ResultUnit::nanoseconds: return fmt::format("{:.15g} ns", value);
  case ResultUnit::bits_per_second: return fmt::format("{:.9g} Gb/s", value / 1e9);
  case ResultUnit::count: break;
  }
  return fmt::format("{}", value);
}

} // namespace

ResultUnit unit_of(std::string_view path) {
  if (path.ends_with("_ns") || path.starts_with("latency_ns.")) return ResultUnit::nanoseconds;
  if (path.ends_with("_bps")) return ResultUnit::bits_per_second;
  return path.ends_with("bytes") ? ResultUnit::bytes : ResultUnit::count;
}

std::vector<std::string> Expectation::check(const reports::Result& result) const {
  std::vector<std::string> unmet;
  if (result.outcome != outcome) {
    unmet.push_back(fmt::format("outcome is {}, expected {}", name_of(result.outcome), name_of(outcome)));
  }
  if (digest && result.digest != *digest)
    unmet.push_back(fmt::format("digest is {}, expected {}", result.digest, *digest));
  for (const std::string& text : diagnosis_contains) {
    const auto has_text = [&](const std::string& sentence) {
      return sentence.find(text) != std::string::npos;
    };
    if (std::none_of(result.diagnosis.begin(), result.diagnosis.end(), has_text)) {
      unmet.push_back(fmt::format("the diagnosis does not contain \"{}\"", text));
    }
  }
  constexpr std::size_t most_named = 12;
  for (const auto& [rank, expected] : answers) {
    const Value got =
        rank < std::ssize(result.answers) ? result.answers[static_cast<std::size_t>(rank)] : Value();
    if (unmet.size() < most_named && !reports::are_equal(got, expected))
      unmet.push_back(fmt::format("rank {} answered {}, expected {}", rank, reports::to_json(got),
                                  reports::to_json(expected)));
  }
  if (bounds.empty()) return unmet;

  const auto numbers = reports::numbers_of(result);
  for (const Bound& bound : bounds) {
    const auto number = numbers.find(bound.path);
    if (number == numbers.end()) {
      unmet.push_back(fmt::format("the result has no {}", bound.path));
      continue;
    }
    const ResultUnit unit = unit_of(bound.path);
    const auto miss = [&](std::string_view side, double limit) {
      unmet.push_back(fmt::format("{} is {}, expected at {} {}", bound.path, spell(number->second, unit),
                                  side, spell(limit, unit)));
    };
    if (bound.min && number->second < *bound.min) miss("least", *bound.min);
    if (bound.max && number->second > *bound.max) miss("most", *bound.max);
  }
  return unmet;
}

} // namespace twinrail::scenarios
