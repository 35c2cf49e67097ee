#include "models/rail/packet_loss.hpp"

namespace twinrail::models {

PacketLoss::PacketLoss(SimFabric& fabric, const NetworkPath& path, Random random)
    : fabric_(fabric), path_(path), random_(random) {
  if (fabric.model.recovery.least_window) window_.emplace(fabric.model.recovery, fabric.model.loss);
}

void PacketLoss::carry(SimFrame& sim_frame, Time sent_at) {
  // Ack and control frames never wait behind data, so on a rail without lanes they get a lane of their own.
  const bool is_apart = sim_frame.ignores_epochs() && fabric_.model.lanes == 0;
  Transit& transit = lanes_[is_apart ? 1 : sim_frame.state.lane].emplace_back(Transit{&sim_frame});
  // A get's request names its size, and carries none of it.
  const bool is_request = sim_frame.state.kind == SimFrame::Kind::get_request;
  const bool waits_for_window = window_ && !is_request && !sim_frame.ignores_epochs();

  for (std::uint64_t left = is_request ? 1 : sim_frame.wire_size(); left > 0;) {
    const auto bytes =
        static_cast<std::uint32_t>(std::min<std::uint64_t>(left, fabric_.model.recovery.packet_size));
    left -= bytes;
    std::uint32_t times_lost = 0;
    while (random_.chance(fabric_.model.loss)) ++times_lost;
    fabric_.packets_lost += times_lost;

    Time leaves_at = sent_at - core::transfer_time(left, path_.bandwidth);
    if (waits_for_window) leaves_at = window_->send(bytes, times_lost, leaves_at, 2 * path_.latency);
    transit.arrives_at = std::max(transit.arrives_at, leaves_at + path_.latency);
    times_lost > 0 ? lose(transit, times_lost, leaves_at) : on_later_packet(leaves_at);
  }
  release_at(transit.arrives_at);
}

void PacketLoss::lose(Transit& transit, std::uint32_t times, Time sent_at) {
  const LossRecovery& recovery = fabric_.model.recovery;
  // Only the timer notices that a resend was lost too.
  const Loss& loss = unnoticed_.emplace_back(
      Loss{&transit, recovery.packets_to_notice, sent_at, sent_at + recovery.time_for(1, path_.latency),
           path_.latency + recovery.time_for(times - 1, path_.latency)});
  ++transit.unnoticed_losses;
  release_at(loss.timeout_at);
}

/// The receiver sees a gap once enough later packets have come, and the sender hears of it a latency later.
void PacketLoss::on_later_packet(Time sent_at) {
  for (Loss& loss : unnoticed_) --loss.packets_to_notice;
  for (; !unnoticed_.empty() && unnoticed_.front().packets_to_notice == 0; unnoticed_.pop_front()) {
    const Loss& loss = unnoticed_.front();
    // An ack frame does not wait for the window, so it may have left before the packet that was lost.
    resend(loss, std::min(std::max(sent_at, loss.sent_at) + 2 * path_.latency, loss.timeout_at));
  }
}

void PacketLoss::resend(const Loss& loss, Time at) {
  Transit& transit = *loss.transit;
  transit.arrives_at = std::max(transit.arrives_at, at + loss.resending_takes);
  --transit.unnoticed_losses;
  release_at(transit.arrives_at);
}

void PacketLoss::release_at(Time time) {
  fabric_.events.schedule<&PacketLoss::release_due>(std::max(time, fabric_.events.now()), *this);
}

void PacketLoss::release_due() {
  const Time now = fabric_.events.now();
  std::erase_if(unnoticed_, [&](const Loss& loss) {
    if (loss.timeout_at > now) return false;
    if (window_) window_->on_timeout(loss.sent_at);
    resend(loss, loss.timeout_at);
    return true;
  });
  for (auto& [lane, queue] : lanes_) {
    for (; !queue.empty() && queue.front().unnoticed_losses == 0 && queue.front().arrives_at <= now;
         queue.pop_front())
      queue.front().sim_frame->arrive();
  }
}

} // namespace twinrail::models
