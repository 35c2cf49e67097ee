#include "reports/calibration.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "reports/json.hpp"
#include "reports/statistics.hpp"
#include "reports/summary.hpp"
#include "reports/units.hpp"

namespace twinrail::reports {
namespace {

using Row = Calibration::Row;
using Column = std::optional<double> Row::*;

constexpr std::array<std::pair<std::string_view, std::string_view>, 3> names_and_units{
    {{"latency", "µs"}, {"bandwidth", "MB/s"}, {"bidirectional", "MB/s"}}};
constexpr std::array<std::pair<std::string_view, Column>, 2> columns{
    {{"fitted", &Row::fitted}, {"unseen", &Row::unseen}}};

std::map<std::size_t, std::vector<Row>> by_test(const Calibration& calibration) {
  std::map<std::size_t, std::vector<Row>> tests;
  for (const Row& row : calibration.rows) tests[static_cast<std::size_t>(row.measured.test)].push_back(row);
  return tests;
}

/// The median and the worst, in percent and without sign.
std::optional<std::pair<double, double>> errors_in(const std::vector<Row>& rows, Column column) {
  std::vector<double> errors;
  for (const Row& row : rows) {
    if (row.*column) errors.push_back(std::abs(percent_error(*(row.*column), row.measured.value)));
  }
  if (errors.empty()) return std::nullopt;
  return {{median(errors), std::ranges::max(errors)}};
}

std::string table_of(std::size_t test, const std::vector<Row>& rows) {
  const auto& [name, unit] = names_and_units[test];
  constexpr std::string_view layout = "  {:>20} {:>10} {:>10} {:>8} {:>10} {:>8}\n";
  std::string text = "\n" + fmt::format(layout, fmt::format("{} ({})", name, unit), "measured", "fitted",
                                        "error", "unseen", "error");
  const auto figure = [](std::optional<double> value) {
    return value ? fmt::format("{:.{}f}", *value, *value < 10 ? 3 : 1) : "";
  };
  for (const Row& row : rows) {
    const auto error = [&](std::optional<double> value) {
      return value ? fmt::format("{:+.1f}%", percent_error(*value, row.measured.value)) : "";
    };
    text += fmt::format(layout, format_size(row.measured.size), figure(row.measured.value),
                        figure(row.fitted), error(row.fitted), figure(row.unseen), error(row.unseen));
  }
  for (const auto& [label, member] : {std::pair("median", &std::pair<double, double>::first),
                                      {"worst", &std::pair<double, double>::second}}) {
    const auto error = [&rows, which = member](Column column) {
      const auto errors = errors_in(rows, column);
      return errors ? fmt::format("{:.1f}%", *errors.*which) : "";
    };
    text += fmt::format(layout, label, "", "", error(&Row::fitted), "", error(&Row::unseen));
  }
  return text;
}

} // namespace

std::string summarize(const Calibration& calibration) {
  std::string text = fmt::format("A profile of kind {}, from {}\n", calibration.kind, calibration.source) +
                     row_of("latency", format_time(calibration.latency)) +
                     row_of("bandwidth", format_rate(8 * calibration.bandwidth));
  for (const std::string& note : calibration.notes) text += row_of("note", note);
  for (const auto& [test, rows] : by_test(calibration)) text += table_of(test, rows);
  return text + "\nFitted: simulated on this profile. Unseen: on one that was fitted without that size, or "
                "that file.\n";
}

std::string to_json(const Calibration& calibration) {
  Json json{{"version", format_version},
            {"source", calibration.source},
            {"kind", calibration.kind},
            {"latency_ns", nanoseconds(calibration.latency)},
            {"bandwidth_bps", std::llround(8 * calibration.bandwidth)}};
  for (const auto& [test, rows] : by_test(calibration)) {
    Json& section =
        json["tests"][std::string(names_and_units[test].first)] = {{"unit", names_and_units[test].second}};
    for (const Row& row : rows) {
      Json& entry =
          section["sizes"].emplace_back(Json{{"size", row.measured.size}, {"measured", row.measured.value}});
      for (const auto& [name, column] : columns) {
        if (row.*column) entry[std::string(name)] = *(row.*column);
      }
    }
    for (const auto& [name, column] : columns) {
      if (const auto errors = errors_in(rows, column))
        section[fmt::format("{}_error_percent", name)] = {{"median", errors->first},
                                                          {"worst", errors->second}};
    }
  }
  if (!calibration.notes.empty()) json["notes"] = calibration.notes;
  return text_of(json);
}

} // namespace twinrail::reports
