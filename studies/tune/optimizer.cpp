#include "studies/tune/optimizer.hpp"

#include <algorithm>
#include <numeric>
#include <set>

namespace twinrail::studies {
namespace {

/// Sorts by a key that is worked out once for each.
void sort_by(std::vector<Point>& points, auto key_of) {
  std::vector<std::pair<double, Point>> keyed;
  keyed.reserve(points.size());
  for (Point& point : points) keyed.emplace_back(key_of(point), std::move(point));
  std::ranges::stable_sort(keyed, {}, &std::pair<double, Point>::first);
  std::ranges::transform(keyed, points.begin(), &std::pair<double, Point>::second);
}

std::vector<Point> first_of(std::vector<Point> points, std::size_t count) {
  points.resize(std::min(points.size(), count));
  return points;
}

} // namespace

double Optimizer::Record::mean() const {
  return std::accumulate(costs.begin(), costs.end(), 0.0) / static_cast<double>(costs.size());
}

Optimizer::Optimizer(std::vector<std::uint32_t> levels, std::uint64_t budget, std::uint64_t seed,
                     Evaluator evaluate)
    : levels_(std::move(levels)), budget_(budget), random_(seed, "tune"), evaluate_(std::move(evaluate)) {
  for (const std::uint32_t count : levels_) points_ *= count;
}

std::vector<Point> Optimizer::run() {
  const auto untried = [this] { return points_ - static_cast<double>(tried_.size()); };
  evaluate(spread_points(std::max<std::uint64_t>(budget_ / 5, std::min<std::uint64_t>(budget_, 4))), false);
  // A second run of the best few shows how much is noise. Without noise, a grid that fits is run whole.
  evaluate(first_of(ranking(), std::min<std::uint64_t>(budget_ / 10, 4)), false);
  const bool fits = untried() <= static_cast<double>(budget_ - runs_);

  const std::uint64_t batch = std::max<std::uint64_t>(4, budget_ / 100);
  for (std::uint64_t end = budget_; runs_ < end && untried() > 0;) {
    evaluate(promising_points(std::min(batch, end - runs_)), false);
    end = budget_ - (is_noisy() ? budget_ / 3 : fits ? 0 : budget_ / 25);
  }
  return race(ranking());
}

void Optimizer::evaluate(std::vector<Point> points, bool shares_seed) {
  std::vector<Run> runs;
  for (Point& point : first_of(std::move(points), budget_ - runs_))
    runs.push_back({std::move(point), runs_ + (shares_seed ? 0 : runs.size())});
  runs_ += runs.size();
  const std::vector<std::optional<double>> costs = evaluate_(runs);
  for (std::size_t run = 0; run < runs.size(); ++run) {
    Record& record = tried_[runs[run].point];
    costs[run] ? record.costs.push_back(*costs[run]) : void(record.has_failed = true);
  }
}

// Choosing points

/// A Latin hypercube: each key takes its values equally often, in an order of its own.
std::vector<Point> Optimizer::spread_points(std::size_t count) {
  std::vector<Point> points(count);
  for (const std::uint32_t level_count : levels_) {
    for (std::size_t i = 0; i < count; ++i) {
      const double place = (static_cast<double>(i) + random_.fraction()) / static_cast<double>(count);
      points[i].push_back(std::min(static_cast<std::uint32_t>(place * level_count), level_count - 1));
      std::swap(points[i].back(), points[random_.below(i + 1)].back());
    }
  }
  const std::set<Point> distinct(points.begin(), points.end());
  return {distinct.begin(), distinct.end()};
}

Point Optimizer::random_point() {
  Point point;
  for (const std::uint32_t count : levels_) point.push_back(static_cast<std::uint32_t>(random_.below(count)));
  return point;
}

/// Untried points that differ from one of the best in a key or two, and some from anywhere.
std::vector<Point> Optimizer::candidates() {
  constexpr std::size_t leaders = 5;
  constexpr int changes_of_each = 150;
  constexpr int from_anywhere = 300;
  std::set<Point> found;
  const auto add = [&](const Point& point) {
    if (!tried_.contains(point)) found.insert(point);
  };
  for (const Point& leader : first_of(ranking(), leaders)) {
    for (int draw = 0; draw < changes_of_each; ++draw) {
      Point near = leader;
      for (int change = 0; change <= draw % 2; ++change) {
        const std::size_t key = random_.below(levels_.size());
        const std::uint32_t step = near[key] + (random_.chance(0.5) ? 1 : levels_[key] - 1);
        near[key] = static_cast<std::uint32_t>((random_.chance(0.5) ? step : random_.next()) % levels_[key]);
      }
      add(near);
    }
  }
  for (int draw = 0; draw < from_anywhere || found.empty(); ++draw) add(random_point());
  return {found.begin(), found.end()};
}

/// Each has another taste for uncertainty, so that a batch both refines and looks elsewhere.
std::vector<Point> Optimizer::promising_points(std::size_t count) {
  constexpr std::array boldness{0.0, 1.0, 0.5, 2.0};
  const Forest forest = fit();
  std::vector<std::pair<Point, Forest::Prediction>> open;
  for (const Point& point : candidates()) open.emplace_back(point, forest.predict(point));
  std::vector<Point> chosen;
  while (chosen.size() < count && !open.empty()) {
    const auto best = std::ranges::min_element(open, {}, [&](const auto& each) {
      return each.second.mean - boldness[(runs_ + chosen.size()) % boldness.size()] * each.second.spread;
    });
    chosen.push_back(best->first);
    open.erase(best);
  }
  return chosen;
}

// The model

/// The standard deviation of a point's runs, as a share of its cost.
double Optimizer::noise() const {
  double squares = 0;
  double freedom = 0;
  for (const auto& [point, record] : tried_) {
    if (record.costs.size() < 2) continue;
    const double scale =
        std::abs(std::ranges::max(record.costs, {}, [](double cost) { return std::abs(cost); }));
    for (const double cost : record.costs)
      squares += scale > 0 ? std::pow((cost - record.mean()) / scale, 2) : 0;
    freedom += static_cast<double>(record.costs.size() - 1);
  }
  return freedom > 0 ? std::sqrt(squares / freedom) : 0;
}

bool Optimizer::is_noisy() const { return noise() > 0.005; }

/// It models the logarithm of the distance from the best, so that the differences among good points are not
/// drowned by those among bad ones. A failure counts as a little worse than the worst.
Forest Optimizer::fit() {
  std::vector<double> means;
  for (const auto& [point, record] : tried_) {
    if (!record.has_failed) means.push_back(record.mean());
  }
  const auto [best, worst] = std::ranges::minmax(means.empty() ? std::vector{0.0} : means);
  const double least_distance =
      std::max({std::abs(best) * std::max(0.01, 2 * noise()), (worst - best) * 1e-6, 1e-300});
  std::vector<Forest::Sample> samples;
  for (const auto& [point, record] : tried_) {
    const double distance = record.has_failed ? 2 * (worst - best + least_distance) : record.mean() - best;
    samples.push_back({point, std::log1p(distance / least_distance)});
  }
  return {samples, is_noisy() ? 3U : 1U, random_};
}

/// One noisy run says less about a point than its neighbours do together.
std::vector<Point> Optimizer::ranking() {
  std::vector<Point> points;
  for (const auto& [point, record] : tried_) {
    if (!record.has_failed) points.push_back(point);
  }
  sort_by(points, [this](const Point& point) { return tried_.at(point).mean(); });
  if (!is_noisy()) return points;
  const Forest forest = fit();
  sort_by(points, [&](const Point& point) { return forest.predict(point).mean; });
  return points;
}

/// Successive halving: each round runs the leaders on the same new seeds, and the worse half drops out. The
/// runs that made them leaders do not count, since those were the lucky ones.
std::vector<Point> Optimizer::race(std::vector<Point> ranked) {
  constexpr std::uint64_t most_entrants = 8;
  constexpr std::uint64_t most_seeds_in_round = 32;
  std::size_t entrants = std::min({most_entrants, (budget_ - runs_) / 4, ranked.size()});
  std::map<Point, std::size_t> earlier_runs;
  for (const Point& point : first_of(ranked, entrants)) earlier_runs[point] = tried_.at(point).costs.size();

  for (; entrants > 1; entrants = (entrants + 1) / 2) {
    std::vector<Point> field = first_of(ranked, entrants);
    const auto rounds_left = static_cast<std::uint64_t>(std::bit_width(entrants - 1));
    const std::uint64_t seeds =
        std::clamp<std::uint64_t>((budget_ - runs_) / rounds_left / entrants, 1, most_seeds_in_round);
    for (std::uint64_t seed = 0; seed < seeds && runs_ + entrants <= budget_ && (seed == 0 || is_noisy());
         ++seed)
      evaluate(field, true);
    sort_by(field, [&](const Point& point) {
      const Record& record = tried_.at(point);
      if (record.has_failed) return HUGE_VAL;
      return Record{
          {record.costs.begin() + static_cast<std::ptrdiff_t>(earlier_runs[point]), record.costs.end()}}
          .mean();
    });
    std::ranges::copy(field, ranked.begin());
  }
  std::erase_if(ranked, [this](const Point& point) { return tried_.at(point).has_failed; });
  return ranked;
}

} // namespace twinrail::studies
