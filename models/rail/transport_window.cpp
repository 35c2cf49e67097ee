#include "models/rail/transport_window.hpp"

#include <cmath>

namespace twinrail::models {

TransportWindow::TransportWindow(const LossRecovery& recovery, double loss)
    : recovery_(recovery), packet_size_(recovery.packet_size), least_(packet_size_ * *recovery.least_window),
      size_(std::max(least_, recovery.mean_window(loss))) {}

Time TransportWindow::send(std::uint32_t bytes, std::uint32_t times_lost, Time ready_at, Time round_trip) {
  while (!in_flight_.empty() && (in_flight_.front().answered_at <= ready_at || bytes_in_flight_ >= size_))
    take_oldest_answer(round_trip);
  last_sent_at_ = std::max(last_sent_at_, ready_at);
  launch(bytes, times_lost, round_trip);
  return last_sent_at_;
}

void TransportWindow::launch(std::uint32_t bytes, std::uint32_t times_lost, Time round_trip) {
  in_flight_.push_back({last_sent_at_, last_sent_at_ + round_trip, bytes, times_lost});
  bytes_in_flight_ += bytes;
}

void TransportWindow::take_oldest_answer(Time round_trip) {
  const Packet packet = in_flight_.front();
  in_flight_.pop_front();
  // A window that is not used does not grow.
  const bool was_full = bytes_in_flight_ + packet_size_ > size_;
  bytes_in_flight_ -= packet.bytes;
  last_sent_at_ = std::max(last_sent_at_, packet.answered_at);

  if (packet.times_lost > 0) {
    recover(packet, was_full, round_trip);
  } else if (was_full && packet.sent_at >= halved_at_) {
    size_ += size_ < slow_start_threshold_ ? packet.bytes : packet_size_ * packet.bytes / size_;
  }
}

/// Only the timer notices that a resend was lost too, or a loss that too few packets can follow.
void TransportWindow::recover(const Packet& lost, bool was_full, Time round_trip) {
  const bool goes_unnoticed = was_full && in_flight_.size() < recovery_.packets_to_notice;
  const std::uint32_t timeouts = lost.times_lost - (goes_unnoticed ? 0 : 1);
  if (timeouts > 0) {
    // A window that has room lets other lanes go on meanwhile.
    if (was_full)
      last_sent_at_ = std::max(last_sent_at_, lost.sent_at + recovery_.time_for(timeouts, round_trip / 2));
    on_timeout(lost.sent_at);
  } else if (lost.sent_at >= halved_at_) {
    halve();
  }
  launch(lost.bytes, 0, round_trip);
}

void TransportWindow::halve() {
  size_ = slow_start_threshold_ = std::max(size_ / 2, least_);
  halved_at_ = last_sent_at_;
}

void TransportWindow::on_timeout(Time sent_at) {
  if (sent_at < timed_out_at_) return;
  timed_out_at_ = last_sent_at_;
  halve();
  size_ = packet_size_;
}

} // namespace twinrail::models
