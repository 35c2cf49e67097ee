#pragma once

#include "core/invariants.hpp"
#include "core/link/credits.hpp"
#include "core/link/timers.hpp"
#include "core/resources/environment.hpp"

namespace twinrail::core {

inline bool fits_ring(const OutgoingFrame::State& frame, const RailParameters& parameters) {
  return frame.type != FrameType::fragment && frame.payload.size <= parameters.eager_limit;
}

/// The sending half of one rail to one peer: credits, the congestion window, the frames in flight, and the
/// timers on them.
class LinkSender {
public:
  /// All that it knows while it `is_idle`.
  struct Record {
    std::array<CreditBalance, 2> balances;
    Sequence control_sent = 0;
    std::uint32_t next_slot = 0;
    Key ring = 0;
    Sequence marked_bytes = 0;
    bool is_acked_since_timeout = false;
    CongestionState congestion;
    RoundTripEstimate round_trip;
    RateEstimate rate;
  };

  /// The route must outlive it.
  LinkSender(Environment& env, LocalRail& rail, Rank peer, const Route& route);

  /// For a link that is new or has a new epoch, in place of `restore`.
  void start();
  bool is_idle() const {
    return !awaits_ack() && !awaits_rail() && !starved_ && probe_due == 0 && congestion_.alarm_at == never;
  }
  Record record() const;
  void restore(const Record& record);

  /// Whether a data frame could be posted now. Only small frames may use the ring.
  bool has_room(bool small) const { return !rail_full_ && has_credit(small) && size_in_flight_ < window_; }
  bool has_room_for_control() const { return !control_full_; }
  /// Called when there is something to send and `has_room` is false.
  [[gnu::cold]] [[gnu::noinline]] void note_blocked(bool small);
  void on_room() { rail_full_ = control_full_ = false; }
  /// The largest payload that the route and the congestion window allow a fragment now.
  std::uint32_t fragment_limit() const;

  /// Chooses the frame's path, and writes its position and the flags that depend on the link.
  void address(OutgoingFrame::State& state) const;
  /// Hands an addressed frame to the rail, spending a credit if it is taken. `state` may not be in `frame`
  /// yet.
  Posted post(const OutgoingFrame& frame, const OutgoingFrame::State& state, Bytes header);
  /// For a frame that was taken, and awaits its ack or the rail.
  void add_in_flight(OutgoingFrame& frame, Posted posted);
  void on_sent(OutgoingFrame& frame);
  /// An ack has come, and this is the oldest of the link's frames that it covers.
  void on_ack(const OutgoingFrame& oldest, const Prefix& ack);
  /// For each of them.
  void on_acked(const OutgoingFrame& frame) {
    if (frame.type() == FrameType::fragment) rate_.add(frame.state.payload.size, env_->now);
    if (congestion_.is_limited()) widen_window(frame.size());
  }
  [[gnu::cold]] void on_lost(const OutgoingFrame& frame);
  /// From an ack frame: the running total of the bytes that have arrived with a mark.
  void take_marks(Sequence total) {
    if (precedes(marked_bytes_, total)) on_marked(total - marked_bytes_);
  }
  void on_ack_timeout() {
    timed_out_at_ = env_->now;
    is_acked_since_timeout_ = false;
  }
  void remove(OutgoingFrame& frame);

  void take_grant(const Prefix& prefix);
  void attach_ring(Key ring);
  Sequence next_position(Path path) const {
    return path == Path::control ? control_sent_ : balance(path).spent();
  }

  /// The oldest unacked frame whose position the peer has closed, according to the totals in `prefix`.
  OutgoingFrame* find_lost(const Prefix& prefix) const;
  OutgoingFrame* any_in_flight() const;
  OutgoingFrame* any_on_wire() const;

