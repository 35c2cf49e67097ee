#pragma once

#include <string_view>

#include "core/types.hpp"

namespace twinrail::models {

/// A SplitMix64 stream named after its use, so that adding one stream never disturbs another. The
/// distributions are our own, because the standard library's differ between implementations.
class Random {
public:
  Random(std::uint64_t seed, std::string_view name, std::uint64_t instance = 0) : state_(core::mix(seed)) {
    for (const char letter : name) state_ = core::mix(state_ + static_cast<unsigned char>(letter));
    state_ = core::mix(state_ + instance);
  }

  std::uint64_t next() { return core::mix(state_ += 0x9e3779b97f4a7c15U); }

  /// In [0, 1).
  double fraction() { return static_cast<double>(next() >> 11U) * 0x1p-53; }
  bool chance(double probability) { return fraction() < probability; }
  /// In [0, bound). The bias is below bound / 2^64.
  std::uint64_t below(std::uint64_t bound) { return next() % bound; }

private:
  std::uint64_t state_;
};

} // namespace twinrail::models
