#include "studies/exhaustive/stepped_rail.hpp"

#include "core/wire.hpp"

namespace twinrail::studies::exhaustive {

using core::Bytes;
using core::Posted;
using core::Rank;
using Way = Packet::Way;

bool reorders(const scenarios::RailSpec& rail) {
  return rail.link_model == models::LinkModel::queue &&
         (rail.routes_each_packet() || rail.on_full == models::OnFull::trim);
}

SteppedRail::SteppedRail(const scenarios::Scenario& scenario, Rank rank, core::RailIndex index,
                         std::vector<Packet>& sent)
    : scenario_(scenario), spec_(scenario.rails[index]), rank_(rank), index_(index), sent_(sent) {}

std::optional<core::Route> SteppedRail::connect(Rank peer) {
  const std::vector<std::uint32_t> nodes = scenario_.node_of_each_rank();
  if (spec_.is_within_node() &&
      nodes[static_cast<std::size_t>(peer)] != nodes[static_cast<std::size_t>(rank_)])
    return std::nullopt;
  const bool is_lossy = !spec_.is_within_node() && (spec_.can_lose() || spec_.datagram_header);
  const bool has_packets = !spec_.is_within_node() && spec_.link_model == models::LinkModel::queue;
  return core::Route{.latency = spec_.latency,
                     .bandwidth = spec_.bandwidth,
                     .can_put = spec_.can_put,
                     .can_get = spec_.can_get && !is_lossy,
                     .lanes = spec_.lanes,
                     .is_lossy = is_lossy,
                     .prefers_single_packets = is_lossy && spec_.datagram_header,
                     .packet_size = is_lossy || has_packets ? spec_.frame_bytes_in_packet() : 0,
                     .reorders = reorders(spec_),
                     .sends_inline = spec_.inline_size >= spec_.protocol.eager_limit};
}

// Sending

Packet SteppedRail::packet_to(Rank peer, Way way, Bytes header) {
  Packet packet{
      .from = rank_, .to = peer, .rail = index_, .way = way, .header = std::string(text_in(header))};
  // Ack frames pass in any epoch.
  if (header.size == 0 || core::prefix_of(header).type != core::FrameType::ack)
    packet.epoch = connections_[peer].epoch;
  if (header.size > 0) hide_address(packet.header);
  return packet;
}

/// Replaces an address with an offset into the exposed memory, which always starts with its buffer.
void SteppedRail::hide_address(std::string& header) const {
  const Bytes bytes = core::bytes_in(header);
  const core::Frame frame{core::prefix_of(bytes), core::body_of(bytes)};
  const auto place = core::address_offset(frame.prefix.type, frame.body_bytes.size);
  if (!place) return;
  const bool is_sealed = core::header_checksum_holds(bytes);
  const std::uint64_t offset =
      frame.prefix.type == core::FrameType::fragment ? frame.body<core::FragmentBody>().offset : 0;
  std::memcpy(&header[sizeof(core::Prefix) + *place], &offset, sizeof(offset));
  const std::uint32_t sum = core::checksum(bytes.slice(sizeof(sum), bytes.size - sizeof(sum)));
  if (is_sealed) std::memcpy(header.data(), &sum, sizeof(sum));
}

void SteppedRail::emit(Packet packet, Bytes payload) {
  packet.size = payload.size;
  if (payload.data != nullptr && payload.size > 0)
    packet.payload = std::make_shared<std::string>(text_in(payload));
  sent_.push_back(std::move(packet));
}

/// Only a rail with a `send_queue` borrows, since each frame that waits there multiplies the states.
Posted SteppedRail::post(Packet packet, const core::Outbound& frame) {
  packet.lane = frame.lane;
  Connection& connection = connections_[frame.peer];
  const bool is_inline = frame.payload.size <= spec_.inline_size;
  if (!spec_.send_queue || (is_inline && connection.queue.empty())) {
    emit(std::move(packet), frame.payload);
    return Posted::done;
  }
  // An inline frame cannot be borrowed, and so cannot wait.
  if (is_inline || connection.queue.size() >= *spec_.send_queue) {
    connection.owes_room = true;
    return Posted::full;
  }
  connection.queue.push_back({std::move(packet), frame.payload, frame.id});
  return Posted::started;
}

Posted SteppedRail::try_send(const core::Outbound& frame) {
  return post(packet_to(frame.peer, Way::queue, frame.header), frame);
}

Posted SteppedRail::try_write(const core::Outbound& frame, core::Key /*ring*/, std::uint32_t slot) {
  if (slot >= spec_.protocol.ring_slots) misuse_ = "wrote past the end of a ring";
  Packet packet = packet_to(frame.peer, Way::ring, frame.header);
  packet.slot = slot;
  return post(std::move(packet), frame);
}

Posted SteppedRail::try_put(const core::Outbound& frame, core::RemoteAddress to) {
  if (spec_.refuses_single_copy) return Posted::refused;
  Packet packet = packet_to(frame.peer, Way::queue, frame.header);
  packet.key = to.key;
  packet.offset = to.address;
  return post(std::move(packet), frame);
}

Posted SteppedRail::try_get(Rank peer, core::RemoteAddress from, core::MutableBytes to, core::TransferId id) {
  if (spec_.refuses_single_copy) return Posted::refused;
  connections_[peer].gets[id] = to;
  Packet request = packet_to(peer, Way::get_request);
  request.key = from.key;
  request.offset = from.address;
  request.id = id;
  emit(std::move(request), {nullptr, to.size});
  return Posted::started;
}

Posted SteppedRail::try_ack(Rank peer, Bytes header) {
  emit(packet_to(peer, Way::control, header), {});
  return Posted::done;
}

Posted SteppedRail::try_probe(Rank peer, Bytes header) {
  Packet probe = packet_to(peer, Way::probe, header);
  std::deque<Queued>& queue = connections_[peer].queue;
  queue.empty() ? emit(std::move(probe), {}) : queue.push_back({std::move(probe)});
  return Posted::done;
}

core::Key SteppedRail::expose(Rank /*peer*/, Bytes range, core::Access /*access*/) {
  exposed_[++last_key_] = range;
  return last_key_;
}

void SteppedRail::reopen(Rank peer, core::Epoch epoch) { connections_[peer] = {epoch}; }

// Receiving

bool SteppedRail::take(const Input& input) {
  if (const Packet* packet = input.packet) {
    const bool is_ack =
        packet->is_frame() && core::prefix_of(packet->header_bytes()).type == core::FrameType::ack;
    if (!is_ack && packet->epoch != connections_[packet->from].epoch) return false;
    if (packet->way == Way::get_request) {
      serve_get(*packet);
      return false;
    }
  }
  news_ = input;
  return true;
}

/// A reply without a key says that the memory is no longer exposed.
void SteppedRail::serve_get(const Packet& request) {
  Packet reply = packet_to(request.from, Way::get_reply);
  reply.id = request.id;
  const auto range = exposed_.find(request.key);
  const bool is_exposed = range != exposed_.end() && request.offset + request.size <= range->second.size;
  reply.key = is_exposed ? request.key : 0;
  emit(std::move(reply), is_exposed ? range->second.slice(request.offset, request.size) : Bytes());
}

void SteppedRail::poll(core::RailListener& listener) {
  const std::optional<Input> news = std::exchange(news_, std::nullopt);
  if (!news) return;
  if (news->kind == Input::Kind::rail_error) return listener.on_failure(news->peer);
  if (news->kind == Input::Kind::sent) return send_oldest(news->peer, listener);
  news->packet->is_frame() ? hand_over(*news, listener) : end_get(*news->packet, listener);
}

void SteppedRail::send_oldest(Rank peer, core::RailListener& listener) {
  Connection& connection = connections_[peer];
  const core::TransferId id = connection.queue.front().id;
  // The probes behind it go with it.
  do {
    emit(std::move(connection.queue.front().packet), connection.queue.front().borrowed);
    connection.queue.pop_front();
  } while (!connection.queue.empty() && connection.queue.front().packet.way == Way::probe);
  listener.on_sent(peer, id);
  if (std::exchange(connection.owes_room, false)) listener.on_room(peer);
}

void SteppedRail::end_get(const Packet& reply, core::RailListener& listener) {
  const auto get = connections_[reply.from].gets.extract(reply.id);
  if (get.empty()) return;
  if (reply.key == 0) return listener.on_failure(reply.from);
  core::copy_bytes(reply.payload_bytes(), get.mapped().data);
  listener.on_got(reply.from, reply.id);
}

void SteppedRail::hand_over(const Input& input, core::RailListener& listener) {
  const Packet& packet = *input.packet;
  if (input.kind == Input::Kind::discard) {
    const core::Prefix prefix = core::prefix_of(packet.header_bytes());
    return listener.on_discarded({packet.from, prefix.epoch, prefix.path(), prefix.position,
                                  static_cast<std::uint32_t>(packet.header.size() + packet.size)});
  }
  std::string header = packet.header;
  std::string payload = packet.payload ? *packet.payload : "";
  const bool is_damaged = input.kind == Input::Kind::corrupt_data;
  if (is_damaged && !payload.empty()) payload.back() ^= 1;
  if (input.kind == Input::Kind::corrupt_header) header[offsetof(core::Prefix, next_expected)] ^= 1;

  Bytes bytes = packet.payload ? core::bytes_in(payload) : packet.payload_bytes();
  if (packet.is_put()) {
    const auto range = exposed_.find(packet.key);
    if (range != exposed_.end() && packet.offset + packet.size <= range->second.size)
      core::copy_bytes(bytes, const_cast<std::byte*>(range->second.slice(packet.offset, packet.size).data));
    bytes = {};
  }
  listener.on_frame({packet.from, core::bytes_in(header), bytes, is_damaged && !packet.payload});
}

// State

std::vector<Rank> SteppedRail::backlogged() const {
  std::vector<Rank> peers;
  for (const auto& [peer, connection] : connections_) {
    if (!connection.queue.empty()) peers.push_back(peer);
  }
  return peers;
}

void SteppedRail::add_to(core::Fingerprint& fingerprint) const {
  fingerprint.add(last_key_, exposed_.size());
  for (const auto& [key, range] : exposed_) fingerprint.add(key, range.size);
  for (const auto& [peer, connection] : connections_) {
    fingerprint.add(peer, connection.epoch, connection.owes_room, connection.gets.size());
    for (const auto& get : connection.gets) fingerprint.add(get.first);
    for (const Queued& queued : connection.queue) fingerprint.add(queued.packet, queued.borrowed);
  }
}

} // namespace twinrail::studies::exhaustive
