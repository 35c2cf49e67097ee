#include "models/network/queue_network.hpp"

namespace twinrail::models {

void QueueNetwork::transmit(Flow& flow, std::uint64_t bytes) {
  Train& train = trains_.acquire();
  train = {train.index, this, &flow, bytes};
  send_packet(train);
}

// A flow offers its first link one packet at a time, so a host's flows take turns and it drops nothing.
void QueueNetwork::send_packet(Train& train) {
  const auto size = static_cast<std::uint32_t>(std::min<std::uint64_t>(train.unsent, settings_.packet_size));
  train.unsent -= size;
  const NetworkPath& path = train.flow->path();
  Packet& packet = packets_.acquire();
  packet = {packet.index, size, &train, path.links, path.latency, events_.now(), train.unsent == 0};
  const Time head_starts = enter(packet, *path.links.front());
  events_.schedule<&Train::on_packet_left>(packet.tail_due, train);
  pass_on(packet, head_starts);
}

void QueueNetwork::forward(Packet& packet) {
  NetworkLink& link = *packet.links_ahead.front();
  const Time wait = link.free_at - events_.now();
  const bool overflows =
      settings_.buffer && packet.size > 0 && wait > Time() &&
      core::to_seconds(wait) * link.bandwidth + packet.size > static_cast<double>(*settings_.buffer);
  if (overflows) {
    ++link.use.drops;
    packet.train->is_whole = false;
    if (!packet.is_last) {
      packets_.release(packet);
      return;
    }
    // It goes on without bytes, so that the receiver's buffer is freed in its turn.
    packet.size = 0;
  }
  pass_on(packet, enter(packet, link));
}

Time QueueNetwork::enter(Packet& packet, NetworkLink& link) {
  const Time start = std::max(events_.now(), link.free_at);
  const Time duration = core::transfer_time(packet.size, link.bandwidth);
  if (link.sharing != NetworkLink::Sharing::unlimited) link.free_at = start + duration;
  packet.tail_due = std::max(packet.tail_due, start + duration);
  link.use.bytes += packet.size;
  link.use.busy += duration;
  link.use.longest_wait = std::max(link.use.longest_wait, start - events_.now());
  return start;
}

void QueueNetwork::pass_on(Packet& packet, Time head_starts) {
  // A route may have more latency than its links, or less by rounding.
  const Time latency = packet.links_ahead.size() > 1
                           ? std::min(packet.links_ahead.front()->latency, packet.latency_ahead)
                           : packet.latency_ahead;
  packet.links_ahead = packet.links_ahead.subspan(1);
  packet.latency_ahead -= latency;
  packet.tail_due += latency;
  if (!packet.links_ahead.empty()) {
    events_.schedule<&Packet::on_reaching_link>(head_starts + latency, packet);
    return;
  }
  if (packet.is_last) events_.schedule<&Train::on_last_packet_arrived>(packet.tail_due, *packet.train);
  packets_.release(packet);
}

void QueueNetwork::Train::on_packet_left() {
  if (unsent > 0) {
    network->send_packet(*this);
  } else if (const std::uint64_t next = flow->on_transmitted(); next > 0) {
    network->transmit(*flow, next);
  }
}

void QueueNetwork::Train::on_last_packet_arrived() {
  flow->on_delivered(is_whole);
  network->trains_.release(*this);
}

} // namespace twinrail::models
