#pragma once

#include <span>

#include "reports/result.hpp"

namespace twinrail::reports {

/// Which runs a sweep consists of. They are numbered with the seed changing fastest, then the last key.
struct SweepPlan {
  struct Axis {
    std::string key;
    std::vector<std::string> values; ///< As --set takes them.

    bool operator==(const Axis&) const = default;
  };

  std::string scenario;
  std::string backend;
  std::vector<Axis> axes;
  std::uint64_t first_seed = 1;
  std::uint64_t seeds = 1;
  /// Of what the scenario and its files resolve to, so that rows of different sweeps are never mixed.
  std::string fingerprint;
  /// The version of twinrail, since another may give other numbers for the same scenario.
  std::string written_by;

  bool operator==(const SweepPlan&) const = default;

  std::uint64_t points() const;
  std::uint64_t runs() const { return points() * seeds; }
  std::uint64_t seed_of(std::uint64_t run) const { return first_seed + run % seeds; }
  /// One for each axis.
  std::vector<std::string> values_of(std::uint64_t run) const;
  /// Each is KEY=VALUE.
  std::vector<std::string> settings_of(std::uint64_t run) const;
};

/// The values of an axis as plain numbers: counts, bytes, seconds, or bytes per second.
struct AxisNumbers {
  enum class Unit : std::uint8_t { count, size, time, rate };

  Unit unit = Unit::count;
  std::map<std::string, double> numbers; ///< Without the values that are words.
};

inline constexpr std::uint64_t most_sweep_runs = 1'000'000;

std::string to_json(const SweepPlan& plan);
/// Nothing if it is no plan, or of a later version.
std::optional<SweepPlan> parse_sweep_plan(const std::string& text);

// A run as one line of JSON: its number and point, and then its result.
std::string sweep_line(const SweepPlan& plan, std::uint64_t run, const Result& result);
/// For a run that left no result. `outcome` is "invalid" or "crashed".
std::string sweep_line(const SweepPlan& plan, std::uint64_t run, std::string_view outcome,
                       const std::string& why);

/// The runs of a sweep that have been made so far.
class SweepTable {
public:
  struct Row {
    std::string outcome;
    bool passed = false;
    std::string digest;
    std::string problem;
    std::vector<double> numbers; ///< By column; NaN or beyond the end where the result has none.
  };

  explicit SweepTable(SweepPlan given) : plan(std::move(given)) {}

  /// Returns the run's number, or nothing if the line is no run of this sweep.
  std::optional<std::uint64_t> add(const std::string& line);

  const std::map<std::uint64_t, Row>& rows() const { return rows_; }
  /// The dotted paths of the results' numbers, with their places in a row.
  const std::map<std::string, std::size_t>& columns() const { return columns_; }
  std::uint64_t failed() const;

  const SweepPlan plan;

private:
  std::map<std::uint64_t, Row> rows_;
  std::map<std::string, std::size_t> columns_;
};

// sweep_tables.cpp

/// A row for each run.
std::string results_csv(const SweepTable& table, std::span<const AxisNumbers> axes);
// A row for each point: the means of the runs that passed, and their 95% confidence intervals.
std::string means_csv(const SweepTable& table, std::span<const AxisNumbers> axes);
std::string to_json(const SweepTable& table);
std::string summarize(const SweepTable& table);

} // namespace twinrail::reports
