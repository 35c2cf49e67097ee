#include "studies/analysis/report.hpp"

#include <fmt/core.h>

#include "reports/files.hpp"
#include "reports/page/page.hpp"
#include "reports/timeline/charts.hpp"
#include "reports/timeline/message_table.hpp"
#include "reports/units.hpp"
#include "scenarios/text/text_file.hpp"
#include "studies/analysis/trace_analysis.hpp"
#include "studies/sweep/grid.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::studies {
namespace {

namespace fs = std::filesystem;
using reports::Json;

// These keep the page small and quick to open, whatever the run.
constexpr std::size_t most_frames_drawn = 12'000;
constexpr std::size_t most_frames_of_a_failure = 40'000;
constexpr std::size_t most_scenario_bytes = 200'000;
constexpr std::size_t most_listed = 200;
constexpr std::size_t most_sweep_points = 10'000;

Json read_result(const fs::path& folder) {
  const fs::path file = folder / "result.json";
  if (std::error_code absent; !is_regular_file(file, absent))
    throw InputError(
        fmt::format("{}: there is no result.json; name a folder that --out has filled", folder.string()));
  Json result = Json::parse(scenarios::read_text(file, SIZE_MAX / 2), nullptr, false);
  if (!result.is_object() || !result.contains("scenario") || !result.contains("passed"))
    throw InputError(
        fmt::format("{}: this is no result of twinrail's, or it is damaged; run it again", file.string()));
  if (result["version"] != reports::format_version)
    throw InputError(fmt::format("{}: this twinrail reads version {}; use the one that wrote it",
                                 file.string(), reports::format_version));
  return result;
}

void keep_first(Json& list, std::size_t count) {
  if (list.size() > count) list.erase(list.begin() + static_cast<std::ptrdiff_t>(count), list.end());
}

/// Without the lists that grow with the number of ranks.
Json abridged(Json run) {
  for (Json& rail : run.at("rails")) rail.erase("links");
  for (const char* key : {"events", "placement"}) {
    if (run.contains(key)) keep_first(run[key], most_listed);
  }
  return run;
}

/// Each value as a number in one unit; or nothing, if they are not all quantities of one kind.
Json positions_of(const Axis& axis) {
  constexpr std::array units{"count", "size", "time", "rate"};
  const auto [unit, numbers] = numbers_of(axis);
  Json positions{{"unit", units[static_cast<std::size_t>(unit)]}};
  for (const std::string& value : axis.values) {
    if (!numbers.contains(value)) return nullptr;
    positions["numbers"].push_back(numbers.at(value));
  }
  return positions;
}

class Report {
public:
  Report(fs::path folder, Window window) : folder_(std::move(folder)), window_(window) {}

  std::string write() {
    Json result = read_result(folder_);
    try {
      if (result.contains("points")) {
        add_sweep(result);
      } else if (result.contains("objective")) {
        add_tuning(result);
      } else if (result.contains("seeded_runs")) {
        add_exploration(result);
      } else if (result.contains("simulated")) {
        add_comparison(result);
      } else {
        data_["kind"] = "run";
        add_run(result, trace_of_run, most_frames_drawn);
      }
    } catch (const Json::exception&) {
      throw InputError(fmt::format("{}: it is damaged; run it again", (folder_ / "result.json").string()));
    }
    if (window_.is_bounded() && !data_.contains("charts"))
      throw InputError(
          fmt::format("{}: --from and --until need a trace, and this folder has none", folder_.string()));
    if (!data_.contains("scenario")) add_scenario("scenario.json");
    data_["result"] = std::move(result);

    if (data_.contains("breakdown") && !window_.is_bounded())
      reports::write_file(folder_ / "breakdown.json", reports::text_of(data_["breakdown"], 2) + "\n");
    reports::write_file(folder_ / "report.html", reports::page_of(data_));
    return time_spent_;
  }

private:
  void remark(const std::string& sentence) { data_["remarks"].push_back(sentence); }

  void add_scenario(std::string_view name) {
    std::string text = reports::start_of_file(folder_ / name, most_scenario_bytes + 1);
    if (text.size() > most_scenario_bytes)
      text.replace(most_scenario_bytes, 1, fmt::format("\n… The rest is in {}.", name));
    data_["scenario"] = {{"file", name}, {"text", text}};
  }

  void add_sweep(Json& result) {
    data_["kind"] = "sweep";
    for (Json& axis : result.at("axes"))
      axis["positions"] = positions_of({axis.at("key"), axis.at("values")});
    if (result["points"].size() > most_sweep_points)
      remark(fmt::format("Only the first {} points are here; means.csv has all.",
                         reports::format_count(most_sweep_points)));
    keep_first(result["points"], most_sweep_points);
  }

  void add_tuning(Json& result) {
    data_["kind"] = "tune";
    keep_first(result.at("tried"), most_sweep_points);
    if (!result.at("best").is_null()) add_scenario("best.json");
  }

  void add_exploration(Json& result) {
    data_["kind"] = "explore";
    if (!result.contains("failure")) return;
    result["failure"].erase("scenario");
    // Its ranks share no clock, so a timeline would mislead.
    if (result.contains("exhaustive")) return;
    add_scenario("failure.json");
    add_run(result["failure"].at("result"), "failure.trace", most_frames_of_a_failure);
  }

