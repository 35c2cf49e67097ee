// A virtual machine's two cores may share a cache in one second and not in the next. A small message then
// takes several times as long, so runs are sorted by how long a cache line took just before and just after
// them.

#include <cmath>

#include "measure.hpp"

namespace twinrail::bench {
namespace {

struct Sample {
  std::size_t contender = 0;
  double value = 0;
  double line_before = 0;
  double line_after = 0;
};

/// Infinite if the times form one group.
double boundary_of(const std::vector<Sample>& samples) {
  std::vector<double> lines(samples.size());
  std::ranges::transform(samples, lines.begin(), &Sample::line_after);
  std::ranges::sort(lines);
  // The extremes are left out, since any single run can be disturbed.
  const std::size_t outliers = lines.size() / 20;
  const double quick = lines[outliers];
  const double slow = lines[lines.size() - 1 - outliers];
  return slow > 2 * quick ? std::sqrt(quick * slow) : HUGE_VAL;
}

} // namespace

std::vector<Distance> medians_by_distance(const std::vector<Contender>& contenders, const Case& work,
                                          int rounds) {
  static const std::string floor = compile("cacheline_floor", "cc", "cacheline_floor.c", {"-D_GNU_SOURCE"});
  const auto time_a_line = [] { return std::stod(run({floor}).output); };
  std::vector<Sample> samples;
  double line = time_a_line();
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t i = 0; i < contenders.size(); ++i) {
      const double value = contenders[i].measure(work);
      const double before = std::exchange(line, time_a_line());
      samples.push_back({i, value, before, line});
    }
  }

  const double boundary = boundary_of(samples);
  std::vector<Distance> distances;
  for (const bool is_far : {false, true}) {
    std::vector<std::vector<double>> values(contenders.size());
    std::vector<double> lines;
    for (const Sample& sample : samples) {
      if ((sample.line_before > boundary) != is_far || (sample.line_after > boundary) != is_far) continue;
      values[sample.contender].push_back(sample.value);
      lines.push_back(sample.line_after);
    }
    const std::size_t fewest = std::ranges::min(values, {}, &std::vector<double>::size).size();
    if (fewest == 0) continue;
    Distance& distance = distances.emplace_back(Distance{std::isinf(boundary) ? "one distance"
                                                         : is_far             ? "far cores"
                                                                              : "near cores",
                                                         median(lines), fewest});
    std::ranges::transform(values, std::back_inserter(distance.medians), median);
  }
  return distances;
}

} // namespace twinrail::bench