  bool awaits_ack() const { return on_wire_ > 0; }
  /// Credits are not overdue while frames that spent them are still leaving.
  bool awaits_credit() const { return starved_ && with_rail_ == 0; }
  bool asks_for_credit() const {
    return awaits_credit() && env_->parameters.credit_return == CreditReturn::alone_if_needed;
  }
  bool awaits_rail() const { return with_rail_ > 0 || rail_full_ || control_full_; }
  /// Under congestion it is lengthened at random, so that senders do not stay in step.
  Time ack_timeout() const;
  Time failover_timeout() const;
  // No back-off goes beyond `ceiling`.
  void start_ack_timer(Time ceiling);
  void start_watchdog(Time ceiling);
  /// When the congestion control has asked to be woken.
  Time congestion_alarm() const { return congestion_.alarm_at; }
  [[gnu::cold]] void on_congestion_alarm();

  std::uint64_t bytes_in_flight() const { return bytes_in_flight_; }
  std::uint64_t bytes_with_rail() const { return bytes_with_rail_; }
  double measured_rate() const;
  Time round_trip() const { return round_trip_.smoothed(); }
  double congestion_window() const { return congestion_.window; }
  /// Not for the control path.
  const CreditBalance& balance(Path path) const { return balances_[index_of(path)]; }

  void for_each_in_flight(auto visit) const {
    for (const auto& frames : in_flight_) frames.for_each(visit);
  }
  void check_invariants(InvariantCheck& check) const;
  void add_to(Fingerprint& fingerprint) const;

  BackoffTimer ack_timer;
  BackoffTimer watchdog;
  std::uint8_t probe_due = 0; ///< The flags of the probe that is to follow the data, or zero.

private:
  static constexpr std::size_t index_of(Path path) { return static_cast<std::size_t>(path); }
  CreditBalance& balance(Path path) { return balances_[index_of(path)]; }
  bool has_ring_credit() const { return balance(Path::ring).available() > 0; }
  bool has_credit(bool small) const {
    return balance(Path::queue).available() > 0 || (small && has_ring_credit());
  }
  LinkFacts facts() const {
    return {rail_->parameters, *route_,
            env_->now,         peer_,
            rail_->index,      congestion_.is_limited() && is_acked_since_timeout_,
            size_in_flight_,   round_trip_};
  }
  CongestionControl& control() const { return *env_->policies.congestion_control; }
  void take_sample(Time sample, bool timed_out);
  [[gnu::noinline]] void note_paced(std::uint64_t bytes);
  Posted offer(const OutgoingFrame& frame, const OutgoingFrame::State& state, Bytes header);
  void spend_position(const OutgoingFrame::State& state);
  void put_on_wire(OutgoingFrame& frame);
  void end_starvation();
  [[gnu::noinline]] void on_marked(std::uint32_t bytes);
  [[gnu::noinline]] void widen_window(std::uint64_t bytes_acked);
  void apply_window();

  Environment* env_;
  LocalRail* rail_;
  const Route* route_;
  Rank peer_;

  std::array<CreditBalance, 2> balances_;
  Sequence control_sent_;
  std::array<IntrusiveList<OutgoingFrame>, path_count> in_flight_;
  Key ring_ = 0;
  std::uint32_t next_slot_ = 0;
  std::uint32_t with_rail_ = 0;
  std::uint32_t on_wire_ = 0;
  bool rail_full_ = false;
  bool control_full_ = false;
  bool starved_ = false;
  bool starved_small_ = false; ///< A ring credit would do.
  bool is_window_full_ = false;
  bool is_acked_since_timeout_ = false;

  std::uint64_t bytes_in_flight_ = 0; ///< Payload only.
  std::uint64_t bytes_with_rail_ = 0;
  std::uint64_t size_in_flight_ = 0; ///< With headers.
  std::uint64_t window_ = 0; ///< The lesser of the congestion window and the route's; zero in a pause.
  CongestionState congestion_;
  std::uint16_t cuts_ = 0;
  Sequence marked_bytes_ = 0;

  RoundTripEstimate round_trip_;
  Time timed_out_at_{};
  RateEstimate rate_;
};

} // namespace twinrail::core
