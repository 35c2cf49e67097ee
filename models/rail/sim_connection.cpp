#include "models/rail/sim_connection.hpp"

#include "core/link/timers.hpp"
#include "models/rail/sim_rail.hpp"

namespace twinrail::models {

namespace {

NetworkPath path_within_node(const SimFabric& fabric, core::Rank from, core::Rank to) {
  const RailModel& model = fabric.model;
  const auto* node = std::get_if<WithinNode>(&model.topology);
  if (node == nullptr || node->layout.seats.empty()) return {model.latency, model.bandwidth};
  const auto [latency, bandwidth] = node->layout.between(
      fabric.position_in_node[static_cast<std::size_t>(from)],
      fabric.position_in_node[static_cast<std::size_t>(to)], model.latency, model.bandwidth);
  return {latency, bandwidth};
}

} // namespace

void SimFrame::arrive() { state.connection->on_arrival(*this); }
void SimFrame::reach_rank() { state.connection->to().on_arrival(*this); }
void SimFrame::depart() { state.connection->send_as_delay(*this); }

SimConnection::SimConnection(SimFabric& fabric, SimRail& from, SimRail& to)
    : Flow(from.node() == to.node() ? path_within_node(fabric, from.rank(), to.rank())
                                    : fabric.platform.path(fabric.index, from.node(), to.node())),
      fabric_(fabric), from_(from), to_(to), within_node_(from.node() == to.node()) {
  if (fabric.model.loss == 0 || within_node_) return;
  const auto pair = static_cast<std::uint64_t>(from.rank()) << 32U | static_cast<std::uint64_t>(to.rank());
  loss_ = std::make_unique<PacketLoss>(fabric, path().latency,
                                       Random(fabric.seed, "loss", pair * core::max_rails + fabric.index));
}

void SimConnection::enqueue(SimFrame& sim_frame) {
  sim_frame.state.connection = this;
  const bool was_idle = queue_.empty();
  was_idle || fabric_.model.lanes == 0 ? queue_.push_back(sim_frame) : take_turn(sim_frame);
  if (was_idle) start_next();
}

/// Lanes take turns, a frame each: a frame leaves one round after the last of its lane.
void SimConnection::take_turn(SimFrame& sim_frame) {
  SimFrame* before = queue_.back();
  while (before != queue_.front() && before->state.lane != sim_frame.state.lane)
    before = before->hook.previous;
  sim_frame.state.round = before->state.round + (before->state.lane == sim_frame.state.lane ? 1 : 0);
  while (before->hook.next != nullptr && before->hook.next->state.round <= sim_frame.state.round)
    before = before->hook.next;
  queue_.insert_after(*before, sim_frame);
}

void SimConnection::put_on_wire(SimFrame& sim_frame, Time sent_at) {
  if (loss_ && sim_frame.state.kind != SimFrame::Kind::failure) {
    loss_->carry(sim_frame, sent_at);
  } else {
    fabric_.events.schedule<&SimFrame::arrive>(sent_at + path().latency, sim_frame);
  }
}

void SimConnection::send_as_delay(SimFrame& sim_frame) {
  sim_frame.state.connection = this;
  last_delay_ends_ = std::max(last_delay_ends_, sim_frame.state.departs_at) +
                     core::transfer_time(sim_frame.header.bytes().size, path().bandwidth);
  put_on_wire(sim_frame, last_delay_ends_);
}

void SimConnection::on_arrival(SimFrame& sim_frame) {
  const FrameCosts* costs = fabric_.sized_costs_of(sim_frame.state.kind);
  if (costs == nullptr || sim_frame.state.kind == SimFrame::Kind::get_request) return sim_frame.reach_rank();
  // A small frame's shorter delay must not let it overtake.
  last_arrival_ =
      std::max(last_arrival_, fabric_.events.now() + costs->delay.at(sim_frame.state.payload.size));
  fabric_.events.schedule<&SimFrame::reach_rank>(last_arrival_, sim_frame);
}

void SimConnection::repeat_get(SimFrame& reply) {
  const Time round_trip = 2 * path().latency + core::transfer_time(reply.wire_size(), path().bandwidth);
  SimFrame::State& state = reply.state;
  state.kind = SimFrame::Kind::get_request;
  state.is_lost = false;
  state.connection = this;
  state.departs_at =
      fabric_.events.now() + core::backed_off(round_trip + Time(1), state.losses++, std::chrono::seconds(1));
  fabric_.events.schedule<&SimFrame::depart>(state.departs_at, reply);
}

void SimConnection::cancel_queued() {
  if (queue_.empty()) return;
  // The head is on the links, or has its start scheduled, so it runs out.
  queue_.front()->state.cancelled = true;
  while (SimFrame* waiting = queue_.front()->hook.next) {
    queue_.remove(*waiting);
    fabric_.release(*waiting);
  }
}

void SimConnection::start_next() {
  const SimFrame& head = *queue_.front();
  EventQueue& events = fabric_.events;
  if (head.state.departs_at > events.now()) {
    events.schedule<&SimConnection::start_next>(head.state.departs_at, *this);
  } else if (within_node_) {
    const Time end = from_.reserve_memory_bus(core::transfer_time(head.wire_size(), path().bandwidth));
    events.schedule<&SimConnection::on_copied_within_node>(end, *this);
  } else {
    fabric_.network.transmit(*this, head.wire_size());
  }
}

std::uint64_t SimConnection::on_transmitted() {
  finish_head();
  const SimFrame* next = queue_.front();
  if (next == nullptr) return 0;
  if (next->state.departs_at <= fabric_.events.now()) return next->wire_size();
  start_next();
  return 0;
}

void SimConnection::on_copied_within_node() {
  finish_head();
  if (!queue_.empty()) start_next();
}

void SimConnection::finish_head() {
  SimFrame& sim_frame = *queue_.pop_front();
  sim_frame.state.cancelled = sim_frame.state.cancelled || !from_.on_transmitted(sim_frame);
  if (fabric_.counts_flows_on_links) count_on_links(sim_frame.wire_size());
  if (!within_node_ && fabric_.network.delivers()) {
    in_network_.push_back(sim_frame);
  } else if (sim_frame.state.cancelled) {
    fabric_.release(sim_frame);
  } else {
    put_on_wire(sim_frame, fabric_.events.now());
  }
}

void SimConnection::count_on_links(std::uint64_t bytes) {
  for (NetworkLink* link : path().links) {
    link->use.bytes += bytes;
    if (link->bandwidth > 0) link->use.busy += core::transfer_time(bytes, link->bandwidth);
  }
}

void SimConnection::on_delivered(bool is_whole) {
  SimFrame& sim_frame = *in_network_.pop_front();
  sim_frame.state.is_lost = !is_whole;
  if (sim_frame.state.cancelled) {
    fabric_.release(sim_frame);
  } else if (loss_) {
    loss_->carry(sim_frame, fabric_.events.now() - path().latency);
  } else {
    sim_frame.arrive();
  }
}

} // namespace twinrail::models
