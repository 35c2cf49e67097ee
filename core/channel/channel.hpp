#pragma once

#include "core/channel/eager_share.hpp"
#include "core/channel/frame_receiver.hpp"
#include "core/channel/loss_recovery.hpp"
#include "core/channel/peer_liveness.hpp"
#include "core/next_timer.hpp"
#include "twinrail/scheduler.hpp"

namespace twinrail::core {

/// What the message layer may know of a link. Only the channel can act on one.
class LinkView {
public:
  LinkView() = default;

  explicit operator bool() const { return link_ != nullptr; }
  RailIndex rail() const { return link_->index(); }
  const RailParameters& parameters() const { return link_->parameters(); }
  const Route& route() const { return link_->route; }
  std::uint32_t fragment_limit() const { return link_->out.fragment_limit(); }
  Time time_to_ack(Time now) const {
    return link_->time_to_arrive(now, fragment_header_size) + route().latency;
  }
  /// What a scheduler is told, if the next fragment on this link would have that size.
  RailOption as_option(std::uint32_t fragment_size) const;

private:
  friend class Channel;
  explicit LinkView(Link* link) : link_(link) {}

  Link* link_ = nullptr;
};

/// The middle layer. It carries frames to and from one peer over all the rails that lead there: each frame
/// exactly once and intact, within the peer's credits, and in no particular order.
///
/// Events only change state and put the channel on the agenda. Frames go out in `service`, so that acks and
/// credits can be piggybacked on them, and so that no rail is re-entered.
class Channel {
public:
  /// All that it knows while it `is_idle`.
  struct Record {
    explicit Record(const Environment& env) : eager_share(env) {}

    Sequence next_number = 0;
    Sequence next_expected = 0;
    EagerShare eager_share;
    LinkSet::Record links;
  };

  /// It has no peer until `connect` or `restore`.
  Channel(Environment& env, ChannelClient& client);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel() = default;

  Rank peer() const { return entry_.peer(); }
  bool failed() const { return liveness_.is_dead(); }

  // For the message layer.

  /// Whether the ack window and the pool allow another data frame. If not, `produce` is called when they do.
  bool may_send();
  /// The link on which a message of this size should start, if it has room.
  LinkView link_for_first_frame(std::uint64_t size) { return LinkView(links_.for_first_frame(size)); }
  /// Fills `views` with the links that carry fragments, and returns that part of it.
  std::span<const LinkView> links_for_fragments(std::array<LinkView, max_rails>& views);
  std::size_t link_count() const { return links_.size(); }
  /// If not, `produce` is called when it has.
  static bool has_room_for_fragment(LinkView link);

  OutgoingFrame& new_data_frame(const Envelope& message);
  /// Takes the frame over. The link must have room.
  void send(LinkView link, OutgoingFrame& frame) { send(*link.link_, frame); }
  /// Makes and sends an eager frame. The link must have room, and the bytes are not needed afterwards.
  void send_eager(LinkView view, const WideEagerBody& body, Bytes bytes);
  bool sends_inline() const { return links_.all_send_inline(); }
  void send_fragment(LinkView link, OutgoingFrame& frame);
  /// The scheduler was not offered `skipped`. This keeps it from giving that link a burst to catch up with
  /// `chosen` later.
  static void pass_over(LinkView skipped, LinkView chosen);
  void send_clear_to_send(const ClearToSendBody& clear_to_send);
  /// A cheaper `service`, for when all that has happened since the last one is a single `send` on this link.
  void follow_up(LinkView link);

  /// Lets the peer get from the range over that link. Zero if it cannot.
  Key expose_for_get(LinkView link, Bytes range) const {
    return link.link_->device().expose(peer(), range, Access::read);
  }
  /// Lets the peer put to the range, over each link that can get or put.
  RailKeys expose_for_put(Bytes range) const;
  // Around all the puts from one message.
  void begin_puts(Bytes message) const;
  void end_puts(Bytes message) const;
  /// After a resend or a failure a transfer `may_be_under_way`, and the keys are revoked. Otherwise a rail
  /// may keep them for reuse.
  [[gnu::noinline]] void withdraw(const RailKeys& keys, bool may_be_under_way) const;

  /// What is left of this end's share of the peer's `unexpected_limit`.
  std::uint32_t eager_allowance() const { return eager_share_.available(); }
  void spend_eager_bytes(std::uint32_t bytes) { eager_share_.spend(bytes); }
  /// A first frame has come with this many bytes. If the peer's share `was_used_up`, that is how many it
  /// wanted to send.
  void note_eager_demand(std::uint64_t bytes, bool was_used_up) {
    eager_share_.on_demand(env_, bytes);
    // The last grant may have been lost.
    if (was_used_up && eager_share_.has_share()) owe_eager_grant();
  }
  void release_eager_bytes(std::uint64_t bytes) {
    eager_share_.release(bytes);
    if (eager_share_.is_grant_due()) owe_eager_grant();
  }
  void on_rendezvous_matched(Sequence number) { receiver_.on_rendezvous_matched(number); }

