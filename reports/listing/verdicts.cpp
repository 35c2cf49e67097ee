#include "reports/listing/verdicts.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "reports/summary.hpp"
#include "reports/units.hpp"

namespace twinrail::reports::listing {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::array<std::string_view, 6> verdict_names{"identical",     "diverged",        "cut_short",
                                                        "outcome_holds", "outcome_differs", "updated"};

std::string rows_of(const Difference& difference, const Setting& setting, std::string_view expected_label,
                    std::string_view actual_label) {
  const auto line = [&](const std::optional<NamedEvent>& told) {
    return told ? to_text(*told, setting) : fmt::format("{:>17}", "nothing");
  };
  std::string text;
  for (const NamedEvent& told : difference.before) text += row_of(text.empty() ? "after" : "", line(told));
  text += row_of(expected_label, line(difference.expected)) + row_of(actual_label, line(difference.actual));
  return difference.keys.empty()
             ? text
             : text + row_of("differs in", fmt::format("{}", fmt::join(difference.keys, ", ")));
}

std::string place_of(const Difference& difference) {
  const core::Time at = difference.either().at;
  return fmt::format("at rank {}, {} {} the start", difference.either().rank,
                     format_time(std::chrono::abs(at)), at < core::Time() ? "before" : "after");
}

std::string text_of(Json json, const std::optional<Difference>& difference, const Setting& setting) {
  if (difference) {
    const auto parsed = [&](const std::optional<NamedEvent>& told) {
      return told ? Json::parse(to_json(*told, setting)) : Json();
    };
    Json before = Json::array();
    for (const NamedEvent& told : difference->before) before.push_back(parsed(told));
    json["difference"] = {{"expected", parsed(difference->expected)},
                          {"actual", parsed(difference->actual)},
                          {"keys", difference->keys},
                          {"before", before}};
  }
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string headline_of(const Replay& replay) {
  const std::string events = count_of(replay.events, "event");
  switch (replay.verdict) {
  case Replay::Verdict::identical: return events + " replayed exactly";
  case Replay::Verdict::diverged: return "diverged " + place_of(*replay.difference);
  case Replay::Verdict::cut_short: return "cut short after " + events;
  case Replay::Verdict::outcome_holds: return "the outcome holds";
  case Replay::Verdict::outcome_differs: return "the outcome differs";
  case Replay::Verdict::updated: break;
  }
  return "the outcome holds, and it has been recorded again";
}

} // namespace

std::string summarize(const Replay& replay) {
  std::string text = fmt::format("{}: {}\n", replay.file, headline_of(replay));
  text += row_of("trace", fmt::format("{}, {} on {}", replay.scenario,
                                      replay.recorded_outcome ? name_of(*replay.recorded_outcome) : "run",
                                      replay.backend));
  if (!replay.note.empty()) text += row_of("note", replay.note);
  if (replay.difference) text += rows_of(*replay.difference, replay.setting, "expected", "actual");
  for (const std::string& sentence : replay.diagnosis) text += row_of("diagnosis", sentence);
  return text + (replay.passed() ? "  passed\n" : "  FAILED\n");
}

std::string to_json(const Replay& replay) {
  Json json{{"version", 1},
            {"trace", replay.file},
            {"scenario", replay.scenario},
            {"backend", replay.backend},
            {"verdict", verdict_names[static_cast<std::size_t>(replay.verdict)]},
            {"passed", replay.passed()},
            {"events", replay.events}};
  if (replay.recorded_outcome) json["outcome"] = name_of(*replay.recorded_outcome);
  if (!replay.note.empty()) json["note"] = replay.note;
  if (!replay.diagnosis.empty()) json["diagnosis"] = replay.diagnosis;
  return text_of(json, replay.difference, replay.setting);
}

std::string summarize(const Comparison& comparison) {
  const auto& difference = comparison.difference;
  std::string text =
      fmt::format("{} and {} {}\n", comparison.files[0], comparison.files[1],
                  difference ? "first differ " + place_of(*difference) : "have the same events");
  for (const std::string& change : comparison.changes) text += row_of("second has", change);
  return difference ? text + rows_of(*difference, comparison.setting, "first", "second") : text;
}

std::string to_json(const Comparison& comparison) {
  return text_of({{"version", 1},
                  {"traces", comparison.files},
                  {"identical", comparison.are_identical()},
                  {"changes", comparison.changes}},
                 comparison.difference, comparison.setting);
}

} // namespace twinrail::reports::listing
