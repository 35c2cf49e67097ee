#include "reports/calibration.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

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
constexpr std::array<std::pair<std::string_view, Column>, 4> columns{{{"physical", &Row::physical},
                                                                      {"fitted", &Row::fitted},
                                                                      {"unseen", &Row::unseen},
                                                                      {"interpolated", &Row::interpolated}}};
constexpr std::array<std::string_view, 5> variant_names{"", "reliability_off", "reliability_on", "ring_off",
                                                        "first_message"};

using TestRun = std::pair<Variant, OsuTest>;

std::map<TestRun, std::vector<Row>> tables_of(const Calibration& calibration) {
  std::map<TestRun, std::vector<Row>> tables;
  for (const Row& row : calibration.rows) tables[{row.measured.variant, row.measured.test}].push_back(row);
  return tables;
}

std::string_view label_of(Variant variant) { return variant_names[static_cast<std::size_t>(variant)]; }
std::string_view label_of(OsuTest test) { return names_and_units[static_cast<std::size_t>(test)].first; }
std::string_view unit_of(OsuTest test) { return names_and_units[static_cast<std::size_t>(test)].second; }

/// Such as ", ring off".
std::string qualifier_of(Variant variant) {
  std::string words(label_of(variant));
  std::ranges::replace(words, '_', ' ');
  return words.empty() ? "" : ", " + words;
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

std::string error_line(std::string_view label, std::string_view measured, const auto& cell_of) {
  std::string line = fmt::format("  {:>10} {:>10}", label, measured);
  for (const auto& [name, column] : columns) line += fmt::format(" {:>13}", cell_of(name, column));
  return line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
}

std::string printed(const TestRun& table, const std::vector<Row>& rows) {
  std::string text =
      fmt::format("\n  {} ({}){}\n", label_of(table.second), unit_of(table.second),
                  qualifier_of(table.first)) +
      error_line("size", "measured", [](std::string_view name, Column /*column*/) { return name; });
  for (const Row& row : rows) {
    const double measured = row.measured.value;
    text += error_line(
        format_size(row.measured.size), fmt::format("{:.{}f}", measured, measured < 10 ? 3 : 1),
        [&](std::string_view /*name*/, Column column) {
          return row.*column ? fmt::format("{:+.1f}%", percent_error(*(row.*column), measured)) : "";
        });
  }
  for (const bool is_median : {true, false}) {
    text += error_line(is_median ? "median" : "worst", "", [&](std::string_view /*name*/, Column column) {
      const auto errors = errors_in(rows, column);
      return errors ? fmt::format("{:.1f}%", is_median ? errors->first : errors->second) : "";
    });
  }
  return text;
}

Json json_of(OsuTest test, const std::vector<Row>& rows) {
  Json section{{"unit", unit_of(test)}};
  for (const Row& row : rows) {
    Json& entry =
        section["sizes"].emplace_back(Json{{"size", row.measured.size}, {"measured", row.measured.value}});
    for (const auto& [name, column] : columns) {
      if (row.*column) entry[std::string(name)] = *(row.*column);
    }
  }
  for (const auto& [name, column] : columns) {
    if (const auto errors = errors_in(rows, column))
      section[fmt::format("{}_error_percent", name)] = {{"median", errors->first}, {"worst", errors->second}};
  }
  return section;
}

} // namespace

std::string Calibration::poor_rows() const {
  constexpr double tolerance_percent = 10;
  std::vector<std::string> places;
  for (const auto& [table, of_table] : tables_of(*this)) {
    std::vector<std::string> sizes;
    for (const Row& row : of_table) {
      const double error = percent_error(row.fitted.value_or(row.measured.value), row.measured.value);
      if (std::abs(error) > tolerance_percent)
        sizes.push_back(fmt::format("{} ({:+.0f}%)", format_size(row.measured.size), error));
    }
    if (!sizes.empty())
      places.push_back(fmt::format("{}{} at {}", label_of(table.second), qualifier_of(table.first),
                                   fmt::join(sizes, ", ")));
  }
  return fmt::format("{}", fmt::join(places, "; "));
}

std::string summarize(const Calibration& calibration) {
  std::string text = fmt::format("A profile of kind {}, from {}\n", calibration.kind, calibration.source) +
                     row_of("latency", format_time(calibration.latency)) +
                     row_of("bandwidth", format_rate(8 * calibration.bandwidth));
  for (std::string_view label = "hosts"; const auto& [key, value, is_rate] : calibration.parameters)
    text += row_of(std::exchange(label, ""),
                   fmt::format("{} {}", key, is_rate ? format_size(value) + "/s" : format_time(value)));
  for (std::string_view label = "steps"; const Calibration::Step& step : calibration.steps) {
    text += row_of(std::exchange(label, ""),
                   fmt::format("{} more latency between {} and {}", format_time(step.seconds),
                               format_size(step.after), format_size(step.by)));
  }
  if (!calibration.undetermined.empty())
    text +=
        wrapped_rows("unknown", fmt::format("the data cannot show these, so they are left free of cost: {}",
                                            fmt::join(calibration.undetermined, ", ")));
  for (const std::string& note : calibration.notes) text += wrapped_rows("note", note);
  for (const auto& [table, rows] : tables_of(calibration)) text += printed(table, rows);
  return text + "\nThe columns are errors.\n"
                "  physical      of the parameters above alone; this is the residual, which the profile's "
                "costs hold by size\n"
                "  fitted        of the whole profile\n"
                "  unseen        of a fit that had the same eager limit, but not that size or that file\n"
                "  interpolated  of a straight line between the sizes that this fit had, for comparison\n";
}

std::string to_json(const Calibration& calibration) {
  Json json{{"version", format_version},
            {"source", calibration.source},
            {"kind", calibration.kind},
            {"latency_ns", nanoseconds(calibration.latency)},
            {"bandwidth_bps", std::llround(8 * calibration.bandwidth)}};
  for (const auto& [key, value, is_rate] : calibration.parameters)
    json[key + (is_rate ? "_bps" : "_ns")] = std::llround(is_rate ? 8 * value : 1e9 * value);
  if (calibration.eager_limit) json["eager_limit"] = *calibration.eager_limit;
  json["steps"] = Json::array();
  for (const Calibration::Step& step : calibration.steps)
    json["steps"].push_back(
        {{"after", step.after}, {"by", step.by}, {"latency_ns", std::llround(1e9 * step.seconds)}});
  json["undetermined"] = calibration.undetermined;
  json["is_poor"] = !calibration.poor_rows().empty();
  for (const auto& [table, rows] : tables_of(calibration)) {
    Json& tests = table.first == Variant::as_stated ? json["tests"]
                                                    : json["variants"][std::string(label_of(table.first))];
    tests[std::string(label_of(table.second))] = json_of(table.second, rows);
  }
  if (!calibration.notes.empty()) json["notes"] = calibration.notes;
  return text_of(json);
}

} // namespace twinrail::reports
