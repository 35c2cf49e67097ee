#include "models/rail/sim_rail.hpp"

#include <fmt/core.h>

#include "core/wire.hpp"

namespace twinrail::models {

using core::Bytes;
using core::Posted;
using core::Rank;
using Kind = SimFrame::Kind;

SimRail::SimRail(SimFabric& fabric, Rank rank, SimHost& host) : fabric_(fabric), rank_(rank), host_(host) {
  fabric.rails.resize(fabric.node_of_rank.size());
  fabric.rails[static_cast<std::size_t>(rank)] = this;
}

Vertex SimRail::adapter() const {
  const std::uint32_t nics = fabric_.model.nics;
  return fabric_.routes->adapter_of(
      node(), nics > 1 ? fabric_.position_in_node[static_cast<std::size_t>(rank_)] % nics : 0);
}

SimConnection& SimRail::connection_to(Rank peer) {
  auto& connection = connections_[static_cast<std::uint64_t>(peer)];
  if (!connection) connection = open_connection(peer);
  return *connection;
}

std::unique_ptr<SimConnection> SimRail::open_connection(Rank peer) {
  return std::make_unique<SimConnection>(fabric_, *this, rail_of(peer));
}

std::optional<core::Route> SimRail::connect(Rank peer) {
  const RailModel& model = fabric_.model;
  SimRail& other = rail_of(peer);
  if (std::holds_alternative<WithinNode>(model.topology) && other.node() != node()) return std::nullopt;
  if (other.dead_) other.report_death_to(*this);
  const SimConnection& connection = connection_to(peer);
  const NetworkPath& path = connection.path();
  // A peer may work through all its buffers before it answers.
  const Time per_frame = fabric_.has_host_costs || model.ring_poll ? processor_.longest_frame() : Time();
  return core::Route{
      .latency = path.latency,
      .bandwidth = path.bandwidth,
      .jitter = core::from_seconds(core::to_seconds(per_frame) * fabric_.needs.receive_buffers),
      .can_put = model.can_put,
      .can_get = model.can_get && !connection.is_lossy(),
      .lanes = model.lanes,
      .is_lossy = connection.is_lossy(),
      .prefers_single_packets = connection.is_lossy() && model.datagram_header,
      .packet_size = connection.is_lossy() || connection.has_packets() ? model.frame_bytes_in_packet() : 0,
      .reorders = connection.reorders(),
      .sends_inline = model.inline_size >= fabric_.needs.slot_payload};
}

// Sending

bool SimRail::turns_away(SimConnection& connection) const {
  const bool is_full =
      (fabric_.model.connect_time && connection.is_being_made()) ||
      connection.backlog() + connection.open_gets >= fabric_.model.send_queue.value_or(UINT32_MAX);
  connection.owes_room = connection.owes_room || is_full;
  return is_full;
}

void SimRail::report_room(SimConnection& connection) {
  connection.owes_room = false;
  if (dead_) return;
  news_.push_back(fabric_.new_frame({.kind = Kind::room, .connection = &connection}));
  host_.wake();
}

Posted SimRail::post(const core::Outbound& frame, SimFrame::State state) {
  SimConnection& connection = connection_to(frame.peer);
  if (turns_away(connection)) return Posted::full;
  const bool is_ring = state.path == core::Path::ring;
  if (++connection.occupied[is_ring ? 1 : 0] >
      (is_ring ? fabric_.needs.ring_slots : fabric_.needs.receive_buffers)) {
    note_overrun(frame.peer, is_ring ? "wrote to a ring slot that was still in use"
                                     : "sent without a free receive buffer");
  }
  if (state.kind == Kind::frame &&
      frame.payload.size > (is_ring ? fabric_.needs.slot_payload : fabric_.needs.buffer_payload)) {
    note_overrun(frame.peer, "sent a frame larger than its buffer");
  }
  state.epoch = connection.epoch;
  state.id = frame.id;
  state.lane = frame.lane;
  state.is_borrowed = !(frame.payload.size <= fabric_.model.inline_size);
  state.payload = frame.payload;
  state.departs_at = processor_.send({state.kind, frame.payload.size, state.path}, frame.header);
  SimFrame& sim_frame = fabric_.new_frame(state);
  sim_frame.header.assign(frame.header);
  if (!state.is_borrowed) sim_frame.state.payload = sim_frame.copy.assign(frame.payload);
  connection.enqueue(sim_frame);
  return state.is_borrowed ? Posted::started : Posted::done;
}

void SimRail::note_overrun(Rank peer, std::string_view what) {
  if (fabric_.overrun.empty()) fabric_.overrun = fmt::format("rank {} {} at rank {}", rank_, what, peer);
}

Posted SimRail::try_send(const core::Outbound& frame) { return post(frame, {.kind = Kind::frame}); }

Posted SimRail::try_write(const core::Outbound& frame, core::Key /*ring*/, std::uint32_t slot) {
  const Posted posted = post(frame, {.kind = Kind::frame, .path = core::Path::ring});
  if (posted == Posted::full) return posted;
  std::uint32_t& expected = connection_to(frame.peer).next_slot;
  if (slot != expected) note_overrun(frame.peer, "wrote to a ring slot out of turn");
  if (++expected == fabric_.needs.ring_slots) expected = 0;
  return posted;
}

Posted SimRail::try_put(const core::Outbound& frame, core::RemoteAddress to) {
  return fabric_.model.refuses_single_copy ? Posted::refused : post(frame, {.kind = Kind::put, .remote = to});
}

Posted SimRail::try_get(Rank peer, core::RemoteAddress from, core::MutableBytes to, core::TransferId id) {
  SimConnection& connection = connection_to(peer);
  if (fabric_.model.refuses_single_copy) return Posted::refused;
  if (turns_away(connection)) return Posted::full;
  if (to.size <= fabric_.model.inline_size && rail_of(peer).node() == node())
    return get_at_once(peer, from, to);
  ++connection.open_gets;
  SimFrame& request = fabric_.new_frame({.kind = Kind::get_request,
                                         .epoch = connection.epoch,
                                         .id = id,
                                         .departs_at = processor_.send({Kind::get_request, to.size}),
                                         .payload = {nullptr, to.size},
                                         .remote = from,
                                         .get_into = to.data});
  request.header.assign({});
  connection.send_apart(request);
  return Posted::started;
}

void SimRail::repeat_get(SimFrame& request) {
  SimFrame::State& state = request.state;
  if (dead_ || state.epoch != state.connection->epoch) return fabric_.release(request);
  state.kind = Kind::get_request;
  state.departs_at = fabric_.events.now();
  state.connection->send_apart(request);
}

/// Only within a node can a get be done at once. The caller's processor then waits for the bytes.
Posted SimRail::get_at_once(Rank peer, core::RemoteAddress from, core::MutableBytes to) {
  const auto source = rail_of(peer).find_exposed(from, to.size);
  if (!source || rail_of(peer).dead_) return Posted::failed;
  const NetworkPath& path = connection_to(peer).path();
  const Time asked_at = processor_.send({Kind::get_request, to.size});
  const Time copied_at = rail_of(peer).reserve_copy_to(*this, core::transfer_time(to.size, path.bandwidth));
  host_.clock = std::max(asked_at, copied_at) + 2 * path.latency;
  processor_.checksum(to.size);
  copy_bytes(as_const(*source), to.data);
  return Posted::done;
}

Posted SimRail::post_header(Kind kind, Rank peer, Bytes header) {
  SimConnection& connection = connection_to(peer);
  if (connection.has_failed) return Posted::failed;
  SimFrame& sim_frame = fabric_.new_frame({.kind = kind, .departs_at = processor_.send({kind})});
  sim_frame.header.assign(header);
  // A probe waits in the queues behind the data, and may be dropped like it.
  const bool goes_as_data = kind == Kind::probe && (connection.is_lossy() || connection.has_packets());
  goes_as_data ? connection.enqueue(sim_frame) : connection.send_apart(sim_frame);
  return Posted::done;
}

Time SimRail::reserve_copy_to(SimRail& receiver, Time duration) {
  return std::max(reserve(copies_out_end_, duration), receiver.reserve(receiver.copies_in_end_, duration));
}

Time SimRail::reserve(Time& free_at, Time duration) const {
  const Time start = std::max(std::min(free_at, core::never / 2), fabric_.events.now());
  return free_at = start + (slow_copies_ ? slow_copies_->stretch(start, duration) : duration);
}

void SimRail::slow_copies(Time until, double factor) {
  if (!slow_copies_) slow_copies_ = std::make_unique<SlowSpells>();
  slow_copies_->add(fabric_.events.now(), until, factor);
}

bool SimRail::on_transmitted(SimFrame& sim_frame) {
  SimFrame::State& state = sim_frame.state;
  if (state.kind == Kind::get_reply) {
    const auto source = find_exposed(state.remote, state.payload.size);
    if (source) state.payload = sim_frame.copy.assign(as_const(*source));
    return source.has_value();
  }
  if (!state.is_borrowed) return true;
  state.payload = sim_frame.copy.assign(state.payload);
  news_.push_back(fabric_.new_frame(
      {.kind = Kind::sent, .epoch = state.epoch, .id = state.id, .connection = state.connection}));
  host_.wake();
  return true;
}

// Receiving

void SimRail::on_arrival(SimFrame& sim_frame) {
  SimConnection* back = dead_ ? nullptr : &sim_frame.state.connection->back();
  if (back == nullptr || (!sim_frame.ignores_epochs() && sim_frame.state.epoch != back->epoch)) {
    fabric_.release(sim_frame);
  } else if (sim_frame.state.kind == Kind::get_request) {
    serve_get(sim_frame, *back);
  } else {
    land(sim_frame);
    has_arrivals_ = true;
    news_.push_back(sim_frame);
    host_.wake();
  }
}

/// The adapter does it, with no turn of this rank's. During an outage the peer's adapter keeps asking.
void SimRail::serve_get(SimFrame& request, SimConnection& back) {
  const Time now = fabric_.events.now();
  if (const Time usable_at = host_.outage_ends(fabric_.index); usable_at > now)
    return usable_at == core::never ? fabric_.release(request)
                                    : fabric_.events.schedule<&SimFrame::reach_rank>(usable_at, request);
  processor_.serve_get(request.load());
  request.state.kind = Kind::get_reply;
  request.state.delivery.reset();
  back.enqueue(request);
}

void SimRail::land(const SimFrame& sim_frame) {
  const SimFrame::State& state = sim_frame.state;
  if (state.kind == Kind::get_reply) copy_bytes(state.payload, state.get_into);
  if (state.kind != Kind::put || sim_frame.is_trimmed()) return;
  if (const auto target = find_exposed(state.remote, state.payload.size))
    copy_bytes(state.payload, target->data);
}

void SimRail::poll(core::RailListener& listener) {
  if (rings_ > 0 && std::exchange(has_arrivals_, false)) processor_.poll_rings(rings_);
  while (SimFrame* sim_frame = news_.pop_front()) {
    hand_over(*sim_frame, listener);
    fabric_.release(*sim_frame);
  }
}

void SimRail::hand_over(const SimFrame& sim_frame, core::RailListener& listener) {
  const SimFrame::State& state = sim_frame.state;
  SimConnection& connection = *state.connection;
  if (state.kind == Kind::sent) {
    if (state.epoch == connection.epoch) listener.on_sent(connection.to().rank_, state.id);
    return;
  }
  if (state.kind == Kind::room) return listener.on_room(connection.to().rank_);
  const Rank peer = connection.from().rank_;
  SimConnection& back = connection.back();
  if (state.kind == Kind::death) {
    back.has_failed = true;
    return listener.on_peer_gone(peer);
  }
  if (!sim_frame.ignores_epochs() && state.epoch != back.epoch) return;
  if (state.delivery && (sim_frame.holds_credit() || sim_frame.is_get()))
    host_.on_held_up(fabric_.index, peer, *state.delivery);
  if (state.kind == Kind::get_reply) {
    --back.open_gets;
    processor_.checksum(state.payload.size);
    if (back.owes_room) report_room(back);
    return listener.on_got(peer, state.id);
  }

  hand_over_frame(sim_frame, listener);
  if (sim_frame.holds_credit() && state.epoch == connection.epoch)
    --connection.occupied[static_cast<std::size_t>(state.path)];
}

void SimRail::hand_over_frame(const SimFrame& sim_frame, core::RailListener& listener) {
  const SimFrame::State& state = sim_frame.state;
  const Rank peer = state.connection->from().rank_;
  processor_.receive({state.kind, sim_frame.is_trimmed() ? 0 : state.payload.size, state.path});
  if (!sim_frame.is_trimmed()) {
    return listener.on_frame({.peer = peer,
                              .header = sim_frame.header.bytes(),
                              .payload = state.kind == Kind::frame ? state.payload : Bytes{},
                              .marked_bytes = state.delivery ? state.delivery->marked_bytes : 0});
  }
  // What is left of a trimmed packet says which frame it was of.
  const core::Prefix prefix = core::prefix_of(sim_frame.header.bytes());
  listener.on_discarded({peer, prefix.epoch, prefix.path(), prefix.position,
                         static_cast<std::uint32_t>(sim_frame.wire_size())});
}

// Memory

core::Key SimRail::make_ring(Rank peer) {
  if (!std::exchange(connection_to(peer).has_made_ring, true)) ++rings_;
  return ++last_key_;
}

core::Key SimRail::expose(Rank /*peer*/, Bytes range, core::Access /*access*/) {
  processor_.register_memory(range.size);
  exposed_[++last_key_] = range;
  return last_key_;
}

void SimRail::revoke(core::Key key) { exposed_.erase(key); }

std::optional<core::MutableBytes> SimRail::find_exposed(core::RemoteAddress at, std::uint64_t size) {
  const Bytes* range = exposed_.find(at.key);
  if (range == nullptr) return std::nullopt;
  const std::uint64_t offset = at.address - reinterpret_cast<std::uintptr_t>(range->data);
  if (offset > range->size || size > range->size - offset) return std::nullopt;
  // Only a receive buffer is ever the target of a put.
  return core::MutableBytes{const_cast<std::byte*>(range->data), range->size}.slice(offset, size);
}

// Failure

void SimRail::reopen(Rank peer, core::Epoch epoch) {
  SimConnection& connection = connection_to(peer);
  connection.cancel_queued();
  connection.epoch = epoch;
  connection.occupied = {};
  connection.open_gets = 0;
  connection.next_slot = 0;
  if (std::exchange(connection.has_made_ring, false)) --rings_;
  if (connection.owes_room) report_room(connection);
}

bool SimRail::peer_is_busy(Rank peer) { return !rail_of(peer).news_.empty(); }

void SimRail::kill() {
  dead_ = true;
  connections_.for_each([](auto /*peer*/, const auto& connection) { connection->cancel_queued(); });
  while (SimFrame* sim_frame = news_.pop_front()) fabric_.release(*sim_frame);
  for (SimRail* other : fabric_.rails) {
    if (other->connections_.find(static_cast<std::uint64_t>(rank_)) != nullptr) report_death_to(*other);
  }
}

void SimRail::report_death_to(SimRail& peer) {
  SimFrame& notice = fabric_.new_frame({.kind = Kind::death, .departs_at = fabric_.events.now()});
  notice.header.assign({});
  connection_to(peer.rank_).send_apart(notice);
}

} // namespace twinrail::models
