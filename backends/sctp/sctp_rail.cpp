#include "backends/sctp/sctp_rail.hpp"

#include <set>

namespace twinrail::backends::sctp {
namespace {

using core::Bytes;
using core::Posted;
using core::Rank;

constexpr core::Lane control_stream = 0;

// Bounds one poll, so that a fast sender cannot keep this rank from answering it.
constexpr int reads_per_poll = 32;

std::vector<Device> choose_devices(const RailConfig& config) {
  const std::vector<Device> all = Socket::list_devices();
  std::vector<Device> chosen;
  chosen.reserve(config.devices.size());
  for (const DeviceWish& wish : config.devices)
    chosen.push_back(all[choose_device(all, wish, config.default_device)]);
  return chosen;
}

void append(std::vector<std::byte>& to, Bytes bytes) {
  to.insert(to.end(), bytes.data, bytes.data + bytes.size);
}

} // namespace

SctpRail::SctpRail(const JobBoard& board, const RailConfig& config)
    : NetworkRail(board, config, {.lanes = config.settings.sctp.streams}), devices_(choose_devices(config)),
      socket_(devices_, config.settings.sctp) {
  publish(socket_.addresses());
}

Association SctpRail::association_with(Rank peer) {
  Association& association = association_of_[peer];
  if (association == 0 && !is_reported_dead(peer)) {
    association = socket_.associate(address_of(peer));
    if (association != 0) peer_of_[association] = peer;
  }
  return association;
}

// Sending

SctpRail::SendQueue* SctpRail::find_queue(Rank peer, core::Lane stream) {
  const auto found = std::find_if(queues_.begin(), queues_.end(), [&](const SendQueue& queue) {
    return queue.peer == peer && queue.stream == stream;
  });
  return found != queues_.end() ? &*found : nullptr;
}

Posted SctpRail::try_report(Rank peer, Bytes header) {
  if (is_reported_dead(peer)) return Posted::failed;
  // Credits bound the other frames. A report that has to wait is better written afresh.
  if (find_queue(peer, control_stream) != nullptr) return turn_away(peer);
  return post(Label::Kind::report, {peer, header});
}

Posted SctpRail::post(Label::Kind kind, const core::Outbound& frame) {
  const Association association = association_with(frame.peer);
  if (association == 0) return Posted::failed;
  const Label label = label_for(kind, frame);
  const Bytes payload = stored(frame.payload);
  SendQueue* queue = find_queue(frame.peer, frame.lane);

  const bool has_turn = frame.lane == control_stream ? queue == nullptr : queues_.empty();
  if (has_turn && sizeof(label) + label.contents_size() <= socket_.largest_message()) {
    const Posted posted =
        socket_.send(association, frame.lane, std::array{bytes_of(label), frame.header, payload});
    if (posted != Posted::full) return posted;
  }

  if (queue == nullptr) {
    queue = &*queues_.insert(frame.lane == control_stream ? queues_.begin() : queues_.end(),
                             {frame.peer, frame.lane});
  }
  Waiting& waiting = queue->frames.emplace_back(Waiting{.borrowed = payload});
  append(waiting.own, bytes_of(label));
  append(waiting.own, frame.header);
  if (payload.size == 0) return Posted::done;
  waiting.token = frame.token;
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
  Waiting& frame = queue.frames.front();
  const std::size_t size = frame.own.size() + frame.borrowed.size;
  const std::size_t end = std::min(size, frame.sent + socket_.largest_message());
  const auto overlap = [&](Bytes part, std::size_t offset) {
    const auto within = [&](std::size_t at) {
      return std::clamp<std::size_t>(at, offset, offset + part.size) - offset;
    };
    return part.slice(within(frame.sent), within(end) - within(frame.sent));
  };
  const Posted posted = socket_.send(association_of_[queue.peer], queue.stream,
                                     std::array{overlap({frame.own.data(), frame.own.size()}, 0),
                                                overlap(frame.borrowed, frame.own.size())});
  if (posted != Posted::done) return posted;
  note_activity();
  frame.sent = end;
  if (end < size) return posted;
  const auto token = frame.token;
  queue.frames.pop_front();
  if (token) listener.on_sent(queue.peer, *token);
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
  if (!queues_.empty()) serve_queues(listener);
}

void SctpRail::on_data(const Socket::Data& data, core::RailListener& listener) {
  const auto sender = assemble(partial_frames_[{data.association, data.stream}], data.bytes, listener);
  if (!sender) {
    socket_.abort(data.association);
  } else if (peer_of_.emplace(data.association, *sender).second) {
    association_of_[*sender] = data.association;
  }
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
  if (!lost.lives_on) {
    peer_of_.erase(known);
    if (association_of_[peer] == lost.association) association_of_.erase(peer);
  }
  queues_.remove_if([&](const SendQueue& queue) { return queue.peer == peer; });
  report_failure(peer);
  report_room(peer);
}

/// The association stays. A frame that is partly sent is finished from a copy, to keep its stream in step.
void SctpRail::restart(Rank peer) {
  for (SendQueue& queue : queues_) {
    if (queue.peer != peer) continue;
    queue.frames.resize(queue.frames.front().sent > 0 ? 1 : 0);
    for (Waiting& frame : queue.frames) {
      append(frame.own, std::exchange(frame.borrowed, {}));
      frame.token.reset();
    }
  }
  queues_.remove_if([](const SendQueue& queue) { return queue.frames.empty(); });
  report_room(peer);
}

} // namespace twinrail::backends::sctp
