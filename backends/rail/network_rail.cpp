#include "backends/rail/network_rail.hpp"

#include <fmt/core.h>

#include "twinrail/errors.hpp"

namespace twinrail::backends {
namespace {

using core::Bytes;
using core::Rank;

// A healthy peer may be held up by its scheduler, or by setting up a connection.
constexpr core::Time network_jitter = std::chrono::milliseconds(10);

} // namespace

NetworkRail::NetworkRail(const JobBoard& board, RailConfig config, const core::Route& abilities)
    : RealRail(board, std::move(config)), route_(abilities) {
  route_.latency = this->config().latency;
  route_.bandwidth = this->config().bandwidth;
  route_.jitter = network_jitter;
}

void NetworkRail::publish(Bytes address) const {
  JobBoard::Address& place = board().seat(config().rank).addresses[config().index];
  if (address.size > place.bytes.size()) {
    throw Unavailable(fmt::format("its address has {} bytes and there is room for {}; use another device",
                                  address.size, place.bytes.size()));
  }
  copy_bytes(address, place.bytes.data());
  place.size = address.size;
}

Bytes NetworkRail::address_of(Rank peer) const {
  const JobBoard::Address& place = board().seat(peer).addresses[config().index];
  return {place.bytes.data(), place.size};
}

std::optional<core::Route> NetworkRail::connect(Rank peer) {
  if (!get_to_know(peer)) return std::nullopt;
  core::Route route = route_;
  complete_route(peer, route);
  return route;
}

void NetworkRail::poll(core::RailListener& listener) {
  poll_then_report_deaths(listener, [&] { poll_network(listener); });
  if (!has_news_to_report()) return;
  note_activity();
  for (const Rank peer : std::exchange(failures_, {})) listener.on_failure(peer);
  for (const Rank peer : std::exchange(with_room_, {})) listener.on_room(peer);
}

void NetworkRail::reopen(Rank peer, core::Epoch epoch) {
  Peer& state = peers_[peer];
  state.epoch = epoch;
  state.sent = {};
  state.arrivals = {};
  std::erase(failures_, peer);
  restart(peer);
}

bool NetworkRail::peer_is_busy(Rank peer) {
  return !board().has_polled(peer, peers_[peer].polls_seen) && !board().seat(peer).dead;
}

core::Posted NetworkRail::turn_away(Rank peer) {
  peers_[peer].was_turned_away = true;
  return core::Posted::full;
}

void NetworkRail::report_room(Rank peer) {
  if (std::exchange(peers_[peer].was_turned_away, false)) with_room_.push_back(peer);
}

// Rail headers

RailHeader NetworkRail::label_for(RailHeader::Kind kind, const core::Outbound& frame) {
  Peer& peer = peers_[frame.peer];
  RailHeader rail_header{.job_key = board().key(),
                         .sender = config().rank,
                         .sent_before = peer.sent,
                         .payload_size = static_cast<std::uint32_t>(frame.payload.size),
                         .header_size = static_cast<std::uint16_t>(frame.header.size),
                         .epoch = peer.epoch,
                         .kind = kind,
                         .stores_payload = frame.payload.data != nullptr};
  if (rail_header.spends_credit()) ++peer.sent[static_cast<std::size_t>(kind)];
  return rail_header;
}

std::optional<RailHeader> NetworkRail::admit(Bytes bytes) {
  note_activity();
  if (bytes.size >= sizeof(RailHeader)) {
    const auto rail_header = read_as<RailHeader>(bytes.data);
    const std::size_t size = sizeof(RailHeader) + rail_header.contents_size();
    if (rail_header.job_key == board().key() && rail_header.sender >= 0 &&
        rail_header.sender < board().ranks() && rail_header.kind <= RailHeader::Kind::own &&
        size <= largest_frame() && size >= bytes.size) {
      return rail_header;
    }
  }
  count_refusal();
  return std::nullopt;
}

void NetworkRail::hand_over(const RailHeader& rail_header, const std::byte* contents,
                            core::RailListener& listener, std::uint32_t marked_bytes) {
  if (rail_header.kind == RailHeader::Kind::own)
    return on_own_message(rail_header.sender, {contents, rail_header.header_size});
  Peer& peer = peers_[rail_header.sender];
  const bool is_current = rail_header.epoch == peer.epoch;
  if (rail_header.spends_credit() && !is_current) return;
  const core::Inbound frame{rail_header.sender,
                            {contents, rail_header.header_size},
                            {rail_header.stores_payload != 0 ? contents + rail_header.header_size : nullptr,
                             rail_header.payload_size},
                            false,
                            marked_bytes};
  // On a lossy rail nothing may wait for an earlier frame, which might never come.
  if (route_.is_lossy || !is_current || rail_header.kind == RailHeader::Kind::ack)
    return listener.on_frame(frame);
  rail_header.spends_credit() ? peer.arrivals.on_data(rail_header, frame, route_.lanes > 0, listener)
                              : peer.arrivals.on_probe(rail_header, frame, listener);
}

std::optional<Rank> NetworkRail::assemble(std::vector<std::byte>& earlier, Bytes piece,
                                          core::RailListener& listener) {
  const bool is_first = earlier.empty();
  if (!is_first) append(earlier, piece);
  const Bytes so_far = is_first ? piece : Bytes{earlier.data(), earlier.size()};

  const auto rail_header = admit(so_far);
  if (rail_header && so_far.size < sizeof(RailHeader) + rail_header->contents_size()) {
    if (is_first) append(earlier, piece);
    return rail_header->sender;
  }
  if (rail_header) hand_over(*rail_header, so_far.data + sizeof(RailHeader), listener);
  earlier.clear();
  return rail_header ? std::optional(rail_header->sender) : std::nullopt;
}

} // namespace twinrail::backends
