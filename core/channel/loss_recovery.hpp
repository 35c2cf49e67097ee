#pragma once

#include "core/channel/ack_window.hpp"
#include "core/channel/held_frames.hpp"
#include "core/channel/link_set.hpp"

namespace twinrail::core {

/// Keeps each frame to one peer until it is acked, finds out which are lost, and queues those to be sent
/// again.
class LossRecovery final : public LinkSet::Owner {
public:
  LossRecovery(Environment& env, Agenda::Entry& entry, LinkSet& links, HeldFrames& frames,
               ChannelClient& client)
      : env_(env), entry_(entry), links_(links), frames_(frames), client_(client),
        unacked_(env.parameters.first_sequence) {}

  /// From the oldest unacked sequence number to the newest.
  std::uint32_t span() const { return unacked_.span(); }
  Sequence next_number() const { return unacked_.next(); }
  bool is_idle() const { return span() == 0 && !has_waiting() && held_until_ == never; }
  /// For one that is idle.
  void restart(Sequence next_number) { unacked_.restart(next_number); }
  /// Gives the frame the next sequence number.
  void track(OutgoingFrame& frame, OutgoingFrame::State& state);

  /// `is_complete` says that the ack lists all that the peer has, so that what it leaves out may be lost.
  [[gnu::noinline]] void on_ack(Link& link, const Prefix& prefix, std::span<const std::uint64_t> masks,
                                bool is_complete);
  [[gnu::cold]] void on_ack_timeout(Link& link);

  // The frames that wait to be sent again: the lost ones, and those that a rail turned away.

  bool has_waiting() const { return !waiting_.empty() || !waiting_control_.empty(); }
  void put_back(OutgoingFrame& frame);
  struct Resend {
    OutgoingFrame& frame;
    Link& link;
  };
  /// Takes the next of them off the queue, if it may go now.
  [[gnu::cold]] std::optional<Resend> take_resend();
  /// When resends that have backed off may go on.
  Time held_until() const { return held_until_; }
  void on_alarm() {
    if (held_until_ <= env_.now) held_until_ = never;
  }

  /// The peer is dead. Returns every frame to the pool, without telling the client.
  void drop_all();

  void for_each_frame(auto visit) const {
    waiting_control_.for_each(visit);
    waiting_.for_each(visit);
    for (const Link& link : links_) link.out.for_each_in_flight(visit);
  }
  void check_invariants(InvariantCheck& check) const;
  /// The links add the frames that are in flight.
  void add_to(Fingerprint& fingerprint) const {
    fingerprint.add(unacked_.oldest(), unacked_.next(), held_until_);
    for (const auto* queue : {&waiting_control_, &waiting_})
      queue->for_each([&](const OutgoingFrame& frame) { fingerprint.add(frame); });
  }

private:
  void reclaim_frames(Link& link) override;
  void on_link_down() override { held_until_ = never; }

  void on_acked(Link& link, OutgoingFrame& frame);
  [[gnu::cold]] void on_acked_while_waiting(OutgoingFrame& frame);
  [[gnu::cold]] void on_lost(Link& link, OutgoingFrame& frame);
  void on_repeated_loss(Link& link, std::uint32_t losses);
  Time longest_hold(const Link& link, std::uint32_t losses_too_many) const;
  void hold_resends(Time duration);
  /// A frame that `is_written_off` is known not to have arrived. Any other still may.
  [[gnu::cold]] void requeue(Link& link, OutgoingFrame& frame, bool is_written_off);
  IntrusiveList<OutgoingFrame>& queue_for(const OutgoingFrame& frame) {
    return frame.type() == FrameType::clear_to_send ? waiting_control_ : waiting_;
  }
  Link* link_for(const OutgoingFrame& frame);
  void recut(OutgoingFrame& frame, std::uint32_t size);

  Environment& env_;
  Agenda::Entry& entry_;
  LinkSet& links_;
  HeldFrames& frames_;
  ChannelClient& client_;
  SendWindow unacked_;
  IntrusiveList<OutgoingFrame> waiting_;
  IntrusiveList<OutgoingFrame> waiting_control_; ///< Apart, so that they never wait behind data.
  Time held_until_ = never;
};

} // namespace twinrail::core