  /// While requests wait on the peer, its silence is noticed even with nothing in flight.
  void begin_wait() {
    ++waiting_requests_;
    if (!liveness_.is_watching() && env_.parameters.reliability) watch_peer();
  }
  void end_wait() { --waiting_requests_; }

  // For the endpoint.

  /// Nothing is in flight, owed or awaited, and all its links work.
  bool is_idle() const;
  void save(Record& record) const;
  // These two give an idle channel another peer.
  void connect(Rank peer);
  void restore(Rank peer, const Record& record);

  void on_frame(RailIndex rail, const Inbound& inbound);
  [[gnu::cold]] void on_discarded(RailIndex rail, const Discarded& frame);
  void on_sent(RailIndex rail, TransferId id);
  void on_got(RailIndex rail, TransferId id);
  void on_room(RailIndex rail);
  [[gnu::cold]] void on_failure(RailIndex rail);
  [[gnu::cold]] void on_peer_gone(RailIndex rail);
  void on_alarm();
  /// Makes the acks due that are waiting to be piggybacked.
  void end_ack_delays();
  /// Sends all that is due, and sets the timers.
  void service();
  /// For a channel that waits for the pool: services it if the pool has room for it, and says whether it had.
  bool take_turn_at_pool();

  const LinkSet& links() const { return links_; }
  void for_each_frame(auto visit) const {
    clear_to_sends_.for_each(visit);
    recovery_.for_each_frame(visit);
  }
  /// They hold once the channel has been serviced.
  void check_invariants(InvariantCheck& check) const;
  void add_to(Fingerprint& fingerprint) const;
  /// Apart from the check of the peer's liveness.
  NextTimer next_timer() const;

private:
  void mark_ready() { env_.agenda.mark_ready(entry_); }

  void turn_to(Rank peer, Sequence next_number, Sequence next_expected, const EagerShare& eager_share);
  void send(Link& link, OutgoingFrame& frame);
  [[gnu::cold]] void send_waiting_frames();
  [[gnu::noinline]] void send_clear_to_sends();
  void number_and_sum(OutgoingFrame& frame, OutgoingFrame::State& state);
  void transmit(Link& link, OutgoingFrame& frame);
  Posted post(Link& link, const OutgoingFrame& frame, OutgoingFrame::State& state,
              Header<max_data_header>& header);
  void on_posted(Link& link, OutgoingFrame& frame, Posted posted);
  [[gnu::cold]] [[gnu::noinline]] void on_turned_away(Link& link, OutgoingFrame& frame, Posted answer);
  [[gnu::noinline]] void send_ack_frame(Link& link, std::uint8_t reasons);
  [[gnu::cold]] void send_probe(Link& link);
  /// Sends what `link` has to tell over `carrier`. Returns the prefix, unless the rail had no room.
  std::optional<Prefix> post_ack_frame(const Link& link, Link& carrier, std::uint8_t flags);
  [[gnu::noinline]] void owe_eager_grant();
  void stamp(const Link& link, Prefix& prefix) const;
  bool is_predicted(const Link& link, const Inbound& inbound) const;
  void on_predicted_frame(Link& link, const Inbound& inbound);
  [[gnu::noinline]] void on_other_frame(Link& link, const Inbound& inbound);
  [[gnu::cold]] [[gnu::noinline]] void on_damaged_data(Link& link, Path path, Sequence position);
  [[gnu::noinline]] void on_ack_frame(Link& carrier, const Frame& frame);
  [[gnu::noinline]] void note_congestion(Link& link, const Inbound& inbound, const Frame& frame);
  void on_heard(Link& link, const Prefix& prefix);

  [[gnu::noinline]] void set_timers(Link& link);
  bool needs_peer() const;
  [[gnu::cold]] [[gnu::noinline]] void watch_peer();
  void check_peer();
  [[gnu::cold]] void fail(Time trouble_began);

  Environment& env_;
  ChannelClient& client_;
  Agenda::Entry entry_;
  LinkSet links_;
  HeldFrames frames_;
  LossRecovery recovery_;
  FrameReceiver receiver_;
  PeerLiveness liveness_;

  IntrusiveList<OutgoingFrame> clear_to_sends_; ///< Those that have not been sent yet.
  EagerShare eager_share_;
  std::uint32_t waiting_requests_ = 0;
  bool window_stalled_ = false;
  bool has_backlog_ = false;
  /// Whether every arrival calls for `service`, because timers have to be set or frames wait for room.
  bool needs_service_ = true;
};

} // namespace twinrail::core
