#pragma once

#include "core/invariants.hpp"
#include "core/link/credits.hpp"
#include "core/link/timers.hpp"
#include "core/resources/environment.hpp"

namespace twinrail::core {

inline bool fits_ring(const OutgoingFrame& frame, const RailParameters& parameters) {
  return frame.type() != FrameType::fragment && frame.state.payload.size <= parameters.eager_limit;
}

/// The sending half of one rail to one peer: credits, the frames in flight, and the timers on them.
class LinkSender {
public:
  LinkSender(Environment& env, LocalRail& rail, Rank peer, const Route& route);

  /// Whether a frame could be posted now. Only small frames may use the ring.
  bool has_room(bool small) const {
    return !rail_full_ && (balance(Path::queue).available() > 0 || (small && has_ring_credit()));
  }
  /// Called when there is something to send and `has_room` is false.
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

  /// The oldest unacked frame whose buffer the peer has freed, according to the totals in `prefix`.
  OutgoingFrame* find_lost(const Prefix& prefix) const;
  OutgoingFrame* any_in_flight() const;
  OutgoingFrame* any_on_wire() const;

  bool awaits_ack() const { return on_wire_ > 0; }
  /// Credits are not overdue while frames that spent them are still leaving.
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

  void for_each_in_flight(auto visit) const {
    for (const auto& frames : in_flight_) frames.for_each(visit);
  }
  void check_invariants(InvariantCheck& check) const;

  BackoffTimer ack_timer;
  BackoffTimer watchdog;

private:
  static constexpr std::size_t index_of(Path path) { return static_cast<std::size_t>(path); }
  CreditBalance& balance(Path path) { return balances_[index_of(path)]; }
  bool has_ring_credit() const { return balance(Path::ring).available() > 0; }
  Lane lane_for(const OutgoingFrame& frame) const;
  Posted offer(const OutgoingFrame& frame, Path path);
  void put_on_wire(OutgoingFrame& frame);
  void end_starvation();
  void sample_round_trip(Time left_at, const Prefix& ack);
  Time least_round_trip() const;
  Time expected_round_trip() const;

  Environment* env_;
  LocalRail* rail_;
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
  bool starved_small_ = false; ///< A ring credit would do.
  std::uint64_t bytes_in_flight_ = 0;
  RoundTripEstimate round_trip_;
  Time timed_out_at_{};
  RateEstimate rate_;
};

} // namespace twinrail::core
