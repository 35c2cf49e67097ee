#pragma once

#include "core/messages/inbox.hpp"
#include "core/messages/outbox.hpp"

namespace twinrail::core {

/// All that an endpoint keeps for one other rank. It joins that rank's channel to the message layer above it.
class Peer final : private ChannelClient {
public:
  Peer(Environment& env, RequestTable& requests, Scheduler& scheduler, Inbox& inbox, Rank rank)
      : channel(env, rank, *this), outbox(env, requests, scheduler, channel), inbox_(inbox) {}

  Channel channel;
  Outbox outbox;
  Ordinals received_ordinals;

private:
  bool produce() override { return outbox.produce(); }
  bool has_more() const override { return outbox.has_more(); }
  void on_left_pipeline(OutgoingFrame& frame) override { outbox.on_left_pipeline(frame); }
  void on_get_lost(const OutgoingFrame& frame) override { Outbox::on_get_lost(frame); }
  void on_recut(const OutgoingFrame& frame, std::uint64_t offset, std::uint32_t length) override {
    outbox.on_recut(frame, offset, length);
  }
  void on_retired(const OutgoingFrame& frame) override { outbox.on_retired(frame); }
  bool on_clear_to_send(const ClearToSendBody& clear_to_send) override {
    return outbox.on_clear_to_send(clear_to_send);
  }

  bool on_first_frame(const Frame& frame) override { return inbox_.on_first_frame(*this, frame); }
  std::optional<MutableBytes> locate(const FragmentBody& fragment) override {
    return inbox_.locate(*this, fragment);
  }
  bool on_fragment(const FragmentBody& fragment, Bytes bytes) override {
    return inbox_.on_fragment(*this, fragment, bytes);
  }

  void on_peer_failed() override {
    outbox.on_peer_failed();
    inbox_.on_peer_failed(*this);
  }

  Inbox& inbox_;
};

} // namespace twinrail::core
