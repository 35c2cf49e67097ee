#pragma once

#include <span>
#include <vector>

#include "models/engine/random.hpp"

namespace twinrail::studies {

/// For each key, the position of its value in its list.
using Point = std::vector<std::uint32_t>;

/// Predicts the cost of a point from those that have been run, with extremely randomised trees (Geurts and
/// others, 2006). Trees suit protocol parameters, whose effects are steps and plateaus more than slopes, and
/// they need no order among a key's values.
class Forest {
public:
  struct Sample {
    Point point;
    double cost = 0;
  };
  struct Prediction {
    double mean = 0;
    double spread = 0; ///< Among the trees.
  };

  /// Of at least one sample. No group of up to `leaf_size` is split, which evens out noise.
  Forest(std::span<const Sample> samples, std::size_t leaf_size, models::Random& random);

  Prediction predict(const Point& point) const;

private:
  struct Split {
    bool goes_left(const Point& point) const {
      return is_equality ? point[key] == value : point[key] <= value;
    }

    std::uint32_t key = 0;
    std::uint32_t value = 0;
    bool is_equality = false;
  };
  struct Node {
    Split split;
    std::uint32_t left = 0; ///< Zero in a leaf.
    std::uint32_t right = 0;
    double mean = 0;
  };

  std::uint32_t grow(std::span<const Sample*> samples, std::size_t leaf_size, models::Random& random);

  std::vector<Node> nodes_;
  std::vector<std::uint32_t> roots_;
};

} // namespace twinrail::studies
