#include "reports/timeline/throughput.hpp"

#include <cmath>

namespace twinrail::reports::timeline {
namespace {

/// What is known of the bytes that have arrived by a time.
struct Bounds {
  Time at{};
  double least = 0; ///< Of the frames that have landed.
  double most = 0;  ///< Of those that could have begun to.
};

/// Several times in each step, and ever fewer before and after the chart.
std::vector<Bounds> grid_for(const Steps& steps, Time end) {
  constexpr Time::rep points_in_step = 8;
  std::vector<Time> times;
  for (std::size_t step = 0; step < Steps::count; ++step) {
    for (Time::rep point = 0; point < points_in_step; ++point)
      times.push_back(steps.start_of(step) + steps.width / points_in_step * point);
  }
  const Span whole = steps.whole();
  for (Time distance{}; whole.from - distance > Time() || whole.until + distance < end;
       distance += std::max({distance / 32, steps.width / points_in_step, Time(1)})) {
    times.push_back(std::max(whole.from - distance, Time()));
    times.push_back(std::min(whole.until + distance, std::max(end, whole.until)));
  }
  times.insert(times.end(), {std::min(whole.from, Time()), whole.until, std::max(end, whole.until)});
  std::ranges::sort(times);
  std::vector<Bounds> grid;
  for (const Time at : times) {
    if (grid.empty() || grid.back().at < at) grid.push_back({at});
  }
  return grid;
}

void add_frames(const History& history, std::size_t rail, std::vector<Bounds>& grid) {
  const auto first_after = [&](Time time) -> Bounds& {
    return *std::ranges::upper_bound(grid.begin() + 1, grid.end() - 1, time, {}, &Bounds::at);
  };
  // A sender may hear late that a frame has left, so this goes by the earliest that it could have.
  core::FlatMap<Between, Time> busy_until;
  for (const Flight& flight : history.flights) {
    if (flight.rail != rail || flight.size == 0 || flight.fate != Flight::Fate::arrived ||
        flight.landed < grid.front().at)
      continue;
    Time& free_at = busy_until[{flight.from, flight.to}];
    const Time departed = std::max(flight.sent, free_at);
    free_at = std::min(departed + flight.passing, never / 2);
    const Time last_byte = flight.landed - Time(1);
    first_after(last_byte).least += flight.size;
    first_after(std::min({departed + flight.latency, flight.landed - flight.passing, last_byte})).most +=
        flight.size;
  }
  for (std::size_t i = 1; i < grid.size(); ++i) {
    grid[i].least += grid[i - 1].least;
    grid[i].most += grid[i - 1].most;
  }
}

/// The shortest path from the first point to the last that stays within the bounds.
std::vector<double> shortest_path(const std::vector<Bounds>& grid) {
  struct Limit {
    double slope;
    std::size_t point;
  };
  std::vector<double> path(grid.size());
  for (std::size_t from = 0; from + 1 < grid.size();) {
    const auto time_to = [&](std::size_t point) {
      return static_cast<double>((grid[point].at - grid[from].at).count());
    };
    // A straight line goes on until it cannot meet the next bounds. It bends at the one that kept it from
    // them.
    Limit flattest{-HUGE_VAL, from};
    Limit steepest{HUGE_VAL, from};
    const Limit* bend = &flattest;
    for (std::size_t point = from + 1; point < grid.size(); ++point) {
      const double least = (grid[point].least - path[from]) / time_to(point);
      const double most = (grid[point].most - path[from]) / time_to(point);
      if (least > steepest.slope) bend = &steepest;
      if (least > steepest.slope || most < flattest.slope) break;
      if (least >= flattest.slope) flattest = {least, point};
      if (most <= steepest.slope) steepest = {most, point};
    }
    for (std::size_t point = from + 1; point <= bend->point; ++point)
      path[point] =
          std::clamp(path[from] + bend->slope * time_to(point), grid[point].least, grid[point].most);
    from = bend->point;
  }
  return path;
}

} // namespace

std::vector<double> bytes_by_step(const History& history, std::size_t rail, const Steps& steps) {
  std::vector<Bounds> grid = grid_for(steps, history.end);
  add_frames(history, rail, grid);
  const std::vector<double> arrived = shortest_path(grid);
  const auto arrived_before = [&](std::size_t step) {
    return arrived[static_cast<std::size_t>(
        std::ranges::lower_bound(grid, steps.start_of(step), {}, &Bounds::at) - grid.begin())];
  };
  std::vector<double> bytes(Steps::count);
  for (std::size_t step = 0; step < bytes.size(); ++step)
    bytes[step] = std::max(0.0, arrived_before(step + 1) - arrived_before(step));
  return bytes;
}

} // namespace twinrail::reports::timeline
