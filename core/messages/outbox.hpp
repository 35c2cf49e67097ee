#pragma once

#include "core/channel/channel.hpp"
#include "core/messages/ordinals.hpp"
#include "core/messages/requests.hpp"

namespace twinrail::core {

/// The messages on their way to one peer. Decides between eager and rendezvous, cuts fragments, and
/// spreads them over the rails.
class Outbox {
public:
  Outbox(Environment& env, RequestTable& requests, Channel& channel)
      : env_(env), requests_(requests), channel_(channel) {}

  Ordinals& ordinals() { return ordinals_; }
  /// Gives a message its place in the order of those to this peer.
  std::uint64_t take_ordinal(const Envelope& to) { return ordinals_[env_.parameters.ordering_key(to)]++; }
  void start(SendRequest& request);
  /// Sends an eager message if nothing is in its way and its buffer would be free at once.
  bool try_send(const Envelope& to, Bytes bytes, std::uint64_t& ordinal, std::uint64_t immediate);

  // As in ChannelClient.
  bool produce();
  bool has_more() const { return !unannounced_.empty() || !streaming_.empty(); }
  bool on_clear_to_send(const ClearToSendBody& clear_to_send);
  void on_left_pipeline(OutgoingFrame& frame);
  static void on_get_lost(const OutgoingFrame& frame);
  void on_recut(const OutgoingFrame& frame, std::uint64_t offset, std::uint32_t length);
  void on_retired(const OutgoingFrame& frame);
  void on_peer_failed();

  void add_to(Fingerprint& fingerprint) const {
    for (const auto* queue : {&unannounced_, &streaming_})
      queue->for_each([&](const SendRequest& request) { fingerprint.add(request.index, request.phase); });
    fingerprint.add_unordered("sent", ordinals_);
  }

private:
  void send_first_frame(LinkView link, SendRequest& request);
  bool may_go_inline(std::uint64_t size) const;
  LinkView link_with_room_now(std::uint64_t size);
  bool is_copied(std::uint64_t eager_size) const;
  void send_eager(LinkView link, SendRequest& request);
  void send_rendezvous(LinkView link, SendRequest& request, std::uint32_t first_bytes,
                       std::uint8_t flags = 0);
  /// False if no other request could send either.
  bool send_next_fragment(SendRequest& request);
  Movement choose_movement(LinkView link, SendRequest& request);
  EagerBody describe(const Envelope& to, std::uint64_t ordinal) const;
  void finish_if_done(SendRequest& request);
  void finish(SendRequest& request, Error error);

  Environment& env_;
  RequestTable& requests_;
  Channel& channel_;
  Ordinals ordinals_;
  IntrusiveList<SendRequest> unannounced_;
  /// Cleared to send, and with bytes left. A request leaves the list while its pipeline is full.
  IntrusiveList<SendRequest> streaming_;
};

} // namespace twinrail::core
