#include "backends/transport/transport_rail.hpp"

#include "twinrail/errors.hpp"

namespace twinrail::backends {
namespace {

/// Keeps a flood from holding the rank up.
constexpr int packets_per_poll = 4096;

} // namespace

TransportRail::TransportRail(const JobBoard& board, const RailConfig& config)
    : NetworkRail(board, config, {}) {
  const OwnSettings& own = config.settings.own;
  if (own.open) transport_ = own.open({config.rank, board.ranks(), largest_frame(), own.arguments});
  if (!transport_) throw Unavailable("this program has no transport for it; use the one that registers it");
  publish(core::bytes_in(transport_->address()));
}

core::Posted TransportRail::post_control(RailHeader::Kind kind, const core::Outbound& frame) {
  // An ack frame is not queued, because the core will send a newer one when there is room.
  const auto backlog = backlogs_.find(frame.peer);
  if (backlog != backlogs_.end() && backlog->second.starts_with_ack) return turn_away(frame.peer);
  return post(kind, frame);
}

core::Posted TransportRail::post(RailHeader::Kind kind, const core::Outbound& frame) {
  if (is_reported_dead(frame.peer)) return core::Posted::failed;
  const RailHeader rail_header = label_for(kind, frame);
  outgoing_.clear();
  for (const core::Bytes part : {bytes_of(rail_header), frame.header, stored(frame.payload)})
    append(outgoing_, part);

  const bool is_ack = is_control(kind);
  const bool has_turn = is_ack || !backlogs_.contains(frame.peer);
  if (const auto sent = has_turn ? offer(frame.peer, outgoing_) : Transport::Sent::full;
      sent != Transport::Sent::full)
    return sent == Transport::Sent::taken ? core::Posted::done : core::Posted::failed;

  Backlog& backlog = backlogs_[frame.peer];
  backlog.packets.insert(is_ack ? backlog.packets.begin() : backlog.packets.end(), outgoing_);
  backlog.starts_with_ack = backlog.starts_with_ack || is_ack;
  return core::Posted::done;
}

Transport::Sent TransportRail::offer(core::Rank peer, const Packet& packet) {
  return transport_->send(peer, core::text_in(address_of(peer)), packet);
}

void TransportRail::serve(core::Rank peer, Backlog& backlog) {
  while (!backlog.packets.empty()) {
    const auto sent = is_reported_dead(peer) ? Transport::Sent::failed : offer(peer, backlog.packets.front());
    if (sent == Transport::Sent::full) return;
    note_activity();
    backlog.packets.pop_front();
    if (std::exchange(backlog.starts_with_ack, false)) report_room(peer);
    if (sent == Transport::Sent::taken) continue;
    backlog.packets.clear();
    report_failure(peer);
  }
}

void TransportRail::take(core::Bytes packet, core::RailListener& listener) {
  const auto rail_header = admit(packet);
  if (!rail_header) return;
  if (packet.size < sizeof(RailHeader) + rail_header->contents_size()) return count_refusal();
  if (heard_from_.insert(rail_header->sender).second) count_connection();
  hand_over(*rail_header, packet.data + sizeof(RailHeader), listener);
}

void TransportRail::poll_network(core::RailListener& listener) {
  for (int count = 0; count < packets_per_poll; ++count) {
    const std::span<const std::byte> packet = transport_->receive();
    if (packet.empty()) break;
    take({packet.data(), packet.size()}, listener);
  }
  for (auto backlog = backlogs_.begin(); backlog != backlogs_.end();) {
    serve(backlog->first, backlog->second);
    backlog = backlog->second.packets.empty() ? backlogs_.erase(backlog) : std::next(backlog);
  }
}

void TransportRail::restart(core::Rank peer) {
  const auto backlog = backlogs_.find(peer);
  if (backlog != backlogs_.end()) backlog->second.packets.resize(backlog->second.starts_with_ack ? 1 : 0);
}

Rest TransportRail::prepare_to_rest(std::vector<pollfd>& wake_on) {
  const int descriptor = transport_->descriptor();
  if (descriptor >= 0) wake_on.push_back({descriptor, POLLIN, 0});
  return descriptor >= 0 && backlogs_.empty() ? Rest::sleep : Rest::doze;
}

} // namespace twinrail::backends
