#include "reports/exploration.hpp"

#include <fmt/format.h>

#include "reports/json.hpp"
#include "reports/summary.hpp"
#include "reports/units.hpp"

namespace twinrail::reports {
namespace {

std::string describe(const Exploration::Sweep& sweep, std::string_view noun) {
  if (sweep.cases == 0) return fmt::format("no {}s", noun);
  return (sweep.runs == sweep.cases ? "all " : format_count(sweep.runs) + " of ") +
         count_of(sweep.cases, noun);
}

std::string last_rows(const Exploration& exploration) {
  std::string text = wrapped_rows("unmet", exploration.shortfall());
  for (const std::string& note : exploration.notes) text += row_of("note", note);
  return text + (exploration.passed() ? "  passed\n" : "  FAILED\n");
}

/// A stall ends with many timeouts that change nothing, so the first steps say the most.
std::string rows_of_steps(const std::vector<std::string>& steps) {
  constexpr std::size_t most_shown = 24;
  std::string text;
  for (std::size_t step = 0; step < std::min(steps.size(), most_shown); ++step)
    text += row_of(step == 0 ? "steps" : "", fmt::format("{:>2}. {}", step + 1, steps[step]));
  return steps.size() > most_shown
             ? text + row_of("", fmt::format("and {} more, which --json lists", steps.size() - most_shown))
             : text;
}

std::string summarize_exhaustive(const Exploration& exploration) {
  const Exploration::Exhaustive& search = *exploration.exhaustive;
  const auto& failure = exploration.failure;
  const std::string states = count_of(search.states, "state");
  std::string text = failure ? fmt::format("{}: {} with {}, after {}\n", exploration.scenario,
                                           name_of(failure->result.outcome),
                                           count_of(search.faults_reached, "fault"), states)
                             : fmt::format("{}: nothing found in {}{}\n", exploration.scenario,
                                           search.complete ? "all " : "the first ", states);
  text += row_of("bounds", fmt::format("up to {} and {}, with one frame in each poll",
                                       count_of(search.max_faults, "fault"),
                                       count_of(search.max_early_timeouts, "early timeout")));
  if (!failure) return text + last_rows(exploration);
  text += rows_of_steps(failure->steps);
  for (const std::string& sentence : failure->result.diagnosis) text += row_of("diagnosis", sentence);
  return text + last_rows(exploration);
}

} // namespace

std::string Exploration::shortfall() const {
  if (failure) return "";
  if (!exhaustive && frames == 0) return "The scenario sends nothing, so there was nothing to explore.";
  if (exhaustive ? exhaustive->complete : seeded_runs + singles.runs > 0) return "";
  if (!exhaustive) return "It made no run with other faults, limits or timing; raise --runs or --time.";
  return fmt::format(
      "The search did not finish, since {} ran out. {}; make the scenario or the bounds smaller.",
      exhaustive->stopped_by,
      exhaustive->faults_reached == 0
          ? "It has proved nothing"
          : "It is complete up to " + count_of(exhaustive->faults_reached - 1, "fault"));
}

std::string summarize(const Exploration& exploration) {
  if (exploration.exhaustive) return summarize_exhaustive(exploration);
  const auto& failure = exploration.failure;
  std::string text =
      failure
          ? fmt::format("{}: {} in run {}\n", exploration.scenario,
                        failure->result.outcome == Outcome::completed ? "other answers"
                                                                      : name_of(failure->result.outcome),
                        format_count(exploration.runs))
          : fmt::format("{}: nothing found in {}\n", exploration.scenario, count_of(exploration.runs, "run"));
  text += row_of("tried", fmt::format("{}, {} and {} on its {}", count_of(exploration.seeded_runs, "seed"),
                                      describe(exploration.singles, "single fault"),
                                      describe(exploration.pairs, "double fault"),
                                      count_of(exploration.frames, "frame")));
  if (!failure) {
    std::vector<std::string> unreached = exploration.unreached_counters;
    unreached.insert(unreached.end(), exploration.unreached_states.begin(),
                     exploration.unreached_states.end());
    return text + wrapped_rows("unreached", fmt::format("{}", fmt::join(unreached, " "))) +
           last_rows(exploration);
  }

  const Result& result = failure->result;
  const bool is_shrunk = exploration.shrink_runs > 0;
  text += row_of(is_shrunk ? "shrunk" : "found",
                 fmt::format("{} {}, {} and {}{}", is_shrunk ? "to" : "with",
                             count_of(static_cast<std::uint64_t>(result.ranks), "rank"),
                             count_of(failure->messages, "message"), count_of(result.faults.size(), "fault"),
                             is_shrunk ? ", in " + count_of(exploration.shrink_runs, "run") : ""));
  for (const std::string& setting : failure->settings) text += row_of("with", setting);
  for (const std::string& sentence : result.diagnosis) text += row_of("diagnosis", sentence);
  if (result.outcome == Outcome::completed) {
    for (const std::string& sentence : result.unmet) text += row_of("unmet", sentence);
  }
  return text + last_rows(exploration);
}

std::string to_json(const Exploration& exploration, int indent) {
  const auto sweep = [](const Exploration::Sweep& each) {
    return Json{{"cases", each.cases}, {"runs", each.runs}};
  };
  Json json{{"version", format_version},
            {"scenario", exploration.scenario},
            {"seed", exploration.seed},
            {"passed", exploration.passed()},
            {"runs", exploration.runs},
            {"seeded_runs", exploration.seeded_runs},
            {"single_faults", sweep(exploration.singles)},
            {"double_faults", sweep(exploration.pairs)},
            {"shrink_runs", exploration.shrink_runs},
            {"never_reached",
             {{"counters", exploration.unreached_counters}, {"states", exploration.unreached_states}}}};
  if (const auto& failure = exploration.failure) {
    json["failure"] = {{"settings", failure->settings},
                       {"scenario", Json::parse(failure->scenario_json)},
                       {"result", document_of(failure->result)}};
    if (exploration.exhaustive) json["failure"]["steps"] = failure->steps;
  }
  if (const auto& search = exploration.exhaustive) {
    json["exhaustive"] = {{"complete", search->complete},
                          {"states", search->states},
                          {"rank_states", search->rank_states},
                          {"max_faults", search->max_faults},
                          {"max_early_timeouts", search->max_early_timeouts}};
  }
  if (!exploration.shortfall().empty()) json["unmet"] = {exploration.shortfall()};
  if (!exploration.notes.empty()) json["notes"] = exploration.notes;
  return text_of(json, indent);
}

} // namespace twinrail::reports
