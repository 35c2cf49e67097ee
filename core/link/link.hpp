#pragma once

#include "core/link/credits.hpp"
#include "core/resources/environment.hpp"
#include "core/link/timers.hpp"

namespace twinrail::core {

inline bool fits_ring(const OutgoingFrame& frame, const RailParameters& parameters) {
  return frame.type() != FrameType::fragment && frame.state.payload.size <= parameters.eager_limit;
}

/// The sending half of one rail to one peer: credits, the frames in flight, and the timers on them.
class LinkSender {
public:
  LinkSender(Environment& env, Port& port, Rank peer, const Route& route);

  /// Whether a frame could be posted now. Only small frames may use the ring.
  bool has_room(bool small) const {
    return !rail_full_ && (balance(Path::queue).available() > 0 || (small && has_token()));
  }
  /// There is something to send, and `has_room` said no.
  [[gnu::cold]] void note_blocked(bool small);
  void on_room() { rail_full_ = false; }

  /// Hands a stamped frame to the rail, spending a credit if it is taken.
  Posted post(OutgoingFrame& frame);
  void on_sent(OutgoingFrame& frame);
  void on_acked(OutgoingFrame& frame, const Prefix& ack);
  void on_ack_timeout() { timed_out_at_ = env_->now; }
  void remove(OutgoingFrame& frame);

  void take_grant(const Prefix& prefix);
  void attach_ring(Key ring);

  /// The oldest unacked frame that the totals in `prefix` show to have come out of the rail.
  OutgoingFrame* find_lost(const Prefix& prefix) const;
  OutgoingFrame* any_in_flight() const;
  OutgoingFrame* any_on_wire() const;

  bool awaits_ack() const { return on_wire_ > 0; }
  /// Credits are overdue only once everything that they paid for has left.
  bool awaits_credit() const { return starved_ && with_rail_ == 0; }
  bool asks_for_credit() const {
    return awaits_credit() && env_->parameters.credit_return == CreditReturn::alone_if_needed;
  }
  bool awaits_rail() const { return with_rail_ > 0 || rail_full_; }
  Time ack_timeout() const;
  Time watchdog_timeout() const;
  std::uint64_t bytes_in_flight() const { return bytes_in_flight_; }
  double measured_rate() const;
  const CreditBalance& balance(Path path) const { return balances_[index_of(path)]; }

  BackoffTimer ack_timer;
  BackoffTimer watchdog;

private:
  static constexpr std::size_t index_of(Path path) { return static_cast<std::size_t>(path); }
  CreditBalance& balance(Path path) { return balances_[index_of(path)]; }
  bool has_token() const { return balance(Path::ring).available() > 0; }
  Lane lane_for(const OutgoingFrame& frame) const;
  Posted offer(const OutgoingFrame& frame, Path path);
  void put_on_wire(OutgoingFrame& frame);
  void end_starvation();
  void sample_round_trip(Time left_at, const Prefix& ack);
  Time least_round_trip() const;
  Time expected_round_trip() const;

  Environment* env_;
  Port* port_;
  Rank peer_;
  Route route_;

  std::array<CreditBalance, 2> balances_;
  std::array<IntrusiveList<OutgoingFrame>, 2> in_flight_;
  Key ring_ = 0;
  std::uint32_t next_slot_ = 0;
  std::uint32_t with_rail_ = 0;
  std::uint32_t on_wire_ = 0;
  bool rail_full_ = false;
  bool starved_ = false;
  bool starved_small_ = false; ///< A token would do.
  std::uint64_t bytes_in_flight_ = 0;
  RoundTripEstimate round_trip_;
  Time timed_out_at_{};
  RateEstimate rate_;
};

/// The receiving half: the credits and acks that the peer is owed, and the ring that it is offered.
class LinkReceiver {
public:
  /// A fragment whose bytes this end is still fetching.
  struct Get {
    Prefix prefix;
    FragmentBody fragment;
    Sequence freed_before = 0;
    bool damaged = false;
  };

