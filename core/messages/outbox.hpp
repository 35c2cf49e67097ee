#pragma once

#include "core/channel/channel.hpp"
#include "core/messages/requests.hpp"
#include "core/policies/scheduler.hpp"

namespace twinrail::core {

/// The messages on their way to one peer. Decides between eager and rendezvous, cuts fragments, and
/// spreads them over the rails.
class Outbox final : public FrameSource {
public:
  Outbox(Environment& env, RequestTable& requests, Scheduler& scheduler, Rank peer, FrameSink& inbox)
      : env_(env), requests_(requests), scheduler_(scheduler), channel_(env, peer, *this, inbox) {}

  Channel& channel() { return channel_; }
  const Channel& channel() const { return channel_; }

  void start(SendRequest& request);
  /// Sends an eager message if nothing is in its way and its buffer would be free at once.
  bool try_send(const Envelope& to, Bytes bytes, std::uint64_t& ordinal);

private:
  bool produce() override;
  bool on_clear_to_send(const ClearToSendBody& clearance) override;
  void on_left_pipeline(OutgoingFrame& frame) override;
  void on_get_lost(const OutgoingFrame& frame) override;
  void on_retired(const OutgoingFrame& frame) override;
  void on_peer_failed() override;

  void send_first_frame(Link& link, SendRequest& request);
  Link* link_with_room_now();
  bool is_copied(std::uint64_t eager_size) const;
  OutgoingFrame& new_eager_frame(const Envelope& to, std::uint64_t ordinal);
  void send_eager(Link& link, SendRequest& request);
  void send_rendezvous(Link& link, SendRequest& request, std::uint32_t first_bytes);
  /// False if no other request could send either.
  bool send_next_fragment(SendRequest& request);
  Link* choose_link(const SendRequest& request);
  std::uint32_t fragment_size(const Link& link, const SendRequest& request) const;
  Movement choose_movement(Link& link, SendRequest& request);
  EagerBody describe(const Envelope& to, std::uint64_t ordinal) const;
  void finish_if_done(SendRequest& request);
  void finish(SendRequest& request, Error error);

  Environment& env_;
  RequestTable& requests_;
  Scheduler& scheduler_;
  Channel channel_;
  IntrusiveList<SendRequest> unannounced_;
  /// Cleared to send, with bytes left and, as far as is known, room in their pipelines.
  IntrusiveList<SendRequest> streaming_;
};

} // namespace twinrail::core
