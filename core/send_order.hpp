#pragma once

#include <set>

#include "core/types.hpp"

namespace twinrail::core {

/// Helps a rail whose frames overtake each other. Such a rail may hand them over as they come, but must
/// report their buffers freed in the order of sending.
class SendOrder {
public:
  /// Takes a frame's position among those sent, from 0. Returns how many buffers are now free.
  std::uint32_t on_handed_over(Sequence position) {
    if (position != next_) {
      ahead_.insert(position);
      return 0;
    }
    while (ahead_.erase(++next_) > 0) {}
    return next_ - position;
  }

private:
  Sequence next_ = 0;
  std::set<Sequence> ahead_;
};

} // namespace twinrail::core
