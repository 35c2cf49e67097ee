#include "models/rail/sim_connection.hpp"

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

std::uint64_t pair_of(const SimFabric& fabric, const SimRail& from, const SimRail& to) {
  return (static_cast<std::uint64_t>(from.rank()) << 32U | static_cast<std::uint64_t>(to.rank())) *
             core::max_rails +
         fabric.index;
}

} // namespace

void SimFrame::depart() { state.connection->put_in_network(*this); }
void SimFrame::ask_again() { state.connection->from().repeat_get(*this); }
void SimFrame::arrive() { state.connection->on_arrival(*this); }
void SimFrame::prefetch(int step) const {
  if (step == 0) return core::prefetch(state.connection);
  core::prefetch(&state.connection->to());
  core::prefetch(state.connection->back_if_known());
}

void SimFrame::reach_rank() { state.connection->on_reaching_rank(*this); }

SimConnection::SimConnection(SimFabric& fabric, SimRail& from, SimRail& to)
    : fabric_(fabric), from_(from), to_(to), within_node_(from.node() == to.node()) {
  within_node_ ? stay_in_node(path_within_node(fabric, from.rank(), to.rank()))
               : route_by(*fabric.routes, {from.adapter(), to.adapter(),
                                           core::mix(core::mix(fabric.seed) + pair_of(fabric, from, to))});
  if (fabric.model.loss == 0 || within_node_) return;
  const Random random(fabric.seed, "loss", pair_of(fabric, from, to));
  if (fabric.model.datagram_header)
    datagram_loss_ = random;
  else
    loss_ = std::make_unique<PacketLoss>(fabric, path(), random);
}

SimConnection& SimConnection::back() {
  if (back_ == nullptr) back_ = &to_.connection_to(from_.rank());
  return *back_;
}

void SimConnection::prefetch(int step) const {
  if (step > 0) return core::prefetch(&from_.host());
  core::prefetch(queue_.front());
  core::prefetch(&from_);
}

bool SimConnection::is_being_made() {
  if (setup_ == Setup::not_begun) {
    setup_ = back().setup_ = Setup::under_way;
    fabric_.events.schedule<&SimConnection::on_made>(
        std::max(from_.host().clock, fabric_.events.now()) + *fabric_.model.connect_time, *this);
  }
  return setup_ == Setup::under_way;
}

void SimConnection::on_made() {
  for (SimConnection* direction : {this, &back()}) {
    direction->setup_ = Setup::done;
    if (direction->owes_room) direction->from_.report_room(*direction);
  }
}

void SimConnection::admit(SimFrame& sim_frame) {
  sim_frame.state.connection = this;
  sim_frame.state.serial = sim_frame.has_serial() ? next_serial_++ : next_serial_;
}

std::uint64_t SimConnection::size_on_links(const SimFrame& sim_frame) const {
  const RailModel& model = fabric_.model;
  const std::uint64_t size = sim_frame.wire_size();
  if (!model.datagram_header || within_node_) return size;
  const std::uint64_t packets = 1 + (size - 1) / model.frame_bytes_in_packet();
  return size + packets * (*model.datagram_header + model.link_header);
}

