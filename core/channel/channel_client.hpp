#pragma once

#include "core/resources/frame_pool.hpp"

namespace twinrail::core {

/// The message layer, as one channel sees it. It supplies frames, and is given each frame that arrives at
/// most once. A frame that it refuses counts as never received.
class ChannelClient {
public:
  virtual ~ChannelClient() = default;

  /// Sends whatever the channel has room for, and says whether anything is left.
  virtual bool produce() = 0;
  virtual bool has_more() const = 0;
  virtual void on_left_pipeline(OutgoingFrame& frame) = 0;
  /// A get was announced and not carried out.
  virtual void on_get_lost(const OutgoingFrame& frame) = 0;
  /// A lost fragment has been shortened. These bytes of its message are to be sent again, as new fragments.
  virtual void on_recut(const OutgoingFrame& frame, std::uint64_t offset, std::uint32_t length) = 0;
  /// The frame no longer needs its request's buffer.
  virtual void on_retired(const OutgoingFrame& frame) = 0;

  virtual bool on_eager(Bytes body, Bytes payload) = 0;
  virtual bool on_rendezvous(const Frame& frame) = 0;
  virtual bool on_clear_to_send(const ClearToSendBody& clear_to_send) = 0;
  /// Where the bytes of a get or put belong. Nothing if they belong nowhere.
  virtual std::optional<MutableBytes> locate(const FragmentBody& fragment) = 0;
  /// `bytes` is empty if they are in place already.
  virtual bool on_fragment(const FragmentBody& fragment, Bytes bytes) = 0;

  virtual void on_peer_failed() = 0;
};

} // namespace twinrail::core
