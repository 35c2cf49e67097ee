#pragma once

#include <algorithm>

#include "core/containers/slab.hpp"
#include "core/parameters.hpp"
#include "core/resources/outgoing_frame.hpp"

namespace twinrail::core {

/// The fragment buffers: a few at first, more in steps, up to a cap. A frame comes with its old contents.
class FramePool {
public:
  explicit FramePool(const Parameters& parameters)
      : cap_(parameters.fragment_pool), step_(parameters.fragment_pool_step) {
    frames_.grow(std::min(parameters.fragment_pool_initial, cap_));
  }

  /// A peer may have one buffer, and more only while it holds fewer than are left. However slow it is,
  /// it then cannot starve the others.
  bool has_room_for(std::uint32_t already_held) const { return already_held < cap_ - data_frames_; }

  OutgoingFrame& acquire_for_data() {
    if (frames_.is_used_up()) frames_.grow(std::min(step_, cap_ - data_frames_));
    ++data_frames_;
    return frames_.acquire();
  }

  /// Takes a frame past the cap, for a clear-to-send, which must not wait for data. Posted receives bound
  /// their number.
  OutgoingFrame& acquire_reserved() { return frames_.acquire(); }

  void release(OutgoingFrame& frame) {
    if (frame.type() != FrameType::clear_to_send) --data_frames_;
    frames_.release(frame);
  }
  /// For a data frame that was never filled.
  void release_unused(OutgoingFrame& frame) {
    --data_frames_;
    frames_.release(frame);
  }

  OutgoingFrame* find(TransferId id) const { return frames_.find(id); }
  std::size_t in_use() const { return frames_.in_use(); }
  std::size_t allocated() const { return frames_.capacity(); }

private:
  Slab<OutgoingFrame> frames_;
  std::uint32_t cap_;
  std::uint32_t step_;
  std::uint32_t data_frames_ = 0;
};

} // namespace twinrail::core
