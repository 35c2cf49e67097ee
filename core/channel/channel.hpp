#pragma once

#include "core/channel/ack_window.hpp"
#include "core/link/link.hpp"
#include "core/messages/ordinals.hpp"

namespace twinrail::core {

/// Supplies one channel's frames and learns what became of them.
class FrameSource {
public:
  virtual ~FrameSource() = default;

  /// Sends whatever the channel has room for, and says whether anything is left.
  virtual bool produce() = 0;
  virtual bool on_clear_to_send(const ClearToSendBody& clearance) = 0;
  virtual void on_left_pipeline(OutgoingFrame& frame) = 0;
  /// A get was announced and not carried out.
  virtual void on_get_lost(const OutgoingFrame& frame) = 0;
  /// The frame no longer needs its request's buffer.
  virtual void on_retired(const OutgoingFrame& frame) = 0;
  virtual void on_peer_failed() = 0;
};

/// Takes the frames of every channel, each at most once. A refused frame counts as never received.
class FrameSink {
public:
  virtual ~FrameSink() = default;

  virtual bool on_first_frame(Channel& from, const Frame& frame) = 0;
  /// Where a fragment that bypasses its frame belongs; nothing if it belongs nowhere.
  virtual std::optional<MutableBytes> locate(Channel& from, const FragmentBody& fragment) = 0;
  /// `bytes` is empty if they are in place already.
  virtual bool on_fragment(Channel& from, const FragmentBody& fragment, Bytes bytes) = 0;
  virtual void on_peer_failed(Channel& channel) = 0;
};

/// Carries frames to and from one peer over all the rails that lead there: each frame exactly once and
/// intact, within the peer's credits, and in no particular order.
///
/// Events only change state and put the channel on the agenda. Frames go out in `service`, so that
/// whatever is owed by then shares a frame and no rail is re-entered.
class Channel {
public:
  Channel(Environment& env, Rank peer, FrameSource& source, FrameSink& sink);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel() = default;

  Rank peer() const { return peer_; }
  bool failed() const { return failed_; }
  std::span<Link> links() { return links_; }
  std::span<const Link> links() const { return links_; }

  // Sending (channel_send.cpp).

  /// Whether the ack window and the pool allow another data frame. If not, `produce` is called when they do.
  bool may_send();
  /// The next of the lowest-latency links that has room.
  Link* link_for_first_frame();
  OutgoingFrame& new_data_frame(const Envelope& message);
  /// Takes the frame over. The link must have room.
  void send(Link& link, OutgoingFrame& frame);
  void send_clear_to_send(const ClearToSendBody& clearance);
  void service();
  /// In place of `service`, when all that has happened since is one `send` on this link.
  void follow_up(Link& link);

  /// This end's share of the peer's `unexpected_limit`.
  CreditBalance& eager_allowance() { return eager_allowance_; }
  void release_eager_bytes(std::uint64_t bytes) { eager_released_ += static_cast<Sequence>(bytes); }
  void on_rendezvous_matched(Sequence number);

  // For the messages' two ends.
  Ordinals sent_ordinals;
  Ordinals received_ordinals;

  // Rail events (channel_receive.cpp).

  void on_frame(RailIndex rail, const Inbound& inbound);
  void on_freed(RailIndex rail, Path path);
  void on_sent(RailIndex rail, Token token);
  void on_got(RailIndex rail, Token token);
  void on_room(RailIndex rail);
  [[gnu::cold]] void on_failure(RailIndex rail);

  // Timers and failure (channel_recovery.cpp).

  void on_alarm();
  /// While requests wait on the peer, its silence is noticed even with nothing in flight.
  void begin_wait() {
    ++waits_;
    if (watch_at_ == never && env_.parameters.reliability) start_watch();
  }
  void end_wait() { --waits_; }

private:
  Link* link_on(RailIndex rail);
  void mark_ready() { env_.agenda.mark_ready(agenda_entry_); }
  const ReceiveWindow& acknowledged() const { return matched_ ? *matched_ : received_; }