  LinkReceiver(Environment& env, Port& port, Rank peer);

  void on_freed(Path path) {
    ++ledgers_[static_cast<std::size_t>(path)].freed;
    ring_in_use_ = ring_in_use_ || path == Path::ring;
  }
  void on_small_frame() {
    if (!ring_in_use_ && --frames_until_offer_ == 0) offer_ring();
  }

  void owe_ack(bool urgent);
  void owe_report(std::uint8_t reasons) { reasons_ |= reasons; }
  Time ack_deadline() const { return ack_deadline_; }
  void on_ack_deadline();

  /// The flags of the report that is due, or zero.
  std::uint8_t report_due() const {
    const bool credit_due = owed(Path::queue) >= batch_[0] || owed(Path::ring) >= batch_[1];
    const std::uint8_t reasons = reasons_ | (credit_due ? flag::credit : 0);
    return reasons != 0 && unreported_ > 0 ? reasons | flag::ack : reasons;
  }
  Key ring_on_offer() const { return ring_in_use_ ? 0 : ring_; }

  /// Credits return in order, and a get holds its own until it is done. The peer can then take a frame
  /// that is freed and unacked for lost.
  Sequence total(Path path) const {
    if (path == Path::queue && !gets_.empty()) return gets_.front().freed_before;
    return freed(path);
  }
  Sequence freed(Path path) const { return ledgers_[static_cast<std::size_t>(path)].freed; }
  /// What a frame leaving now says of this path.
  Sequence grant(Path path) const {
    return env_->parameters.credit_encoding == CreditEncoding::totals ? total(path) : owed(path);
  }
  /// A frame with this prefix has gone to the peer.
  void on_told(const Prefix& prefix, bool promptly);

  void begin_get(const Frame& frame);
  std::optional<Get> end_get(Sequence number);
  bool is_getting(Sequence number) const;
  bool is_getting() const { return !gets_.empty(); }

  /// For a new epoch. The rail keeps a ring's memory for the same peer, so it stays counted.
  void restart();

private:
  std::uint32_t owed(Path path) const {
    return total(path) - ledgers_[static_cast<std::size_t>(path)].announced;
  }
  [[gnu::cold]] void offer_ring();

  Environment* env_;
  Port* port_;
  Rank peer_;
  std::array<CreditLedger, 2> ledgers_;
  std::array<std::uint32_t, 2> batch_;
  std::uint32_t unreported_ = 0;
  std::uint32_t frames_until_offer_;
  std::uint8_t reasons_ = 0;
  bool ring_in_use_ = false;
  bool ring_counted_ = false;
  Time ack_deadline_ = never;
  Key ring_ = 0;
  std::vector<Get> gets_;
};

/// One rail to one peer.
struct Link {
  Link(Environment& env, Port& rail_port, Rank peer, const Route& rail_route)
      : port(&rail_port), route(rail_route), out(env, rail_port, peer, rail_route), in(env, rail_port, peer) {
  }

  Rail& rail() const { return *port->rail; }
  const RailParameters& parameters() const { return port->parameters; }

  Port* port;
  Route route;
  LinkSender out;
  LinkReceiver in;

  Epoch epoch = 0;
  std::optional<Epoch> epoch_to_adopt;
  bool up = true;
  bool broken = false;       ///< To be given up at the next opportunity.
  bool reported = false;     ///< The rail itself says that it has failed, which is more than a suspicion.
  std::uint32_t outages = 0; ///< Since it last delivered a frame.
  bool carries_fragments = false;
  bool carries_first_frames = false;
  std::uint64_t assigned_bytes = 0;
  std::uint64_t assigned_fragments = 0;

  /// Evidence against the link: timeouts in a row during which the peer was heard on another.
  std::uint32_t strikes = 0;
  bool asked = false;
  bool peer_heard_elsewhere = false;
  Time last_worked_at{};
};

} // namespace twinrail::core
