#include "backends/udp/udp_rail.hpp"

#include <fmt/core.h>

namespace twinrail::backends::udp {
namespace {

using core::Bytes;
using core::Posted;
using core::Rank;

// This rail needs no counts of the frames before, so a segment uses those two fields of its rail header.
constexpr std::size_t frame_number = 0;
constexpr std::size_t segment_offset = 1;

// Datagrams that wait for room in the socket. Acks have the part beyond the limit for data.
constexpr std::size_t backlog_for_data = 64;
constexpr std::size_t backlog_for_control = 1024;
/// Keeps a flood from holding the rank up.
constexpr std::size_t datagrams_per_poll = 1024;

/// A probe costs little here and a loss costs a whole timeout, so the allowance for a peer's scheduler is
/// short.
constexpr core::Time scheduling_jitter = std::chrono::milliseconds(1);

Device choose_interface(const RailConfig& config) {
  const std::vector<Device> all = list_interfaces();
  return all[choose_device(all, config.devices.front(), config.default_device)];
}

/// The kernel charges a datagram up to twice its bytes. If more than a few peers send at once the buffer
/// overflows, and congestion control takes over.
std::uint32_t window_for_each_sender(std::size_t receive_buffer, Rank ranks) {
  constexpr Rank senders_at_once = 8;
  constexpr std::size_t least = 8192;
  return static_cast<std::uint32_t>(std::max(
      least, receive_buffer / 3 / static_cast<std::size_t>(std::clamp(ranks - 1, 1, senders_at_once))));
}

} // namespace

UdpRail::UdpRail(const JobBoard& board, const RailConfig& config)
    : NetworkRail(board, config, {.is_lossy = true, .prefers_single_packets = true}),
      device_(choose_interface(config)), socket_(device_, config.settings.udp, config.needs.heeds_marks) {
  device_.detail = fmt::format("MTU {}", socket_.mtu());
  const std::uint32_t window = window_for_each_sender(socket_.receive_buffer(), board.ranks());
  // On loopback, one datagram could otherwise fill the window.
  constexpr std::uint32_t datagrams_in_window = 4;
  const Contact contact{socket_.address(), std::min(socket_.largest_datagram(), window / datagrams_in_window),
                        window};
  publish({reinterpret_cast<const std::byte*>(&contact), sizeof(contact)});
}

UdpRail::Peer& UdpRail::peer_at(Rank rank) {
  const auto [entry, is_new] = peers_.try_emplace(rank);
  if (is_new)
    copy_bytes(address_of(rank).slice(0, sizeof(Contact)),
               reinterpret_cast<std::byte*>(&entry->second.contact));
  return entry->second;
}

std::uint32_t UdpRail::segment_size(const Peer& peer) const {
  return std::min(socket_.largest_datagram(), peer.contact.largest_datagram) - sizeof(RailHeader);
}

void UdpRail::complete_route(Rank peer, core::Route& route) {
  route.jitter = scheduling_jitter;
  route.packet_size = segment_size(peer_at(peer));
  route.window = peer_at(peer).contact.window;
}

// Sending

Posted UdpRail::post(RailHeader::Kind kind, const core::Outbound& frame) {
  if (is_reported_dead(frame.peer)) return Posted::failed;
  if (socket_.backlog() >= backlog_for_data) flush();
  if (socket_.backlog() >= (is_control(kind) ? backlog_for_control : backlog_for_data)) {
    turned_away_.insert(frame.peer);
    return turn_away(frame.peer);
  }

  Peer& peer = peer_at(frame.peer);
  RailHeader rail_header = label_for(kind, frame);
  rail_header.sent_before[frame_number] = peer.frames_sent++;
  const std::size_t size = rail_header.contents_size();
  for (std::size_t start = 0, end = 0; start < size; start = end) {
    end = std::min(size, start + segment_size(peer));
    rail_header.sent_before[segment_offset] = static_cast<std::uint32_t>(start);
    socket_.add(frame.peer, peer.contact.address,
                std::array{bytes_of(rail_header), overlap(frame.header, 0, start, end),
                           overlap(stored(frame.payload), frame.header.size, start, end)});
  }
  return Posted::done;
}

void UdpRail::flush() {
  if (socket_.backlog() == 0) return;
  for (const Rank peer : socket_.flush()) report_failure(peer);
  if (socket_.backlog() >= backlog_for_data) return;
  for (const Rank peer : std::exchange(turned_away_, {})) report_room(peer);
}

// Receiving

void UdpRail::poll_network(core::RailListener& listener) {
  flush();
  for (std::size_t taken = 0; taken < datagrams_per_poll; taken += socket_.batch_size()) {
    const std::span<const Datagram> batch = socket_.receive();
    for (const Datagram& datagram : batch) take(datagram, listener);
    if (batch.size() < socket_.batch_size()) return;
  }
}

void UdpRail::take(const Datagram& datagram, core::RailListener& listener) {
  const auto rail_header = admit(datagram.bytes);
  if (!rail_header) return;
  Peer& peer = peer_at(rail_header->sender);
  if (!std::exchange(peer.was_heard, true)) count_connection();

  const Bytes segment = datagram.bytes.slice(sizeof(RailHeader), datagram.bytes.size - sizeof(RailHeader));
  const auto marked_bytes = static_cast<std::uint32_t>(datagram.is_marked ? segment.size : 0);
  if (segment.size == rail_header->contents_size())
    return hand_over(*rail_header, segment.data, listener, marked_bytes);

  const auto [number, offset] =
      std::pair(rail_header->sent_before[frame_number], rail_header->sent_before[segment_offset]);
  if (offset == 0) {
    peer.partial_number = number;
    peer.partial.clear();
    peer.partial_marked_bytes = 0;
  }
  // After a hole, the rest of the frame is of no use.
  if (number != peer.partial_number || offset != peer.partial.size() ||
      offset + segment.size > rail_header->contents_size())
    return;
  append(peer.partial, segment);
  peer.partial_marked_bytes += marked_bytes;
  if (peer.partial.size() == rail_header->contents_size())
    hand_over(*rail_header, peer.partial.data(), listener, peer.partial_marked_bytes);
}

Rest UdpRail::prepare_to_rest(std::vector<pollfd>& wake_on) {
  wake_on.push_back(
      {socket_.descriptor(), static_cast<short>(socket_.backlog() > 0 ? POLLIN | POLLOUT : POLLIN), 0});
  return has_news_to_report() ? Rest::none : Rest::sleep;
}

} // namespace twinrail::backends::udp
