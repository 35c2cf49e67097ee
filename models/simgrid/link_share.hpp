#pragma once

#include <queue>

#include "models/network/network.hpp"

namespace twinrail::models {

/// Frames that divide one link's bandwidth equally, and are limited by nothing else. All advance alike, so
/// one counter serves for all, and a start or an end takes logarithmic time.
class LinkShare {
public:
  bool empty() const { return frames_.empty(); }
  /// When the first will end, unless another comes.
  Time next_end() const {
    return empty() ? core::never
                   : updated_at_ + core::from_seconds(bytes_left(frames_.top()) * count() / bandwidth_);
  }

  /// The bandwidth may change only while it is empty.
  void add(Flow& flow, double bytes, double bandwidth, Time now) {
    advance_to(now);
    bandwidth_ = bandwidth;
    frames_.push({served_ + bytes, arrivals_++, &flow});
  }

  /// At `next_end`: appends the flows whose frames end then.
  void take_ended(Time now, std::vector<Flow*>& ended) {
    advance_to(now);
    // Times are rounded, so the first may lack a fraction of a byte.
    const double reached = std::max(served_, frames_.top().ends_at_byte);
    for (; !empty() && frames_.top().ends_at_byte <= reached; frames_.pop())
      ended.push_back(frames_.top().flow);
  }

  /// Empties it, and calls `visit(flow, bytes_left)` for each frame.
  void take_all(Time now, auto visit) {
    for (advance_to(now); !empty(); frames_.pop()) visit(*frames_.top().flow, bytes_left(frames_.top()));
  }

private:
  struct Frame {
    double ends_at_byte = 0;
    std::uint64_t arrival = 0; ///< It breaks ties.
    Flow* flow = nullptr;

    bool operator>(const Frame& other) const {
      return std::pair(ends_at_byte, arrival) > std::pair(other.ends_at_byte, other.arrival);
    }
  };

  double count() const { return static_cast<double>(frames_.size()); }
  double bytes_left(const Frame& frame) const { return std::max(frame.ends_at_byte - served_, 0.0); }
  void advance_to(Time now) {
    served_ = empty() ? 0 : served_ + core::to_seconds(now - updated_at_) * bandwidth_ / count();
    updated_at_ = now;
  }

  std::priority_queue<Frame, std::vector<Frame>, std::greater<>> frames_;
  double bandwidth_ = 0;
  double served_ = 0; ///< The bytes that a frame would have sent that had been there all along.
  Time updated_at_{};
  std::uint64_t arrivals_ = 0;
};

} // namespace twinrail::models
