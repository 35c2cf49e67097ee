#include "studies/tune/forest.hpp"

#include <algorithm>
#include <optional>

namespace twinrail::studies {

Forest::Forest(std::span<const Sample> samples, std::size_t leaf_size, models::Random& random) {
  constexpr int trees = 32;
  std::vector<const Sample*> all;
  for (const Sample& sample : samples) all.push_back(&sample);
  for (int tree = 0; tree < trees; ++tree) roots_.push_back(grow(all, leaf_size, random));
}

/// Draws one split for each key, and takes the one that explains most of the variance.
std::uint32_t Forest::grow(std::span<const Sample*> samples, std::size_t leaf_size, models::Random& random) {
  const auto count = static_cast<double>(samples.size());
  double sum = 0;
  for (const Sample* sample : samples) sum += sample->cost;
  const auto index = static_cast<std::uint32_t>(nodes_.size());
  nodes_.push_back({.mean = sum / count});
  if (samples.size() <= leaf_size) return index;

  std::optional<Split> best;
  double best_score = 0;
  for (std::uint32_t key = 0; key < samples.front()->point.size(); ++key) {
    const auto value_of = [key](const Sample* sample) { return sample->point[key]; };
    const auto [least, most] = std::ranges::minmax(samples, {}, value_of);
    if (value_of(least) == value_of(most)) continue;
    const Split split =
        random.chance(0.25)
            ? Split{key, value_of(samples[random.below(samples.size())]), true}
            : Split{key, value_of(least) +
                             static_cast<std::uint32_t>(random.below(value_of(most) - value_of(least)))};
    double left_sum = 0;
    double left = 0;
    for (const Sample* sample : samples) {
      if (!split.goes_left(sample->point)) continue;
      left_sum += sample->cost;
      ++left;
    }
    const double score = left_sum * left_sum / left + (sum - left_sum) * (sum - left_sum) / (count - left);
    if (best && score <= best_score) continue;
    best = split;
    best_score = score;
  }
  if (!best) return index;

  const auto middle = std::stable_partition(
      samples.begin(), samples.end(), [&](const Sample* sample) { return best->goes_left(sample->point); });
  const std::uint32_t left_child = grow({samples.begin(), middle}, leaf_size, random);
  const std::uint32_t right_child = grow({middle, samples.end()}, leaf_size, random);
  nodes_[index] = {*best, left_child, right_child};
  return index;
}

Forest::Prediction Forest::predict(const Point& point) const {
  double sum = 0;
  double squares = 0;
  for (std::uint32_t at : roots_) {
    while (nodes_[at].left != 0) at = nodes_[at].split.goes_left(point) ? nodes_[at].left : nodes_[at].right;
    sum += nodes_[at].mean;
    squares += nodes_[at].mean * nodes_[at].mean;
  }
  const auto trees = static_cast<double>(roots_.size());
  return {sum / trees, std::sqrt(std::max(0.0, squares / trees - sum * sum / trees / trees))};
}

} // namespace twinrail::studies
