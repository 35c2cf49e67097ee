#include "reports/comparison.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "reports/json.hpp"
#include "reports/statistics.hpp"
#include "reports/summary.hpp"
#include "reports/units.hpp"

namespace twinrail::reports {
namespace {

/// One number of the result, on both sides.
struct Figure {
  double simulated = 0;
  double median = 0;
  double least = 0;
  double most = 0;

  double error() const { return median > 0 ? percent_error(simulated, median) : 0; }
  bool is_within_spread() const { return least <= simulated && simulated <= most; }
};

Figure figure_of(const Comparison& comparison, auto value_of) {
  std::vector<double> real;
  for (const Result& run : comparison.timed) real.push_back(static_cast<double>(value_of(run)));
  return {static_cast<double>(value_of(comparison.simulated)), median(real), std::ranges::min(real),
          std::ranges::max(real)};
}

/// The elapsed time comes first.
std::vector<std::pair<std::string, Figure>> timings_of(const Comparison& comparison) {
  std::vector<std::pair<std::string, Figure>> timings{
      {"elapsed_ns", figure_of(comparison, std::mem_fn(&Result::elapsed_ns))}};
  if (!std::ranges::all_of(comparison.timed,
                           [](const Result& run) { return run.latency_ns && run.latency_ns->max > 0; }))
    return timings;
  for (const auto& [name, member] :
       {std::pair("latency_ns.p50", &Latency::p50), {"latency_ns.p99", &Latency::p99}})
    timings.emplace_back(name, figure_of(comparison, [which = member](const Result& run) {
                           return run.latency_ns.value_or(Latency()).*which;
                         }));
  return timings;
}

/// Those that are not zero everywhere.
std::vector<std::pair<std::string, Figure>> counters_of(const Comparison& comparison) {
  std::vector<std::pair<std::string, Figure>> counters;
  for (const core::CounterInfo& counter : core::counter_table) {
    const Figure figure =
        figure_of(comparison, [&](const Result& run) { return run.counters.*counter.member; });
    if (figure.simulated > 0 || figure.most > 0) counters.emplace_back(counter.name, figure);
  }
  return counters;
}

std::optional<std::string> difference_in_deliveries(const Comparison& comparison) {
  const Result& simulated = comparison.simulated;
  std::vector<const Result*> runs{&comparison.delivery};
  for (const Result& run : comparison.timed) runs.push_back(&run);
  for (const Result* run : runs) {
    if (run->outcome != simulated.outcome) {
      const Result& worse = run->outcome > simulated.outcome ? *run : simulated;
      return fmt::format("The outcome is {} in simulation and {} on {}. {}", name_of(simulated.outcome),
                         name_of(run->outcome), run->backend,
                         worse.diagnosis.empty() ? "" : worse.diagnosis.front());
    }
    // How far a run gets before it fails depends on timing.
    if (run->outcome != Outcome::completed) continue;
    if (comparison.digests_must_agree ? run->digest != simulated.digest
                                      : run->messages.bytes != simulated.messages.bytes) {
      return fmt::format("The simulation delivered {} with digest {}, and {} delivered {} with digest {}.",
                         count_of(simulated.messages.bytes, "byte"), simulated.digest, run->backend,
                         count_of(run->messages.bytes, "byte"), run->digest);
    }
  }
  return std::nullopt;
}

std::string line_of(std::string_view label, std::string_view simulated, std::string_view real,
                    std::string_view remark = "") {
  std::string line = fmt::format("  {:<22} {:>17} {:>17}  {}", label, simulated, real, remark);
  return line.erase(line.find_last_not_of(' ') + 1) + "\n";
}

} // namespace

std::vector<std::string> Comparison::disagreements() const {
  std::vector<std::string> sentences;
  if (const auto difference = difference_in_deliveries(*this)) sentences.push_back(*difference);
  if (sentences.empty() && simulated.outcome != expected_outcome)
    sentences.push_back(fmt::format("On both sides the outcome is {}, and the scenario expects {}.",
                                    name_of(simulated.outcome), name_of(expected_outcome)));
  if (const double error = timings_of(*this).front().second.error();
      tolerance_percent && std::abs(error) > *tolerance_percent)
    sentences.push_back(fmt::format("The simulated time is off by {:+.1f}%, and the tolerance is {:g}%.",
                                    error, *tolerance_percent));
  return sentences;
}

std::string summarize(const Comparison& comparison) {
  const Result& simulated = comparison.simulated;
  const Result& real = comparison.delivery;
  std::string text = fmt::format("{}: simulated, and {} on {}; deliveries {}\n", simulated.scenario,
                                 count_of(comparison.timed.size(), "timed run"), real.backend,
                                 difference_in_deliveries(comparison) ? "differ" : "agree");
  text +=
      line_of("", "simulated", "real") +
      line_of("outcome", name_of(simulated.outcome), name_of(real.outcome)) +
      line_of("messages", format_count(simulated.messages.delivered), format_count(real.messages.delivered)) +
      line_of("digest", simulated.digest, real.digest,
              comparison.digests_must_agree ? "" : "may differ, as it depends on timing");

  constexpr std::array labels{"time", "latency p50", "latency p99"};
  const auto* label = labels.begin();
  for (const auto& [name, figure] : timings_of(comparison)) {
    const std::string spread = comparison.timed.size() < 2
                                   ? ""
                                   : fmt::format(", {} the real runs' {:+.1f}% to {:+.1f}%",
                                                 figure.is_within_spread() ? "within" : "outside",
                                                 Figure{figure.least, figure.median}.error(),
                                                 Figure{figure.most, figure.median}.error());
    text += line_of(*label++, format_nanoseconds(figure.simulated), format_nanoseconds(figure.median),
                    fmt::format("error {:+.1f}%{}", figure.error(), spread));
  }
  const auto count = [](double value) {
    return format_count(static_cast<std::uint64_t>(std::llround(value)));
  };
  for (const auto& [name, figure] : counters_of(comparison)) {
    text += line_of(
        name, count(figure.simulated), count(figure.median),
        figure.least == figure.most ? "" : fmt::format("{} to {}", count(figure.least), count(figure.most)));
  }

  for (const std::string& note : comparison.notes) text += row_of("note", note);
  for (const std::string& sentence : comparison.disagreements()) text += row_of("unmet", sentence);
  return text + (comparison.passed() ? "  passed\n" : "  FAILED\n");
}

std::string to_json(const Comparison& comparison, int indent) {
  const auto sides = [](const Figure& figure) {
    return Json{{"simulated", figure.simulated},
                {"real", {{"median", figure.median}, {"min", figure.least}, {"max", figure.most}}}};
  };
  Json json{{"version", format_version},
            {"scenario", comparison.simulated.scenario},
            {"backend", comparison.delivery.backend},
            {"passed", comparison.passed()},
            {"deliveries_agree", !difference_in_deliveries(comparison)}};
  if (comparison.tolerance_percent) json["tolerance_percent"] = *comparison.tolerance_percent;
  for (const auto& [name, figure] : timings_of(comparison)) {
    Json& timing = json["timing"][name] = sides(figure);
    timing["error_percent"] = figure.error();
    timing["within_spread"] = figure.is_within_spread();
  }
  json["counters"] = Json::object();
  for (const auto& [name, figure] : counters_of(comparison)) json["counters"][name] = sides(figure);
  if (!comparison.passed()) json["unmet"] = comparison.disagreements();
  if (!comparison.notes.empty()) json["notes"] = comparison.notes;
  json["simulated"] = document_of(comparison.simulated);
  json["real"] = document_of(comparison.delivery);
  for (const Result& run : comparison.timed) json["timed_runs"].push_back(document_of(run));
  return text_of(json, indent);
}

} // namespace twinrail::reports
