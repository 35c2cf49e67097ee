#pragma once

#include "core/channel/channel_client.hpp"

namespace twinrail::core {

/// Counts the pool's data frames that one channel holds, and tells the client as each is done with.
class HeldFrames {
public:
  HeldFrames(FramePool& pool, ChannelClient& client) : pool_(pool), client_(client) {}

  std::uint32_t count() const { return count_; }
  bool may_take_another() const { return pool_.has_room_for(count_); }
  OutgoingFrame& take() {
    ++count_;
    return pool_.acquire_for_data();
  }

  void give_back_unused(OutgoingFrame& frame) {
    --count_;
    pool_.release_unused(frame);
  }

  /// The frame no longer counts against its message's `pipeline_depth`.
  void leave_pipeline(OutgoingFrame& frame) {
    if (frame.state.is_in_pipeline) [[unlikely]]
      client_.on_left_pipeline(frame);
  }
  /// Neither the rail nor a resend needs the frame any more.
  void retire(OutgoingFrame& frame) {
    leave_pipeline(frame);
    if (frame.state.request != nullptr) [[unlikely]]
      client_.on_retired(frame);
    if (frame.type() != FrameType::clear_to_send) --count_;
    pool_.release(frame);
  }

private:
  FramePool& pool_;
  ChannelClient& client_;
  std::uint32_t count_ = 0;
};

} // namespace twinrail::core
