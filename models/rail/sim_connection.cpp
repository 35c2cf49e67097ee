#include "models/rail/sim_connection.hpp"

#include "core/link/timers.hpp"
#include "models/rail/sim_rail.hpp"

namespace twinrail::models {

namespace {

Path path_within_node(const SimFabric& fabric, core::Rank from, core::Rank to) {
  const RailModel& model = fabric.model;
  const auto* node = std::get_if<WithinNode>(&model.topology);
  if (node == nullptr || node->layout.seats.empty()) return {model.latency, model.bandwidth};
  const auto [latency, bandwidth] = node->layout.between(
      fabric.position_in_node[static_cast<std::size_t>(from)],
      fabric.position_in_node[static_cast<std::size_t>(to)], model.latency, model.bandwidth);
  return {latency, bandwidth};
}

} // namespace

void Parcel::arrive() { state.connection->on_arrival(*this); }
void Parcel::reach_rank() { state.connection->to().on_arrival(*this); }
void Parcel::depart() { state.connection->send_as_delay(*this); }

Connection::Connection(SimFabric& fabric, SimRail& from, SimRail& to)
    : Flow(from.node() == to.node() ? path_within_node(fabric, from.rank(), to.rank())
                                    : fabric.platform.path(fabric.index, from.node(), to.node())),
      fabric_(fabric), from_(from), to_(to), within_node_(from.node() == to.node()) {
  if (fabric.model.loss == 0 || within_node_) return;
  const auto pair = static_cast<std::uint64_t>(from.rank()) << 32U | static_cast<std::uint64_t>(to.rank());
  loss_ = std::make_unique<PacketLoss>(fabric, path().latency,
                                       Random(fabric.seed, "loss", pair * core::max_rails + fabric.index));
}

void Connection::enqueue(Parcel& parcel) {
  parcel.state.connection = this;
  const bool was_idle = queue_.empty();
  was_idle || fabric_.model.lanes == 0 ? queue_.push_back(parcel) : take_turn(parcel);
  if (was_idle) start_next();
}

/// Lanes take turns, a frame each: a parcel leaves one round after the last of its lane.
void Connection::take_turn(Parcel& parcel) {
  Parcel* before = queue_.back();
  while (before != queue_.front() && before->state.lane != parcel.state.lane) before = before->hook.previous;
  parcel.state.round = before->state.round + (before->state.lane == parcel.state.lane ? 1 : 0);
  while (before->hook.next != nullptr && before->hook.next->state.round <= parcel.state.round)
    before = before->hook.next;
  queue_.insert_after(*before, parcel);
}

void Connection::put_on_wire(Parcel& parcel, Time sent_at) {
  if (loss_ && parcel.state.kind != Parcel::Kind::failure) {
    loss_->carry(parcel, sent_at);
  } else {
    fabric_.events.schedule<&Parcel::arrive>(sent_at + path().latency, parcel);
  }
}

void Connection::send_as_delay(Parcel& parcel) {
  parcel.state.connection = this;
  last_delay_ends_ = std::max(last_delay_ends_, parcel.state.departs_at) +
                     core::transfer_time(parcel.header.bytes().size, path().bandwidth);
  put_on_wire(parcel, last_delay_ends_);
}

void Connection::on_arrival(Parcel& parcel) {
  const FrameCosts* costs = fabric_.sized_costs_of(parcel.state.kind);
  if (costs == nullptr || parcel.state.kind == Parcel::Kind::get_request) return parcel.reach_rank();
  // A small frame's shorter delay must not let it overtake.
  last_arrival_ = std::max(last_arrival_, fabric_.events.now() + costs->delay.at(parcel.state.payload.size));
  fabric_.events.schedule<&Parcel::reach_rank>(last_arrival_, parcel);
}

void Connection::repeat_get(Parcel& reply) {
  const Time round_trip = 2 * path().latency + core::transfer_time(reply.wire_size(), path().bandwidth);
  Parcel::State& state = reply.state;
  state.kind = Parcel::Kind::get_request;
  state.is_lost = false;
  state.connection = this;
  state.departs_at =
      fabric_.events.now() + core::backed_off(round_trip + Time(1), state.losses++, std::chrono::seconds(1));
  fabric_.events.schedule<&Parcel::depart>(state.departs_at, reply);
}

void Connection::cancel_queued() {
  if (queue_.empty()) return;
  // The head is on the links, or has its start scheduled, so it runs out.
  queue_.front()->state.cancelled = true;
  while (Parcel* waiting = queue_.front()->hook.next) {
    queue_.remove(*waiting);
    fabric_.release(*waiting);
  }
}

void Connection::start_next() {
  const Parcel& head = *queue_.front();
  EventQueue& events = fabric_.events;
  if (head.state.departs_at > events.now()) {
    events.schedule<&Connection::start_next>(head.state.departs_at, *this);
  } else if (within_node_) {
    const Time end = from_.reserve_memory_bus(core::transfer_time(head.wire_size(), path().bandwidth));
    events.schedule<&Connection::on_copied_within_node>(end, *this);
  } else {
    fabric_.network.transmit(*this, head.wire_size());
  }
}

std::uint64_t Connection::on_transmitted() {
  finish_head();
  const Parcel* next = queue_.front();
  if (next == nullptr) return 0;
  if (next->state.departs_at <= fabric_.events.now()) return next->wire_size();
  start_next();
  return 0;
}

void Connection::on_copied_within_node() {
  finish_head();
  if (!queue_.empty()) start_next();
}

void Connection::finish_head() {
  Parcel& parcel = *queue_.pop_front();
  parcel.state.cancelled = parcel.state.cancelled || !from_.on_transmitted(parcel);
  if (fabric_.counts_flows_on_links) count_on_links(parcel.wire_size());
  if (!within_node_ && fabric_.network.delivers()) {
    in_network_.push_back(parcel);
  } else if (parcel.state.cancelled) {
    fabric_.release(parcel);
  } else {
    put_on_wire(parcel, fabric_.events.now());
  }
}

void Connection::count_on_links(std::uint64_t bytes) {
  for (Link* link : path().links) {
    link->use.bytes += bytes;
    if (link->bandwidth > 0) link->use.busy += core::transfer_time(bytes, link->bandwidth);
  }
}

void Connection::on_delivered(bool is_whole) {
  Parcel& parcel = *in_network_.pop_front();
  parcel.state.is_lost = !is_whole;
  if (parcel.state.cancelled) {
    fabric_.release(parcel);
  } else if (loss_) {
    loss_->carry(parcel, fabric_.events.now() - path().latency);
  } else {
    parcel.arrive();
  }
}

} // namespace twinrail::models
