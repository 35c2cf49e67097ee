#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "reports/csv.hpp"
#include "reports/json.hpp"
#include "reports/statistics.hpp"
#include "reports/sweep.hpp"
#include "reports/units.hpp"

namespace twinrail::reports {
namespace {

using Cells = std::vector<std::string>;

/// Those that most readers want come first.
std::vector<std::pair<std::string, std::size_t>> in_order(const std::map<std::string, std::size_t>& columns) {
  constexpr std::array<std::string_view, 5> leading{"elapsed_ns", "goodput_bps", "latency_ns.", "messages.",
                                                    "counters."};
  std::vector<std::pair<std::string, std::size_t>> sorted(columns.begin(), columns.end());
  std::ranges::stable_sort(sorted, {}, [&](const auto& column) {
    return std::ranges::find_if(leading,
                                [&](std::string_view start) { return column.first.starts_with(start); });
  });
  return sorted;
}

std::optional<double> number_at(const SweepTable::Row& row, std::size_t column) {
  return column < row.numbers.size() && !std::isnan(row.numbers[column]) ? std::optional(row.numbers[column])
                                                                         : std::nullopt;
}

/// The runs that differ only in their seed.
struct Point {
  Cells values;
  std::vector<const SweepTable::Row*> passed;
  std::uint64_t failed = 0;

  std::optional<Estimate> estimate(std::size_t column) const {
    std::vector<double> numbers;
    for (const SweepTable::Row* row : passed) {
      if (const auto number = number_at(*row, column)) numbers.push_back(*number);
    }
    return numbers.empty() ? std::nullopt : std::optional(estimate_mean(numbers));
  }
};

std::vector<Point> points_of(const SweepTable& table) {
  std::vector<Point> points;
  std::optional<std::uint64_t> last;
  for (const auto& [run, row] : table.rows()) {
    if (std::exchange(last, run / table.plan.seeds) != run / table.plan.seeds)
      points.push_back({table.plan.values_of(run)});
    if (row.passed) points.back().passed.push_back(&row);
    points.back().failed += row.passed ? 0 : 1;
  }
  return points;
}

/// The point with the highest goodput, and of those the shortest time, among the points whose runs all
/// passed. Null unless it is better than some other.
const Point* best_of(const SweepTable& table, const std::vector<Point>& points) {
  const auto mean_of = [&](const Point& point, const char* path) {
    const auto column = table.columns().find(path);
    return (column != table.columns().end() ? point.estimate(column->second) : std::nullopt)
        .value_or(Estimate())
        .mean;
  };
  const auto merit = [&](const Point& point) {
    return point.failed > 0 ? std::pair(-1.0, 0.0)
                            : std::pair(mean_of(point, "goodput_bps"), -mean_of(point, "elapsed_ns"));
  };
  if (points.empty()) return nullptr;
  const Point& best = *std::ranges::max_element(points, {}, merit);
  return merit(best) > merit(*std::ranges::min_element(points, {}, merit)) ? &best : nullptr;
}

Cells keys_of(const SweepPlan& plan) {
  Cells keys;
  for (const SweepPlan::Axis& axis : plan.axes) keys.push_back(axis.key);
  return keys;
}

std::string csv_line(Cells cells) {
  for (std::string& cell : cells) cell = csv_cell(std::move(cell));
  return fmt::format("{}\n", fmt::join(cells, ","));
}

std::string spell(std::optional<double> number) { return number ? fmt::format("{:.15g}", *number) : ""; }

/// Adds a column for each axis whose values have a unit. Without `values`, it adds their headings.
void add_plain_numbers(Cells& cells, const SweepPlan& plan, std::span<const AxisNumbers> axes,
                       const Cells* values = nullptr) {
  // In the units that results have.
  constexpr std::array<std::pair<const char*, double>, 4> units{
      {{"", 1}, {".bytes", 1}, {".ns", 1e9}, {".bps", 8}}};
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    const auto& [unit, numbers] = axes[axis];
    if (unit == AxisNumbers::Unit::count) continue;
    const auto [suffix, factor] = units[static_cast<std::size_t>(unit)];
    if (values == nullptr) {
      cells.push_back(plan.axes[axis].key + suffix);
    } else {
      cells.push_back(numbers.contains((*values)[axis]) ? spell(factor * numbers.at((*values)[axis])) : "");
    }
  }
}

std::size_t width_of(std::string_view text) {
  return static_cast<std::size_t>(
      std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xc0U) != 0x80U; }));
}

