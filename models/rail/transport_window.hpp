#pragma once

#include <deque>

#include "models/engine/event_queue.hpp"
#include "models/network/rail_model.hpp"

namespace twinrail::models {

/// The congestion window of SCTP or TCP, as RFC 9260 and RFC 5681 have it: it grows by a packet each round
/// trip, halves once for each window with a loss, and starts again from one packet after a timeout.
class TransportWindow {
public:
  /// The connection is taken to be old, so the window starts at the mean that this chance of loss gives it.
  TransportWindow(const LossRecovery& recovery, double loss);

  /// Returns when the window lets the packet go.
  Time send(std::uint32_t bytes, std::uint32_t times_lost, Time ready_at, Time round_trip);
  /// Of the packet that left at that time.
  void on_timeout(Time sent_at);
  Time last_sent_at() const { return last_sent_at_; }

private:
  struct Packet {
    Time sent_at{};
    Time answered_at{}; ///< By its ack, or by those that show it to be missing.
    std::uint32_t bytes = 0;
    std::uint32_t times_lost = 0;
  };

  void launch(std::uint32_t bytes, std::uint32_t times_lost, Time round_trip);
  void take_oldest_answer(Time round_trip);
  void recover(const Packet& lost, bool was_full, Time round_trip);
  void halve();

  const LossRecovery& recovery_;
  double packet_size_;
  double least_;
  double size_;
  double slow_start_threshold_ = 0;
  std::deque<Packet> in_flight_;
  double bytes_in_flight_ = 0;
  Time last_sent_at_{};
  Time halved_at_ = Time::min();
  Time timed_out_at_ = Time::min();
};

} // namespace twinrail::models
