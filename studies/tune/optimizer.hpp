#pragma once

#include <functional>
#include <map>
#include <optional>

#include "studies/tune/forest.hpp"

namespace twinrail::studies {

/// Looks for the point of a grid with the least mean cost, within a number of runs. It starts with points
/// spread over every list, goes on where a model of the runs so far expects a gain, and ends with a race of
/// the best over further seeds. What it asks for does not depend on how many runs are made at a time.
class Optimizer {
public:
  struct Run {
    Point point;
    std::uint64_t seed = 0; ///< From 0, and below the budget.
  };
  /// A cost for each run, or nothing where the run has failed.
  using Evaluator = std::function<std::vector<std::optional<double>>(std::span<const Run>)>;

  struct Record {
    double mean() const;

    std::vector<double> costs;
    bool has_failed = false;
  };

  /// `levels` has the length of each list.
  Optimizer(std::vector<std::uint32_t> levels, std::uint64_t budget, std::uint64_t seed, Evaluator evaluate);

  /// Returns the points that never failed, the best first.
  std::vector<Point> run();

  std::uint64_t runs() const { return runs_; }
  const std::map<Point, Record>& tried() const { return tried_; }
  /// Whether seeds change a point's cost by enough to matter.
  bool is_noisy() const;

private:
  /// With one seed for all, or else one each.
  void evaluate(std::vector<Point> points, bool shares_seed);
  std::vector<Point> spread_points(std::size_t count);
  std::vector<Point> promising_points(std::size_t count);
  std::vector<Point> candidates();
  Point random_point();
  Forest fit();
  /// Those that have been tried and never failed, the best first.
  std::vector<Point> ranking();
  std::vector<Point> race(std::vector<Point> ranked);
  double noise() const;

  std::vector<std::uint32_t> levels_;
  double points_ = 1;
  std::uint64_t budget_;
  models::Random random_;
  Evaluator evaluate_;
  std::uint64_t runs_ = 0;
  std::map<Point, Record> tried_;
};

} // namespace twinrail::studies