  void add_comparison(Json& result) {
    data_["kind"] = "compare";
    for (const char* side : {"simulated", "real"}) result[side] = abridged(result.at(side));
    for (Json& run : result.at("timed_runs"))
      run = Json{{"elapsed_ns", run.at("elapsed_ns")}, {"latency_ns", run.value("latency_ns", Json())}};
  }

  void add_run(Json& run, std::string_view trace_name, std::size_t most_frames) {
    const std::optional<reports::Result> result = reports::parse_result(reports::text_of(run));
    if (!result)
      throw InputError(fmt::format("{}: it is damaged; run it again", (folder_ / "result.json").string()));
    run = abridged(std::move(run));
    for (const core::CounterInfo& counter : core::counter_table)
      data_["counter_meanings"][std::string(counter.name)] = counter.meaning;

    if (std::error_code absent; !exists(folder_ / trace_name, absent))
      return remark(fmt::format("There is no {} in this folder, so nothing is shown over time.", trace_name));
    const std::optional<reports::Result> recorded = runtime::with_trace(
        folder_ / trace_name, [](const runtime::StoredTrace& stored) { return stored.result; });
    if (!recorded || std::tie(recorded->digest, recorded->elapsed_ns, recorded->seed) !=
                         std::tie(result->digest, result->elapsed_ns, result->seed)) {
      const std::string trouble = fmt::format("{} is of another run, or is cut short", trace_name);
      time_spent_ = "is unknown, since " + trouble;
      return remark(trouble + ", so nothing is shown over time.");
    }
    // A failure is shown whole, with its warm-up.
    const Window window{std::max(window_.from, trace_name == trace_of_run ? core::Time() : -core::never),
                        window_.until};
    TraceAnalysis seen = analyse_window(folder_ / trace_name, window);
    require_within_run(window, seen, folder_ / trace_name);
    add_timeline(seen, most_frames);
  }

  void add_timeline(TraceAnalysis& seen, std::size_t most_frames) {
    reports::timeline::History& history = seen.history;
    const core::Time end = std::min(history.end, window_.until);
    Window span{std::max(window_.from, core::Time()), std::min(end, end_of_interest(seen))};
    if (span.until <= span.from) span.until = end;

    if (window_.is_bounded()) count_within(history, window_);
    const reports::timeline::Breakdown breakdown = break_down(history, seen.result);
    time_spent_ = breakdown.sentence;
    data_["breakdown"] = Json::parse(to_json(breakdown));
    const reports::timeline::Slowdowns slowdowns =
        seen.idle_network ? slowdowns_of(history, breakdown, seen.idle_network)
                          : reports::timeline::Slowdowns(history.messages.size());
    if (const fs::path file = folder_ / table_of_messages;
        data_["kind"] == "run" && !window_.is_bounded() && is_message_table_or_nothing(file))
      reports::write_file(file, message_table(history, slowdowns));
    Json& charts = data_["charts"] = charts_over_time(history, span);
    charts.update(message_charts_of(history, slowdowns));
    charts["links"] = link_charts_of(history, seen.result, span, end_of_traffic(seen));
    if (window_.is_bounded()) trim_to(history, window_);
    data_["diagram"] = diagram_of(history, breakdown, seen.result, most_frames);
    if (window_.is_bounded() || history.is_cut_for_size) {
      remark(fmt::format("The charts cover {} to {}, and the messages that completed then. The figures "
                         "above, and those of simulated links, are the whole run's.",
                         reports::format_time(span.from), reports::format_time(end)));
    }
    if (history.is_cut_for_size && history.end < window_.until) {
      remark(
          "The run has too many frames for one report; `twinrail report DIR --from T` shows a later part.");
      if (!window_.is_bounded())
        time_spent_ +=
            fmt::format(" (this and {} cover the first {})", table_of_messages, reports::format_time(end));
    }
    if (seen.lacks_past) remark("What was already under way is left out, so the charts begin too low.");
    if (history.has_aligned_clocks)
      remark("The hosts share no clock. Their times are shifted so that the fastest frame each way takes "
             "equally long.");
    if (!seen.why_cut_short.empty()) remark(seen.why_cut_short);
  }

  /// Acks trail after the end, and questions long after a stall.
  static core::Time end_of_traffic(const TraceAnalysis& seen) {
    core::Time end =
        core::from_seconds(1e-9 * static_cast<double>(std::max<std::int64_t>(seen.result.elapsed_ns, 0)));
    if (seen.result.outcome == reports::Outcome::completed) return end;
    for (const reports::timeline::Flight& flight : seen.history.flights) {
      if (flight.message != reports::timeline::none && !flight.is_resend)
        end = std::max(end, flight.landed != core::never ? flight.landed : flight.sent + flight.latency);
    }
    return end;
  }

  /// A run that did not complete is shown going quiet.
  static core::Time end_of_interest(const TraceAnalysis& seen) {
    const core::Time end = end_of_traffic(seen);
    if (seen.result.outcome == reports::Outcome::completed) return end + std::chrono::nanoseconds(1);
    return end > core::Time() ? end + end / 4 : core::never;
  }

  fs::path folder_;
  Window window_;
  std::string time_spent_;
  Json data_{{"remarks", Json::array()}};
};

} // namespace

bool is_message_table_or_nothing(const fs::path& file) {
  return reports::holds_at_most(file, reports::timeline::message_table_heading);
}

std::string write_report(const fs::path& folder, Window window) { return Report(folder, window).write(); }

} // namespace twinrail::studies