std::string aligned(const std::vector<Cells>& lines) {
  std::vector<std::size_t> widths(std::ranges::max_element(lines, {}, &Cells::size)->size());
  for (const Cells& line : lines) {
    for (std::size_t i = 0; i < line.size(); ++i) widths[i] = std::max(widths[i], width_of(line[i]));
  }
  std::string text;
  for (const Cells& line : lines) {
    for (std::size_t i = 0; i < line.size(); ++i)
      text.append(2 + widths[i] - width_of(line[i]), ' ').append(line[i]);
    text += '\n';
  }
  return text;
}

struct Headline {
  std::string_view title;
  std::string_view path;
  std::string (*format)(double);
};

constexpr auto headlines = std::to_array<Headline>({
    {"time", "elapsed_ns", format_nanoseconds},
    {"goodput", "goodput_bps", format_rate},
    {"latency p99", "latency_ns.p99", format_nanoseconds},
    {"retransmits", "counters.retransmits",
     [](double count) {
       return fmt::format("{:.{}f}", count, count == std::floor(count) || count > 100 ? 0 : 1);
     }},
});

std::string describe(const SweepTable& table, const Point& point, const Headline& headline) {
  const auto column = table.columns().find(std::string(headline.path));
  const auto estimate = column != table.columns().end() ? point.estimate(column->second) : std::nullopt;
  if (!estimate) return "-";
  const bool has_margin = estimate->margin && estimate->mean > 0;
  return headline.format(estimate->mean) +
         (has_margin ? fmt::format(" ±{:.1f}%", 100 * *estimate->margin / estimate->mean) : "");
}

std::string describe_failures(const SweepTable& table) {
  constexpr std::uint64_t most_shown = 5;
  std::string text;
  std::uint64_t shown = 0;
  for (const auto& [run, row] : table.rows()) {
    if (row.passed || shown++ >= most_shown) continue;
    Cells settings = table.plan.settings_of(run);
    settings.push_back(fmt::format("seed={}", table.plan.seed_of(run)));
    text += fmt::format("  {}: {}{}: {}\n", fmt::join(settings, " "), row.outcome,
                        row.outcome == "completed" ? ", but not as the scenario expects" : "", row.problem);
  }
  return text;
}

} // namespace

std::string results_csv(const SweepTable& table, std::span<const AxisNumbers> axes) {
  const auto columns = in_order(table.columns());
  Cells heading = keys_of(table.plan);
  heading.insert(heading.end(), {"seed", "outcome", "passed"});
  for (const auto& column : columns) heading.push_back(column.first);
  heading.insert(heading.end(), {"digest", "diagnosis"});
  add_plain_numbers(heading, table.plan, axes);

  std::string text = csv_line(heading);
  for (const auto& [run, row] : table.rows()) {
    const Cells values = table.plan.values_of(run);
    Cells cells = values;
    cells.insert(cells.end(),
                 {std::to_string(table.plan.seed_of(run)), row.outcome, row.passed ? "true" : "false"});
    for (const auto& column : columns) cells.push_back(spell(number_at(row, column.second)));
    cells.insert(cells.end(), {row.digest, row.problem});
    add_plain_numbers(cells, table.plan, axes, &values);
    text += csv_line(std::move(cells));
  }
  return text;
}