  [[gnu::cold]] void send_waiting_frames();
  [[gnu::noinline]] void send_clearances();
  Link* link_for_waiting(const OutgoingFrame& frame);
  void transmit(Link& link, OutgoingFrame& frame);
  [[gnu::cold]] void on_turned_away(Link& link, OutgoingFrame& frame, Posted answer);
  [[gnu::noinline]] void send_report(Link& link, std::uint8_t reasons);
  void stamp(const Link& link, Prefix& prefix) const;
  void leave_pipeline(OutgoingFrame& frame);
  void retire(OutgoingFrame& frame);
  [[gnu::cold]] void refuse_single_copy(Link& link);

  bool is_intact(const Inbound& inbound, Frame& frame);
  [[gnu::cold]] bool revives(Link& link, const Prefix& prefix);
  [[gnu::noinline]] void take_report(Link& link, const Frame& frame);
  [[gnu::noinline]] void take_acks(Link& link, const Prefix& prefix, std::span<const std::uint64_t> masks,
                                   bool complete);
  void on_acked(OutgoingFrame& frame, const Prefix& ack);
  bool is_new(Link& link, Sequence number);
  [[gnu::noinline]] bool is_new_out_of_turn(Link& link, Sequence number);
  void deliver(Link& link, const Frame& frame);
  [[gnu::noinline]] void deliver_fragment(Link& link, const Frame& frame);
  void start_get(Link& link, const Frame& frame);
  void verify_in_place(Link& link, const Prefix& prefix, const FragmentBody& fragment, bool damaged);
  void conclude(Link& link, const Prefix& prefix, bool accepted);

  [[gnu::cold]] void on_lost(Link& link, OutgoingFrame& frame);
  [[gnu::cold]] void requeue(Link& link, OutgoingFrame& frame);
  void run_timers(Link& link);
  [[gnu::cold]] void on_ack_timeout(Link& link);
  [[gnu::cold]] void suspect(Link& link);
  void ask_on_every_link();
  void on_heard(Link& link);
  void on_link_worked(Link& link) const;
  bool has_spare_for(const Link& link) const;
  [[gnu::cold]] void abandon(Link& link);
  void fail_over(Link& link);
  [[gnu::cold]] void repair_links();
  [[gnu::cold]] void bring_up(Link& link);
  void restart(Link& link, Epoch epoch);
  void assign_roles();
  const Link& last_to_work() const;
  bool needs_peer() const;
  [[gnu::cold]] void start_watch();
  void on_watch();
  [[gnu::cold]] void fail(RailIndex rail, Time trouble_began);
  Time longest_wait() const;

  Environment& env_;
  Rank peer_;
  FrameSource& source_;
  FrameSink& sink_;
  Agenda::Entry agenda_entry_;
  std::vector<Link> links_;
  Link* last_first_frame_link_ = nullptr;

  SendWindow sent_;
  ReceiveWindow received_;
  /// What the peer is told, where that lags behind `received_`: with RendezvousAck::on_match.
  std::unique_ptr<ReceiveWindow> matched_;
  IntrusiveList<OutgoingFrame> waiting_;    ///< Lost, or turned away by a full rail.
  IntrusiveList<OutgoingFrame> clearances_; ///< Clear-to-sends that have not had their turn.
  std::uint32_t data_frames_ = 0;
  CreditBalance eager_allowance_;
  Sequence eager_released_;
  Time hold_resends_until_ = never;

  std::uint32_t waits_ = 0;
  std::uint32_t silent_watches_ = 0;
  Time watch_at_ = never;
  bool heard_ = false;
  bool window_stalled_ = false;
  bool has_backlog_ = false;
  /// Whether any arrival calls for `service`: there are timers to keep, or frames that wait for room.
  bool eventful_ = true;
  bool links_need_repair_ = false;
  bool failed_ = false;
};

} // namespace twinrail::core