void SimConnection::enqueue(SimFrame& sim_frame) {
  admit(sim_frame);
  ++backlog_;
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

bool SimConnection::loses_a_datagram(const SimFrame& sim_frame) {
  if (!datagram_loss_ || sim_frame.state.kind == SimFrame::Kind::death) return false;
  const std::uint64_t before = fabric_.packets_lost;
  for (std::uint64_t sent = 0; sent < sim_frame.wire_size(); sent += fabric_.model.frame_bytes_in_packet())
    fabric_.packets_lost += datagram_loss_->chance(fabric_.model.loss) ? 1 : 0;
  return fabric_.packets_lost > before;
}

void SimConnection::put_on_wire(SimFrame& sim_frame, Time sent_at) {
  if (fabric_.has_platform) update_path();
  if (loss_ && sim_frame.state.kind != SimFrame::Kind::death) {
    loss_->carry(sim_frame, sent_at);
    return;
  }
  Time arrival = sent_at + path().latency;
  // A new route may be shorter than the old one.
  if (sim_frame.holds_credit()) arrival = last_data_off_wire_ = std::max(last_data_off_wire_, arrival);
  fabric_.events.schedule<&SimFrame::arrive>(arrival, sim_frame);
}

void SimConnection::send_apart(SimFrame& sim_frame) {
  admit(sim_frame);
  // The news of a death is no packet.
  if (!has_packets() || sim_frame.state.kind == SimFrame::Kind::death) return send_as_delay(sim_frame);
  const Time now = fabric_.events.now();
  ++departures_due_ == 1 && sim_frame.state.departs_at <= now
      ? put_in_network(sim_frame)
      : fabric_.events.schedule<&SimFrame::depart>(std::max(sim_frame.state.departs_at, now), sim_frame);
}

void SimConnection::put_in_network(SimFrame& sim_frame) {
  constexpr std::uint64_t get_request_size = 32;
  --departures_due_;
  const std::uint64_t size = sim_frame.is_get() ? get_request_size : size_on_links(sim_frame);
  fabric_.routes->network().send_control(*this, sim_frame, static_cast<std::uint32_t>(size));
}

/// To a flow, the frame is too small to matter. It only takes its own time.
void SimConnection::send_as_delay(SimFrame& sim_frame) {
  update_path();
  const std::uint64_t size =
      fabric_.model.datagram_header ? size_on_links(sim_frame) : sim_frame.header.size();
  const Time start = std::max(last_delay_ends_, sim_frame.state.departs_at);
  Time duration = core::transfer_time(size, path().bandwidth);
  for (NetworkLink* link : !within_node_ && fabric_.routes->has_faults ? path().links : Links()) {
    if (start < link->down_until && sim_frame.state.kind != SimFrame::Kind::death) {
      link->use.count_drop(start);
      return lose(sim_frame);
    }
    if (link->slow_spells != nullptr)
      duration =
          std::max(duration, link->slow_spells->stretch(start, core::transfer_time(size, link->bandwidth)));
  }
  last_delay_ends_ = std::min(start + duration, std::max(start, core::never / 2));
  put_on_wire(sim_frame, last_delay_ends_);
}

void SimConnection::on_arrival(SimFrame& sim_frame) {
  if (loses_a_datagram(sim_frame)) return discard(sim_frame);
  const SimFrame::Kind kind = sim_frame.state.kind;
  const auto sized = fabric_.sized_costs_of(sim_frame.load());
  if (!sized || kind == SimFrame::Kind::get_request) return on_reaching_rank(sim_frame);
  Time arrival = fabric_.events.now() + sized->delay;
  // A small frame's shorter delay must not let it overtake.
  if (kind != SimFrame::Kind::control) arrival = last_arrival_ = std::max(last_arrival_, arrival);
  fabric_.events.schedule<&SimFrame::reach_rank>(arrival, sim_frame);
}

void SimConnection::on_reaching_rank(SimFrame& sim_frame) {
  if (sim_frame.has_serial()) settled_.close(sim_frame.state.serial);
  sim_frame.follows_data() ? followers_.push_back(sim_frame) : to_.on_arrival(sim_frame);
  release_followers();
}

void SimConnection::release_followers() {
  while (!followers_.empty() && !core::precedes(settled_.first_open(), followers_.front()->state.serial))
    to_.on_arrival(*followers_.pop_front());
}

void SimConnection::discard(SimFrame& sim_frame) {
  const SimFrame::State& state = sim_frame.state;
  if (sim_frame.has_serial()) settled_.close(state.serial);
  if (sim_frame.holds_credit() && state.epoch == epoch) --occupied[static_cast<std::size_t>(state.path)];
  fabric_.release(sim_frame);
  release_followers();
}

/// An adapter repeats a get's request until it is answered.
void SimConnection::lose(SimFrame& sim_frame) {
  if (!sim_frame.is_get()) return discard(sim_frame);
  constexpr Time least_wait = std::chrono::microseconds(4);
  constexpr Time longest_wait = std::chrono::seconds(1);
  SimFrame::State& state = sim_frame.state;
  if (state.kind == SimFrame::Kind::get_reply) state.connection = &back();
  const Time wait = core::backed_off(least_wait + 2 * path().latency, state.attempts, longest_wait);
  if (state.attempts < UINT8_MAX) ++state.attempts;
  fabric_.events.schedule<&SimFrame::ask_again>(fabric_.events.now() + wait, sim_frame);
}

void SimConnection::cancel_queued() {
  if (queue_.empty()) return;
  // The head is on the links, or has its start scheduled, so it runs out.
  queue_.front()->state.cancelled = true;
  while (SimFrame* waiting = queue_.front()->hook.next) {
    queue_.remove(*waiting);
    --backlog_;
    discard(*waiting);
  }
}

void SimConnection::start_next() {
  const SimFrame& head = *queue_.front();
  EventQueue& events = fabric_.events;
  if (const Time departure = departure_of(head); departure > events.now()) {
    events.schedule<&SimConnection::start_next>(departure, *this);
  } else if (within_node_) {
    const Time end = from_.reserve_copy_to(to_, core::transfer_time(head.wire_size(), path().bandwidth));
    events.schedule<&SimConnection::on_copied_within_node>(end, *this);
  } else {
    fabric_.routes->network().transmit(*this, size_on_links(head));
  }
}

std::uint64_t SimConnection::on_transmitted(bool is_lost) {
  finish_head(is_lost);
  const SimFrame* next = queue_.front();
  if (next == nullptr) return 0;
  if (departure_of(*next) <= fabric_.events.now()) return size_on_links(*next);
  start_next();
  return 0;
}

void SimConnection::on_copied_within_node() {
  finish_head(false);
  if (!queue_.empty()) start_next();
}

void SimConnection::finish_head(bool is_lost) {
  SimFrame& sim_frame = *queue_.pop_front();
  --backlog_;
  sim_frame.state.cancelled = sim_frame.state.cancelled || !from_.on_transmitted(sim_frame);
  if (owes_room) from_.report_room(*this);
  if (has_packets()) {
    if (!reorders()) in_network_.push_back(sim_frame);
  } else if (sim_frame.state.cancelled) {
    discard(sim_frame);
  } else {
    is_lost ? lose(sim_frame) : put_on_wire(sim_frame, fabric_.events.now());
  }
}

void SimConnection::on_delivered(NetworkFrame& frame, const Delivery& delivery) {
  auto& sim_frame = static_cast<SimFrame&>(frame);
  sim_frame.state.delivery = delivery;
  if (!sim_frame.hook.is_linked()) return take_from_network(sim_frame);
  // When a route changes, the frames on the new one may be first. The adapter puts them back in order.
  while (!in_network_.empty() && in_network_.front()->state.delivery)
    take_from_network(*in_network_.pop_front());
}

void SimConnection::take_from_network(SimFrame& sim_frame) {
  if (sim_frame.state.cancelled) {
    discard(sim_frame);
  } else if (sim_frame.state.delivery->fate == Delivery::Fate::lost ||
             (sim_frame.is_trimmed() && !sim_frame.holds_credit())) {
    lose(sim_frame);
  } else if (loss_) {
    loss_->carry(sim_frame, fabric_.events.now() - path().latency);
  } else {
    sim_frame.arrive();
  }
}

} // namespace twinrail::models
