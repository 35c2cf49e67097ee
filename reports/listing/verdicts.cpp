#include "reports/listing/verdicts.hpp"

#include <fmt/format.h>

#include "reports/json.hpp"
#include "reports/summary.hpp"
#include "reports/units.hpp"

namespace twinrail::reports::listing {
namespace {

constexpr std::array<std::string_view, 6> verdict_names{"identical",     "diverged",        "cut_short",
                                                        "outcome_holds", "outcome_differs", "updated"};

std::string describe(const core::LinkStatus& link, const Setting& setting) {
  const core::Audit::LinkAudit& audit = link.audit;
  const auto left_of = [](const core::Audit::Credits& credits) {
    return fmt::format("{} of {}", credits.capacity - (credits.spent - credits.returned), credits.capacity);
  };
  std::vector<std::string> facts{left_of(audit.credits[0]) + " credits"};
  if (audit.credits[1].capacity > 0) facts.push_back(left_of(audit.credits[1]) + " ring slots");
  facts.push_back(format_size(link.bytes_in_flight) + " in flight");
  facts.push_back(link.congestion_window < 0x1p62 ? "window " + format_size(link.congestion_window)
                                                  : "no window");
  if (link.round_trip > core::Time()) facts.push_back("round trip " + format_time(link.round_trip));
  if (link.until_timeout != core::never) facts.push_back("timeout in " + format_time(link.until_timeout));
  if (link.expiries > 0) facts.push_back(count_of(link.expiries, "timeout") + " in a row");
  facts.push_back(count_of(link.acks_owed, "ack") + " owed");
  return fmt::format("{} to rank {} is {} in epoch {}: {}", setting.rail_names.at(audit.rail), audit.peer,
                     audit.up ? "up" : "down", audit.epoch, fmt::join(facts, ", "));
}

std::string rows_of(const Difference& difference, const Setting& setting, std::string_view expected_label,
                    std::string_view actual_label) {
  const auto rows = [&](std::string_view label, const std::optional<NamedEvent>& told) {
    constexpr std::size_t indent = 4;
    const std::string line = told ? to_text(*told, setting) : "nothing";
    return wrapped_rows(label, line.substr(line.find_first_not_of(' ')), indent);
  };
  std::string text;
  for (const NamedEvent& told : difference.before) text += rows(text.empty() ? "after" : "", told);
  text += rows(expected_label, difference.expected) + rows(actual_label, difference.actual);
  text += wrapped_rows("differs in", fmt::format("{}", fmt::join(difference.keys, ", ")));
  for (const core::LinkStatus& link : difference.links) text += wrapped_rows("link", describe(link, setting));
  return text;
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
    for (const core::LinkStatus& link : difference->links)
      json["difference"]["links"].push_back(describe(link, setting));
  }
  return reports::text_of(json);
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
  text += wrapped_rows("note", replay.note);
  if (!replay.changed_defaults.empty()) {
    const std::string changed = fmt::format("{}", fmt::join(replay.changed_defaults, " "));
    text += wrapped_rows(
        "defaults", replay.takes_todays_defaults
                        ? "These have changed, and were taken: " + changed
                        : "These have changed, and were not tested, since a trace keeps its own values: " +
                              changed + ". Add --defaults to take them.");
  }
  if (replay.difference) text += rows_of(*replay.difference, replay.setting, "expected", "actual");
  for (const std::string& sentence : replay.diagnosis) text += wrapped_rows("diagnosis", sentence);
  return text + (replay.passed() ? "  passed\n" : "  FAILED\n");
}

std::string to_json(const Replay& replay) {
  Json json{{"version", format_version},
            {"trace", replay.file},
            {"scenario", replay.scenario},
            {"backend", replay.backend},
            {"verdict", verdict_names[static_cast<std::size_t>(replay.verdict)]},
            {"passed", replay.passed()},
            {"events", replay.events}};
  if (replay.recorded_outcome) json["outcome"] = name_of(*replay.recorded_outcome);
  if (!replay.note.empty()) json["note"] = replay.note;
  if (!replay.changed_defaults.empty()) json["changed_defaults"] = replay.changed_defaults;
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
  return text_of({{"version", format_version},
                  {"traces", comparison.files},
                  {"identical", comparison.are_identical()},
                  {"changes", comparison.changes}},
                 comparison.difference, comparison.setting);
}

} // namespace twinrail::reports::listing
