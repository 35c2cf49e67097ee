#include "models/network/queue_network.hpp"

namespace twinrail::models {
namespace {

/// Senders that are in step reach a full queue at the same instant, and the same one would always lose. So
/// where packets can be dropped, each is up to this much late, by the seed.
constexpr Time tie_break{128};

} // namespace

void QueueNetwork::transmit(Flow& flow, std::uint64_t bytes) {
  Train& train = trains_.acquire();
  train = {train.index, this, &flow, bytes, flow.trains_sent_++};
  send_packet(train);
}

// A flow offers its first link one packet at a time, so a host's flows take turns and it drops nothing.
void QueueNetwork::send_packet(Train& train) {
  const auto size = static_cast<std::uint32_t>(
      std::min<std::uint64_t>(train.unsent, settings_.packet_size + settings_.link_header));
  ++train.holds;
  train.unsent -= size;
  const NetworkPath& path = train.flow->path();
  Packet& packet = packets_.acquire();
  packet = {packet.index, size, &train, path.links, path.latency, events_.now(), train.unsent == 0};
  Time head_starts = enter(packet, *path.links.front());
  // It is less than the packet's own time on the link, so a flow's packets keep their order.
  if (settings_.buffer)
    head_starts += Time(static_cast<Time::rep>(
        random_.fraction() *
        static_cast<double>(std::min(tie_break, packet.tail_due - head_starts).count())));
  events_.schedule<&Train::on_packet_left>(packet.tail_due, train);
  pass_on(packet, head_starts);
}

/// The packet that is leaving gives its room back at a random moment. If it always did so last, a flow that
/// has fallen into step with the link would always find room, and would starve the others.
bool QueueNetwork::overflows(const Packet& packet, const NetworkLink& link) {
  const Time wait = link.free_at - events_.now();
  if (!settings_.buffer || wait <= tie_break) return false;
  const double excess =
      core::to_seconds(wait) * link.bandwidth + packet.size - static_cast<double>(*settings_.buffer);
  return excess > 0 && excess > random_.fraction() * packet.size;
}

void QueueNetwork::forward(Packet& packet) {
  NetworkLink& link = *packet.links_ahead.front();
  if (!overflows(packet, link)) return pass_on(packet, enter(packet, link));
  ++link.use.drops;
  Train& train = *packet.train;
  packets_.release(packet);
  train.is_whole = false;
  train.let_go();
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
  Train& train = *packet.train;
  packet.is_last ? events_.schedule<&Train::let_go>(packet.tail_due, train) : train.let_go();
  packets_.release(packet);
}

void QueueNetwork::Train::on_packet_left() {
  if (unsent > 0) return network->send_packet(*this);
  if (const std::uint64_t next = flow->on_transmitted(); next > 0) network->transmit(*flow, next);
  let_go();
}

void QueueNetwork::Train::let_go() {
  if (--holds > 0) return;
  flow->on_delivered(transmission, is_whole);
  network->trains_.release(*this);
}

} // namespace twinrail::models