std::string means_csv(const SweepTable& table, std::span<const AxisNumbers> axes) {
  const auto columns = in_order(table.columns());
  Cells heading = keys_of(table.plan);
  heading.insert(heading.end(), {"passed", "failed"});
  for (const auto& column : columns)
    heading.insert(heading.end(), {column.first + ".mean", column.first + ".ci95"});
  add_plain_numbers(heading, table.plan, axes);
  heading.emplace_back("best");

  std::string text = csv_line(heading);
  const std::vector<Point> points = points_of(table);
  const Point* const best = best_of(table, points);
  for (const Point& point : points) {
    Cells cells = point.values;
    cells.insert(cells.end(), {std::to_string(point.passed.size()), std::to_string(point.failed)});
    for (const auto& column : columns) {
      const auto estimate = point.estimate(column.second);
      cells.insert(cells.end(),
                   {estimate ? spell(estimate->mean) : "", estimate ? spell(estimate->margin) : ""});
    }
    add_plain_numbers(cells, table.plan, axes, &point.values);
    cells.emplace_back(&point == best ? "true" : "false");
    text += csv_line(std::move(cells));
  }
  return text;
}

std::string to_json(const SweepTable& table) {
  auto columns = in_order(table.columns());
  std::erase_if(columns, [&](const auto& column) {
    return std::ranges::none_of(
        table.rows(), [&](const auto& entry) { return number_at(entry.second, column.second) > 0; });
  });

  Json json = Json::parse(to_json(table.plan));
  json.update(Json{{"passed", table.failed() == 0 && table.rows().size() == table.plan.runs()},
                   {"planned_runs", table.plan.runs()},
                   {"runs", table.rows().size()},
                   {"failed_runs", table.failed()},
                   {"columns", Json::array()},
                   {"points", Json::array()}});
  for (const auto& column : columns) json["columns"].push_back(column.first);
  const std::vector<Point> points = points_of(table);
  if (const Point* best = best_of(table, points)) {
    for (std::size_t axis = 0; axis < best->values.size(); ++axis)
      json["best"][table.plan.axes[axis].key] = best->values[axis];
  }
  for (const Point& point : points) {
    Json means = Json::array();
    Json margins = Json::array();
    for (const auto& column : columns) {
      const auto estimate = point.estimate(column.second);
      means.push_back(estimate ? Json(estimate->mean) : Json());
      margins.push_back(estimate && estimate->margin ? Json(*estimate->margin) : Json());
    }
    json["points"].push_back({{"values", point.values},
                              {"passed", point.passed.size()},
                              {"failed", point.failed},
                              {"mean", means},
                              {"ci95", margins}});
  }
  return text_of(json) + "\n";
}

std::string summarize(const SweepTable& table) {
  const SweepPlan& plan = table.plan;
  const std::uint64_t failed = table.failed();
  std::vector<Cells> lines{keys_of(plan)};
  for (const Headline& headline : headlines) lines[0].emplace_back(headline.title);
  if (failed > 0) lines[0].emplace_back("failed");
  const std::vector<Point> points = points_of(table);
  const Point* const best = best_of(table, points);
  for (const Point& point : points) {
    Cells& cells = lines.emplace_back(point.values);
    for (const Headline& headline : headlines) cells.push_back(describe(table, point, headline));
    if (failed > 0) cells.push_back(format_count(point.failed));
    if (&point == best) cells.emplace_back("← best");
  }

  const std::string part =
      table.rows().size() < plan.runs() ? format_count(table.rows().size()) + " of " : "";
  return fmt::format("{}: {}{} on {}; {} with {}{}\n", plan.scenario, part, count_of(plan.runs(), "run"),
                     plan.backend, count_of(plan.points(), "point"), count_of(plan.seeds, "seed"),
                     plan.seeds > 1 ? ", as means with 95% confidence intervals" : "") +
         aligned(lines) + describe_failures(table) +
         (failed == 0 ? (part.empty() ? "  passed\n" : "  these passed, and the rest are not here\n")
                      : fmt::format("  FAILED: {}, left out of the means\n", count_of(failed, "run")));
}

} // namespace twinrail::reports
