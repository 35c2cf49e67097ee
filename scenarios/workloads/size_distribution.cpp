#include "scenarios/workloads/size_distribution.hpp"

#include <algorithm>
#include <cmath>

#include "scenarios/text/text_file.hpp"
#include "scenarios/workloads/program.hpp"

namespace twinrail::scenarios {

std::uint64_t SizeDistribution::size_at(double fraction) const {
  const auto above =
      std::ranges::upper_bound(points.begin(), points.end() - 1, fraction, {}, &Point::probability);
  const Point below = above == points.begin() ? Point() : *std::prev(above);
  const double share =
      interpolate ? (fraction - below.probability) / (above->probability - below.probability) : 1;
  const auto more = std::llround(share * static_cast<double>(above->size - below.size));
  return std::max<std::uint64_t>(1, below.size + static_cast<std::uint64_t>(more));
}

double SizeDistribution::mean() const {
  double sum = 0;
  Point below;
  for (const Point& point : points) {
    const auto size = static_cast<double>(point.size + (interpolate ? below.size : point.size)) / 2;
    sum += std::max(size, 1.0) * (point.probability - below.probability);
    below = point;
  }
  return sum;
}

std::uint64_t SizeDistribution::largest() const {
  return std::max<std::uint64_t>(1, std::ranges::lower_bound(points, 1.0, {}, &Point::probability)->size);
}

std::optional<std::pair<std::size_t, std::string>> SizeDistribution::find_mistake() const {
  for (std::size_t i = 1; i < points.size(); ++i) {
    if (points[i].size < points[i - 1].size)
      return {{i, "the size is below the one before; sort the rows by size"}};
    if (points[i].probability < points[i - 1].probability)
      return {{i, "the probability is below the one before; give the share of messages up to each size"}};
  }
  if (points.back().probability == 1) return std::nullopt;
  return {{points.size() - 1,
           "the last probability must be 1, or 100 in percent; add the rows that are missing"}};
}

SizeDistribution parse_size_distribution(std::string_view text, const std::string& origin,
                                         std::optional<std::uint64_t> unit) {
  Lines lines(text, origin);
  SizeDistribution sizes;
  std::vector<std::uint32_t> line_of_point;
  while (lines.next_with_words()) {
    const auto& words = lines.words();
    if (words.size() == 1 && sizes.points.empty() && sizes.interpolate) {
      lines.real(words[0], "the mean size, or a size and a probability parted by a blank", 0,
                 largest_message);
      if (!unit)
        lines.fail(
            R"(a mean on the first line is Homa's form, which counts bytes or packets without saying which; set workload.size_unit to "1B", or to the bytes of a packet)");
      sizes.interpolate = false;
      continue;
    }
    if (words.size() != 2) lines.fail("expected a size and its cumulative probability");
    const auto scale = static_cast<double>(unit.value_or(1));
    const double size = scale * lines.real(words[0], "a size", 0, largest_message / scale);
    sizes.points.push_back(
        {static_cast<std::uint64_t>(std::llround(size)), lines.real(words[1], "a probability", 0, 100.01)});
    line_of_point.push_back(lines.number());
  }
  if (sizes.points.empty()) lines.fail("there are no rows; each is a size and its cumulative probability");

  // Rounded figures seldom add up exactly.
  constexpr double rounding = 1e-4;
  const double last = sizes.points.back().probability;
  if (std::abs(last - 1) < rounding || std::abs(last / 100 - 1) < rounding) {
    for (SizeDistribution::Point& point : sizes.points) point.probability /= last;
  }
  if (const auto mistake = sizes.find_mistake())
    lines.fail_at(line_of_point[mistake->first], mistake->second);
  return sizes;
}

} // namespace twinrail::scenarios
