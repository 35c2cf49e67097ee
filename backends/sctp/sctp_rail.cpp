#include "backends/sctp/sctp_rail.hpp"

#include <set>

namespace twinrail::backends::sctp {
namespace {

using core::Bytes;
using core::Posted;
using core::Rank;

constexpr core::Lane control_stream = 0;
// Streams take turns by message, so this is how long one can keep another waiting. A default frame fits.
constexpr std::size_t longest_turn = 68 * 1024;

// Ack frames share the socket's receive queue with data, so a poll must empty it. The windows bound the
// queue, so this limit matters only for a flood from outside the job.
constexpr int reads_per_poll = 4096;

std::vector<Device> choose_devices(const RailConfig& config) {
  const std::vector<Device> all = Socket::list_devices();
  std::vector<Device> chosen;
  chosen.reserve(config.devices.size());
  for (const DeviceWish& wish : config.devices)
    chosen.push_back(all[choose_device(all, wish, config.default_device)]);
  return chosen;
}

} // namespace

SctpRail::SctpRail(const JobBoard& board, const RailConfig& config)
    : NetworkRail(board, config, {.lanes = config.settings.sctp.streams}), devices_(choose_devices(config)),
      socket_(devices_, config.settings.sctp),
      window_size_(Window::share(socket_.buffer_size(), board.ranks() - 1)) {
  if (window_size_ < Window::least_size) {
    window_size_ = Window::least_size;
    devices_.front().problem = "SCTP's socket buffers are too small for so many ranks, and overflow if all "
                               "send to one; raise net.core.rmem_max and wmem_max, and sctp.socket_buffer";
  }
  std::vector<std::byte> address;
  append(address, bytes_of(window_size_));
  append(address, socket_.addresses());
  publish({address.data(), address.size()});
}

Window SctpRail::new_window(Rank peer) const {
  return {read_as<std::uint32_t>(address_of(peer).data), window_size_};
}

SctpRail::Peer* SctpRail::associate(Rank rank) {
  if (const auto known = peers_.find(rank); known != peers_.end()) return &known->second;
  const Bytes address = address_of(rank);
  const Association association =
      is_reported_dead(rank)
          ? 0
          : socket_.associate(address.slice(sizeof(window_size_), address.size - sizeof(window_size_)));
  if (association == 0) return nullptr;
  peer_of_[association] = rank;
  return &(peers_[rank] = {association, new_window(rank)});
}

// Sending

SctpRail::SendQueue* SctpRail::find_queue(Rank peer, core::Lane stream) {
  const auto found = std::find_if(queues_.begin(), queues_.end(), [&](const SendQueue& queue) {
    return queue.peer == peer && queue.stream == stream;
  });
  return found != queues_.end() ? &*found : nullptr;
}

std::size_t SctpRail::largest_message(const Peer& peer) const {
  return std::min<std::size_t>({longest_turn, peer.window.largest_message(), window_size_});
}

/// Control is left out of the window, since it must never wait for data to be read.
Posted SctpRail::send_message(Peer& peer, core::Lane stream, std::span<const Bytes> parts) const {
  if (stream == control_stream) return socket_.send(peer.association, stream, parts);
  if (!peer.window.has_room(size_of(parts))) return Posted::full;
  const Posted posted = socket_.send(peer.association, stream, parts);
  if (posted == Posted::done) peer.window.on_sent(size_of(parts));
  return posted;
}

Posted SctpRail::post_control(RailHeader::Kind kind, const core::Outbound& frame) {
  const Rank peer = frame.peer;
  if (is_reported_dead(peer)) return Posted::failed;
  // Credits bound the backlog of other frames. An ack frame is not queued, because the core will send a newer
  // one when there is room.
  if (find_queue(peer, control_stream) != nullptr) return turn_away(peer);
  return post(kind, frame);
}

Posted SctpRail::post(RailHeader::Kind kind, const core::Outbound& frame) {
  Peer* peer = associate(frame.peer);
  if (peer == nullptr) return Posted::failed;
  const RailHeader rail_header = label_for(kind, frame);
  const Bytes payload = stored(frame.payload);
  SendQueue* queue = find_queue(frame.peer, frame.lane);

  const bool has_turn = frame.lane == control_stream
                            ? queue == nullptr
                            : std::ranges::count(queues_, frame.peer, &SendQueue::peer) == 0;
  if (has_turn && sizeof(rail_header) + rail_header.contents_size() <= largest_message(*peer)) {
    const Posted posted =
        send_message(*peer, frame.lane, std::array{bytes_of(rail_header), frame.header, payload});
    if (posted != Posted::full) return posted;
  }

  if (queue == nullptr) {
    queue = &*queues_.insert(frame.lane == control_stream ? queues_.begin() : queues_.end(),
                             {frame.peer, frame.lane});
  }
  Waiting& waiting = queue->frames.emplace_back(Waiting{.borrowed = payload});
  append(waiting.own, bytes_of(rail_header));
  append(waiting.own, frame.header);
  if (payload.size == 0) return Posted::done;
  waiting.id = frame.id;
  return Posted::started;
}

/// Each queue in turn sends one message and goes to the back, except that control stays in front.
void SctpRail::serve_queues(core::RailListener& listener) {
  std::set<Rank> blocked;
  for (auto queue = queues_.begin(); queue != queues_.end();) {
    if (blocked.contains(queue->peer) || send_piece(*queue, listener) != Posted::done) {
      // If the association has failed, a notification says so.
      blocked.insert(queue++->peer);
    } else if (queue->frames.empty()) {
      if (queue->stream == control_stream) report_room(queue->peer);
      queue = queues_.erase(queue);
    } else if (queue->stream != control_stream && std::next(queue) != queues_.end()) {
      queues_.splice(queues_.end(), queues_, queue++);
    }
  }
}

Posted SctpRail::send_piece(SendQueue& queue, core::RailListener& listener) {
  Peer& peer = peers_.at(queue.peer);
  Waiting& frame = queue.frames.front();
  const std::size_t size = frame.own.size() + frame.borrowed.size;
  const std::size_t end = std::min(size, frame.sent + largest_message(peer));
  const Posted posted =
      send_message(peer, queue.stream,
                   std::array{overlap({frame.own.data(), frame.own.size()}, 0, frame.sent, end),
                              overlap(frame.borrowed, frame.own.size(), frame.sent, end)});
  if (posted != Posted::done) return posted;
  note_activity();
  frame.sent = end;
  if (end < size) return posted;
  const auto id = frame.id;
  queue.frames.pop_front();
  if (id) listener.on_sent(queue.peer, *id);
  return posted;
}

// Receiving

void SctpRail::poll_network(core::RailListener& listener) {
  for (int count = 0; count < reads_per_poll; ++count) {
    const auto event = socket_.receive();
    if (!event) break;
    if (const auto* data = std::get_if<Socket::Data>(&*event)) on_data(*data, listener);
    if (const auto* lost = std::get_if<Socket::Lost>(&*event)) on_lost(*lost);
    if (std::holds_alternative<Socket::Established>(*event)) count_connection();
  }
  // The windows are opened only after the queue is empty. Otherwise senders would refill it as fast as it is
  // read.
  for (const auto& [peer, total] : std::exchange(totals_to_tell_, {}))
    post(RailHeader::Kind::own, {peer, bytes_of(total)});
  if (!queues_.empty()) serve_queues(listener);
}

void SctpRail::on_data(const Socket::Data& data, core::RailListener& listener) {
  const auto sender = assemble(partial_frames_[{data.association, data.stream}], data.bytes, listener);
  if (!sender) return socket_.abort(data.association);
  if (peer_of_.emplace(data.association, *sender).second)
    peers_[*sender] = {data.association, new_window(*sender)};
  const auto peer = peers_.find(*sender);
  if (data.stream == control_stream || peer == peers_.end()) return;
  if (const auto total = peer->second.window.on_read(data.bytes.size, data.ends_message))
    totals_to_tell_[*sender] = *total;
}

void SctpRail::on_own_message(Rank sender, Bytes message) {
  if (const auto peer = peers_.find(sender); peer != peers_.end())
    peer->second.window.on_peer_has_read(read_as<core::Sequence>(message.data));
}

Rest SctpRail::prepare_to_rest(std::vector<pollfd>& wake_on) {
  wake_on.push_back({socket_.descriptor(), POLLIN, 0});
  // On a one-to-many socket, POLLOUT says nothing of any one association.
  return queues_.empty() ? Rest::sleep : Rest::doze;
}

// Failure

void SctpRail::on_lost(const Socket::Lost& lost) {
  partial_frames_.erase(partial_frames_.lower_bound({lost.association, 0}),
                        partial_frames_.upper_bound({lost.association, UINT16_MAX}));
  const auto known = peer_of_.find(lost.association);
  if (known == peer_of_.end()) return;
  const Rank peer = known->second;
  // Whatever is left of it is ended, so that both ends start the next one from nothing.
  peer_of_.erase(known);
  socket_.abort(lost.association);
  peers_.erase(peer);
  totals_to_tell_.erase(peer);
  queues_.remove_if([&](const SendQueue& queue) { return queue.peer == peer; });
  report_failure(peer);
  report_room(peer);
}

/// The association stays. Control goes on, and so does a frame that is partly sent, to keep its stream in
/// step.
void SctpRail::restart(Rank peer) {
  for (SendQueue& queue : queues_) {
    if (queue.peer != peer) continue;
    if (queue.stream != control_stream) queue.frames.resize(queue.frames.front().sent > 0 ? 1 : 0);
    for (Waiting& frame : queue.frames) {
      append(frame.own, std::exchange(frame.borrowed, {}));
      frame.id.reset();
    }
  }
  queues_.remove_if([](const SendQueue& queue) { return queue.frames.empty(); });
}

} // namespace twinrail::backends::sctp
