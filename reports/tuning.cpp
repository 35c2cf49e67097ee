#include "reports/tuning.hpp"

#include <boost/math/distributions/binomial.hpp>
#include <fmt/format.h>

#include "reports/json.hpp"
#include "reports/summary.hpp"
#include "reports/units.hpp"

namespace twinrail::reports {
namespace {

std::string format_value(const Tuning& tuning, double value) {
  const std::string& path = tuning.objective;
  if (path.ends_with("_ns") || path.find("_ns.") != std::string::npos) return format_nanoseconds(value);
  if (path.ends_with("_bps")) return format_rate(value);
  return path.ends_with("bytes") ? format_size(value) : fmt::format("{:.6g}", value);
}

std::string format_value(const Tuning& tuning, const Estimate& estimate) {
  const bool has_margin = estimate.margin > 0 && estimate.mean != 0;
  return format_value(tuning, estimate.mean) +
         (has_margin ? fmt::format(" ±{:.1f}%", 100 * *estimate.margin / std::abs(estimate.mean)) : "");
}

/// Such as "12.5% less".
std::string change_from(double before, double after) {
  if (before == after) return "the same";
  const char* const direction = after < before ? "less" : "more";
  return before == 0 ? direction
                     : fmt::format("{:.1f}% {}", 100 * std::abs((after - before) / before), direction);
}

/// The keys that matter most come first.
std::string rows_of_keys(const Tuning& tuning) {
  const Tuning::Winner& winner = *tuning.winner;
  std::multimap<double, std::string, std::greater<>> by_effect;
  for (std::size_t axis = 0; axis < tuning.axes.size(); ++axis) {
    const std::optional<double> without = winner.without[axis];
    const std::string effect = !without ? "the run fails" : change_from(winner.value.mean, *without);
    by_effect.emplace(
        without ? (*without - winner.value.mean) * (tuning.maximizes ? -1 : 1) : HUGE_VAL,
        fmt::format("{}={} (without it, {})", tuning.axes[axis].key, winner.values[axis], effect));
  }
  std::string text;
  for (const auto& [effect, line] : by_effect) text += row_of(text.empty() ? "best" : "", line);
  return text;
}

std::string describe_gain(const Tuning& tuning) {
  const Tuning::Winner& winner = *tuning.winner;
  std::string change = change_from(tuning.baseline->mean, winner.value.mean);
  if (tuning.has_gain()) return change;
  const bool is_worse = winner.gain && -winner.gain->mean > winner.gain->margin.value_or(0);
  return (is_worse ? "none: the best of these values gives " + change
                   : "none that the seeds cannot explain") +
         "; keep the scenario's own values";
}

std::string describe(const Tuning& tuning, const Tuning::Confirmation& real) {
  const double value = median(real.values);
  const double baseline = median(real.baselines);
  return fmt::format("{} against {} on {}, {}; better in {} of {}", format_value(tuning, value),
                     format_value(tuning, baseline), real.backend, change_from(baseline, value),
                     real.wins(tuning.maximizes), count_of(real.values.size(), "round"));
}

Json by_key(const Tuning& tuning, const auto& values) {
  Json object = Json::object();
  for (std::size_t axis = 0; axis < tuning.axes.size(); ++axis) {
    if constexpr (requires { *values[axis]; }) {
      object[tuning.axes[axis].key] = values[axis] ? Json(*values[axis]) : Json();
    } else {
      object[tuning.axes[axis].key] = values[axis];
    }
  }
  return object;
}

} // namespace

std::size_t Tuning::Confirmation::wins(bool more_is_better) const {
  std::size_t count = 0;
  for (std::size_t round = 0; round < values.size(); ++round)
    count += (more_is_better ? values[round] > baselines[round] : values[round] < baselines[round]) ? 1 : 0;
  return count;
}

bool Tuning::Confirmation::held(bool more_is_better) const {
  const auto won = static_cast<double>(wins(more_is_better));
  const boost::math::binomial tosses(static_cast<double>(values.size()), 0.5);
  return problem.empty() && won > 0 && cdf(complement(tosses, won - 1)) < 0.05;
}

bool Tuning::has_gain() const {
  return winner && winner->gain && winner->gain->mean > winner->gain->margin.value_or(0);
}

std::vector<std::string> Tuning::unmet() const {
  if (!winner && rejected.empty()) return {"No point passed. The first to fail: " + first_problem};
  if (!winner) return {"The best points all failed on a fresh seed or in explore."};
  if (!confirmation) return {};
  if (!confirmation->problem.empty()) return {confirmation->problem};
  if (has_gain() && !confirmation->held(maximizes))
    return {fmt::format("The gain did not hold on {}.", confirmation->backend)};
  return {};
}

std::string summarize(const Tuning& tuning) {
  std::string text =
      fmt::format("{}: the {} {} in {}, of a grid of {}\n", tuning.scenario,
                  tuning.maximizes ? "highest" : "lowest", tuning.objective, count_of(tuning.runs, "run"),
                  count_of(static_cast<std::uint64_t>(std::min(tuning.points, 0x1p63)), "point"));
  for (const std::string& sentence : tuning.rejected) text += wrapped_rows("rejected", sentence);
  if (const auto& winner = tuning.winner) {
    text += rows_of_keys(tuning);
    text += row_of("value", fmt::format("{} on {}", format_value(tuning, winner->value),
                                        count_of(tuning.fresh_seeds, "fresh seed")));
    if (tuning.baseline) {
      text += row_of("baseline", format_value(tuning, *tuning.baseline));
      text += row_of("gain", describe_gain(tuning));
    }
    text += row_of("explored", "nothing found in " + count_of(tuning.explored_runs, "run"));
  }
  if (tuning.confirmation && !tuning.confirmation->values.empty())
    text += row_of("real", describe(tuning, *tuning.confirmation));
  for (const std::string& note : tuning.notes) text += wrapped_rows("note", note);
  for (const std::string& sentence : tuning.unmet()) text += wrapped_rows("unmet", sentence);
  return text + (tuning.passed() ? "  passed\n" : "  FAILED\n");
}

std::string to_json(const Tuning& tuning, int indent) {
  const auto& winner = tuning.winner;
  Json json{{"version", format_version},
            {"scenario", tuning.scenario},
            {"seed", tuning.seed},
            {"passed", tuning.passed()},
            {"objective", tuning.objective},
            {"maximize", tuning.maximizes},
            {"best", winner ? by_key(tuning, winner->values) : Json()},
            {"value", winner ? Json(winner->value.mean) : Json()},
            {"baseline", tuning.baseline ? Json(tuning.baseline->mean) : Json()},
            {"has_gain", tuning.has_gain()},
            {"runs", tuning.runs},
            {"grid_points", tuning.points},
            {"fresh_seeds", tuning.fresh_seeds},
            {"explored_runs", tuning.explored_runs},
            {"rejected", tuning.rejected}};
  if (winner) {
    json["value_ci95"] = winner->value.margin.value_or(0);
    json["without"] = by_key(tuning, winner->without);
  }
  if (const auto& real = tuning.confirmation) {
    json["confirm"] = {{"backend", real->backend},
                       {"held", real->held(tuning.maximizes)},
                       {"values", real->values},
                       {"baselines", real->baselines}};
    if (!real->values.empty())
      json["confirm"].update({{"value", median(real->values)}, {"baseline", median(real->baselines)}});
  }
  if (!tuning.passed()) json["unmet"] = tuning.unmet();
  if (!tuning.notes.empty()) json["notes"] = tuning.notes;
  for (const SweepPlan::Axis& axis : tuning.axes)
    json["axes"].push_back({{"key", axis.key}, {"values", axis.values}});
  json["tried"] = Json::array();
  for (const auto& [values, mean, runs] : tuning.tried)
    json["tried"].push_back({{"values", values}, {"mean", mean ? Json(*mean) : Json()}, {"runs", runs}});
  return text_of(json, indent);
}

} // namespace twinrail::reports
