#include "models/rail/packet_loss.hpp"

namespace twinrail::models {

void PacketLoss::carry(SimFrame& sim_frame, Time sent_at) {
  const LossRecovery& recovery = fabric_.model.recovery;
  // Ack and control frames never wait behind data, so on a rail without lanes they get a lane of their own.
  const bool is_apart = sim_frame.ignores_epochs() && fabric_.model.lanes == 0;
  Transit& transit = lanes_[is_apart ? 1 : sim_frame.state.lane].emplace_back(Transit{&sim_frame});

  std::uint32_t most_losses = 0;
  std::uint64_t since_last_loss = 0;
  // A get's request names its size, and carries none of it.
  const std::uint64_t size = sim_frame.state.kind == SimFrame::Kind::get_request ? 1 : sim_frame.wire_size();
  for (std::uint64_t sent = 0; sent < size; sent += recovery.packet_size) {
    std::uint32_t losses = 0;
    while (random_.chance(fabric_.model.loss)) ++losses;
    fabric_.packets_lost += losses;
    most_losses = std::max(most_losses, losses);
    since_last_loss = losses > 0 ? 0 : since_last_loss + 1;
    if (losses == 0) count_packets(1, sent_at);
  }
  if (most_losses == 0) {
    expect(transit, sent_at + path_.latency);
    return;
  }

  // Only the timer notices that a resend was lost too, and it backs off.
  const Time timeout = std::max(recovery.least_timeout, 3 * path_.latency);
  transit.once_noticed = path_.latency;
  for (std::uint32_t resend = 1; resend < most_losses; ++resend)
    transit.once_noticed += core::backed_off(timeout, resend - 1, recovery.longest_timeout);
  transit.packets_since = since_last_loss;
  expect(transit, sent_at + timeout + transit.once_noticed);
  unnoticed_.push_back(&transit);
  count_packets(0, sent_at);
}

/// The receiver sees a gap once enough later packets have come, and the sender hears of it a latency later.
void PacketLoss::count_packets(std::uint64_t packets, Time sent_at) {
  std::erase_if(unnoticed_, [&](Transit* transit) {
    transit->packets_since += packets;
    if (transit->packets_since < fabric_.model.recovery.packets_to_notice) return false;
    const Time arrival = sent_at + 2 * path_.latency + transit->once_noticed;
    if (arrival < transit->arrives_at) expect(*transit, arrival);
    return true;
  });
}

void PacketLoss::expect(Transit& transit, Time arrival) {
  transit.arrives_at = arrival;
  fabric_.events.schedule<&PacketLoss::release_due>(arrival, *this);
}

void PacketLoss::release_due() {
  for (auto& [lane, queue] : lanes_) {
    for (; !queue.empty() && queue.front().arrives_at <= fabric_.events.now(); queue.pop_front()) {
      std::erase(unnoticed_, &queue.front());
      queue.front().sim_frame->arrive();
    }
  }
}

} // namespace twinrail::models
