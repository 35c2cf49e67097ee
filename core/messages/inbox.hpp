#pragma once

#include "core/channel/channel.hpp"
#include "core/messages/matcher.hpp"

namespace twinrail::core {

/// The messages on their way in, from all peers. Restores their order, matches them with receives, and
/// puts their bytes in place.
class Inbox final : public FrameSink {
public:
  Inbox(Environment& env, RequestTable& requests) : env_(env), requests_(requests) {}

  /// `source` is the channel to the peer that the receive or probe names, if it names another rank.
  void start(ReceiveRequest& receive, Channel* source);
  bool cancel(ReceiveRequest& receive);
  std::optional<Status> peek(const Envelope& wanted);
  void send_to_self(SendRequest& send);

  const Matcher& matcher() const { return matcher_; }
  std::size_t early_messages() const { return early_.size(); }

private:
  /// A message's place in the order of its sender's messages.
  struct Turn {
    Envelope key;
    std::uint64_t ordinal = 0;

    bool operator==(const Turn&) const = default;
    friend std::uint64_t hash_of(const Turn& turn) { return mix(hash_of(turn.key)) + turn.ordinal; }
  };

  bool on_first_frame(Channel& from, const Frame& frame) override;
  std::optional<MutableBytes> locate(Channel& from, const FragmentBody& fragment) override;
  bool on_fragment(Channel& from, const FragmentBody& fragment, Bytes bytes) override;
  void on_peer_failed(Channel& channel) override;

  /// Completes the probes that come first and gives the message to a receive, if there is one.
  bool offer(const Announcement& message);
  [[gnu::noinline]] bool keep_early(const Announcement& message, const Envelope& key);
  [[gnu::noinline]] void admit_early_messages(const Envelope& key, std::uint64_t& next);
  [[gnu::noinline]] Arrival& keep(const Announcement& message);
  [[gnu::noinline]] void hold_unexpected(Arrival& arrival);
  void discard(Arrival& arrival);

  void accept(ReceiveRequest& receive, const Announcement& message);
  [[gnu::noinline]] void accept_from_self(ReceiveRequest& receive, SendRequest& send);
  [[gnu::noinline]] void take_arrival(ReceiveRequest& receive, Arrival& arrival);
  [[gnu::noinline]] void clear_to_send(ReceiveRequest& receive, Channel& channel, std::uint32_t send_handle,
                                       Sequence frame_number);
  ReceiveRequest* receive_for(const Channel& from, const FragmentBody& fragment) const;
  void note_placed(ReceiveRequest& receive, std::uint64_t offset, std::uint64_t length) const;
  void finish_if_done(ReceiveRequest& receive);
  void finish(ReceiveRequest& receive, Error error);

  Environment& env_;
  RequestTable& requests_;
  Matcher matcher_;
  Slab<Arrival> arrivals_;

  FlatMap<Turn, Arrival*> early_;
  std::uint64_t held_bytes_ = 0;
};

} // namespace twinrail::core
