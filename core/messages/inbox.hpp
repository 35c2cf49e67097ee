#pragma once

#include "core/invariants.hpp"
#include "core/messages/matcher.hpp"
#include "core/resources/environment.hpp"

namespace twinrail::core {

/// The messages on their way in, from all peers. Restores their order, matches them with receives, and
/// puts their bytes in place.
class Inbox {
public:
  Inbox(Environment& env, RequestTable& requests) : env_(env), requests_(requests) {}

  /// `source` is the peer that the receive or probe names, if it names another rank.
  void start(ReceiveRequest& receive, Peer* source);
  bool cancel(ReceiveRequest& receive);
  std::optional<Status> peek(const Envelope& wanted, WideTag ignore);
  /// Sets the message that `peek` has found aside for this receive, which has no buffer yet.
  void claim(ReceiveRequest& receive);
  void receive_claimed(ReceiveRequest& receive);
  void send_to_self(SendRequest& send);

  // As in ChannelClient.
  bool on_eager(Peer& from, Bytes body, Bytes payload);
  bool on_rendezvous(Peer& from, const Frame& frame);
  std::optional<MutableBytes> locate(Peer& from, const FragmentBody& fragment);
  bool on_fragment(Peer& from, const FragmentBody& fragment, Bytes bytes);
  void on_peer_failed(Peer& peer);

  const Matcher& matcher() const { return matcher_; }
  std::size_t early_messages() const { return early_.size(); }
  void check_invariants(InvariantCheck& check) const;
  void add_to(Fingerprint& fingerprint) const;

private:
  /// A message's place in the order of its sender's messages.
  struct Position {
    Envelope key;
    std::uint64_t ordinal = 0;

    bool operator==(const Position&) const = default;
    friend std::uint64_t hash_of(const Position& position) {
      return mix(hash_of(position.key)) + position.ordinal;
    }
  };

  /// Takes a first frame with that place in its sender's order. False if the place has been used.
  bool admit(Announcement message, Sequence order);
  /// Completes the probes that come first and gives the message to a receive, if there is one.
  bool offer(const Announcement& message);
  // These take copies, so that on the usual path a message's fields can stay in registers.
  [[gnu::noinline]] bool keep_early(Announcement message, Envelope key);
  [[gnu::noinline]] void admit_early_messages(Envelope key, std::uint64_t& next);
  [[gnu::noinline]] Arrival& keep(Announcement message);
  [[gnu::noinline]] void hold_unexpected(Arrival& arrival);
  void discard(Arrival& arrival);

  void accept(ReceiveRequest& receive, const Announcement& message);
  [[gnu::noinline]] void accept_from_self(ReceiveRequest& receive, SendRequest& send);
  [[gnu::noinline]] void take_arrival(ReceiveRequest& receive, Arrival& arrival);
  [[gnu::noinline]] void clear_to_send(ReceiveRequest& receive, Peer& peer, std::uint32_t send_handle,
                                       Sequence frame_number);
  ReceiveRequest* receive_for(const Peer& from, const FragmentBody& fragment) const;
  void note_placed(const ReceiveRequest& receive, std::uint64_t offset, std::uint64_t length) const;
  void finish_if_done(ReceiveRequest& receive);
  void finish(ReceiveRequest& receive, Error error);
  [[gnu::noinline]] void finish_unmatched(ReceiveRequest& receive, Error error);

  Environment& env_;
  RequestTable& requests_;
  Matcher matcher_;
  Slab<Arrival> arrivals_;

  FlatMap<Position, Arrival*> early_;
  std::uint64_t held_bytes_ = 0;
};

} // namespace twinrail::core
