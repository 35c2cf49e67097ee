#pragma once

#include "core/messages/inbox.hpp"
#include "core/messages/outbox.hpp"

namespace twinrail::core {

/// All that an endpoint keeps for one other rank, while it has traffic with it. It joins that rank's channel
/// to the message layer above it.
class Peer final : private ChannelClient {
public:
  /// All that it knows while it `is_idle`.
  struct Record {
    explicit Record(const Environment& env) : channel(env) {}

    Channel::Record channel;
    Ordinals sent_ordinals;
    Ordinals received_ordinals;
  };

  Peer(Environment& env, RequestTable& requests, Inbox& inbox)
      : channel(env, *this), outbox(env, requests, channel), inbox_(inbox) {}

  bool is_idle() const { return held_messages == 0 && channel.is_idle(); }
  /// Afterwards its channel can be connected to another rank.
  void move_to(Record& record) {
    channel.save(record.channel);
    record.sent_ordinals = std::exchange(outbox.ordinals(), {});
    record.received_ordinals = std::exchange(received_ordinals, {});
  }
  void move_from(Rank rank, Record& record) {
    channel.restore(rank, record.channel);
    outbox.ordinals() = std::move(record.sent_ordinals);
    received_ordinals = std::move(record.received_ordinals);
  }

  void add_to(Fingerprint& fingerprint) const { fingerprint.add(channel, outbox, received_ordinals); }

  Channel channel;
  Outbox outbox;
  Ordinals received_ordinals;
  std::uint32_t held_messages = 0; ///< In the inbox, which refers to this object for them.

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

  [[gnu::flatten]] bool on_eager(Bytes body, Bytes payload) override {
    return inbox_.on_eager(*this, body, payload);
  }
  bool on_rendezvous(const Frame& frame) override { return inbox_.on_rendezvous(*this, frame); }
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
