#include "models/queues/queue_network.hpp"

#include "models/queues/pause_deadlock.hpp"

namespace twinrail::models {
namespace {

/// Senders that are in step reach a full queue at the same instant, and the same one would always lose. So
/// where packets can be lost, each is up to this much late, by the seed.
constexpr Time tie_break{128};
constexpr std::uint32_t trimmed_size = 64;
/// Later than any simulation ends, and early enough to add a latency to.
constexpr Time latest = core::never / 2;

Time time_to_send(const Port& port, std::uint32_t bytes, Time start) {
  // NOLINTNEXTLINE(bugprone-incorrect-roundings): it is positive, and `llround` is a call.
  const Time duration(static_cast<Time::rep>(std::min(bytes * port.picoseconds_for_byte + 0.5, 0x1p61)));
  return port.slow_spells != nullptr ? port.slow_spells->stretch(start, duration) : duration;
}

} // namespace

NetworkLink& QueueNetwork::add_link(const NetworkLink& like) {
  Port& port = ports_.emplace_back(Port{like, this});
  on_speed_changed(port);
  return port;
}

void QueueNetwork::on_speed_changed(NetworkLink& link) {
  static_cast<Port&>(link).picoseconds_for_byte = 1e12 / link.bandwidth;
}

void QueueNetwork::on_link_down(NetworkLink& link) {
  auto& port = static_cast<Port&>(link);
  for (PacketQueue* queue : {&port.control, &port.data}) {
    while (!queue->empty()) drop(dequeue(port, *queue), port);
  }
}

std::vector<const NetworkLink*> QueueNetwork::find_pause_deadlock() const {
  if (settings_.on_full != OnFull::pause) return {};
  return find_deadlocked_cycle(ports_, resume_level());
}

// Hosts

Train& QueueNetwork::new_train(Flow& flow, NetworkFrame& frame) {
  Train& train = trains_.acquire();
  return train = {.index = train.index,
                  .network = this,
                  .flow = &flow,
                  .frame = &frame,
                  .latency_beyond_links = flow.path().latency_beyond_links};
}

void QueueNetwork::transmit(Flow& flow, std::uint64_t bytes) {
  Train& train = new_train(flow, flow.leaving());
  train.unsent = bytes;
  ++train.holds;
  send_next_packet(train);
}

void QueueNetwork::send_control(Flow& flow, NetworkFrame& frame, std::uint32_t bytes) {
  inject(new_train(flow, frame), bytes, true);
}

/// A flow offers its first link one packet at a time, so a host's flows take turns and it drops nothing.
void QueueNetwork::send_next_packet(Train& train) {
  const std::uint64_t size =
      std::min<std::uint64_t>(train.unsent, settings_.packet_size + settings_.link_header);
  train.unsent -= size;
  inject(train, static_cast<std::uint32_t>(size), false);
}

void QueueNetwork::inject(Train& train, std::uint32_t size, bool is_control) {
  Flow& flow = *train.flow;
  flow.update_path();
  ++train.holds;
  Packet& packet = packets_.acquire();
  packet = {.index = packet.index,
            .size = size,
            .network = this,
            .train = &train,
            .route = routes_ != nullptr ? nullptr : flow.path().links.data(),
            .destination = flow.label().to,
            .is_control = is_control};
  enqueue(packet, next_port(packet, flow.label().from));
}

void Train::on_packet_left() {
  if (unsent > 0) return network->send_next_packet(*this);
  if (const std::uint64_t next = flow->on_transmitted(false); next > 0) network->transmit(*flow, next);
  network->let_go(*this);
}

/// The packet is on its last link, where nothing more can happen to it.
void QueueNetwork::arrive(Packet& packet) {
  Train& train = *packet.train;
  if (packet.is_marked) train.delivery.marked_bytes += packet.size;
  if (const Time time = packet.tail_due; time >= train.arrives_at) {
    train.arrives_at = time;
    train.delivery.queued = packet.waited - packet.paused;
    train.delivery.paused = packet.paused;
  }
  packets_.release(packet);
  let_go(train);
}

void QueueNetwork::let_go(Train& train) {
  if (--train.holds == 0)
    events_.schedule<&Train::deliver>(std::max(train.arrives_at + train.latency_beyond_links, events_.now()),
                                      train);
}

void Train::deliver() {
  delivery.paused += paused_at_host;
  flow->on_delivered(*frame, delivery);
  network->trains_.release(*this);
}

// Switches

void Packet::on_reaching_switch() { network->enqueue(*this, network->next_port(*this, at)); }

Port& QueueNetwork::next_port(Packet& packet, Vertex at) {
  if (packet.route != nullptr) return static_cast<Port&>(**packet.route++);
  const std::span<const LinkId> choices = routes_->choices(at, packet.destination);
  if (is_adaptive_ && choices.size() > 1) return least_loaded(choices);
  return static_cast<Port&>(routes_->link(choices[choices.size() > 1 ? random_.below(choices.size()) : 0]));
}

/// A switch sees only its own queues, in steps of two packets. Among equal ones, each is as likely. If it
/// told them apart exactly, a flow at full rate would always find its last link the first to be free, and
/// keep to it.
Port& QueueNetwork::least_loaded(std::span<const LinkId> choices) {
  Port* best = &static_cast<Port&>(routes_->link(choices.front()));
  const auto load_of = [this](const Port& port) {
    return std::pair(port.is_paused(),
                     static_cast<std::uint64_t>(port.backlog(events_.now())) / (2UL * settings_.packet_size));
  };
  auto least = load_of(*best);
  std::uint64_t equals = 1;
  for (const LinkId id : choices.subspan(1)) {
    auto& port = static_cast<Port&>(routes_->link(id));
    const auto load = load_of(port);
    if (load > least) continue;
    equals = load < least ? 1 : equals + 1;
    least = load;
    if (equals == 1 || random_.below(equals) == 0) best = &port;
  }
  return *best;
}

void QueueNetwork::enqueue(Packet& packet, Port& port) {
  const Time now = events_.now();
  if (now < port.down_until || (!packet.is_control && !admit(packet, port))) return drop(packet, port);
  // Where nothing could get in front of it, a packet takes its place on the link at once. That saves an
  // event.
  const bool is_next = packet.is_control
                           ? is_turn_of_control(port)
                           : port.data.empty() && !port.is_paused() && port.free_at <= now + tie_break;
  is_next&& port.control.empty() ? start(packet, port) : wait(packet, port);
}

bool QueueNetwork::admit(Packet& packet, Port& port) {
  const double backlog = port.backlog(events_.now());
  const bool is_in_switch = packet.came_by != nullptr;
  if (is_in_switch && settings_.can_lose() && overflows(packet, port, backlog)) {
    if (settings_.on_full == OnFull::drop) return false;
    if (packet.size <= trimmed_size) return true;
    ++port.use.trims;
    port.use.last_loss_at = events_.now();
    packet.size = trimmed_size;
    packet.is_control = true;
    Delivery::Fate& fate = packet.train->delivery.fate;
    fate = std::max(fate, Delivery::Fate::trimmed);
    return true;
  }
  port.use.peak_queue = std::max(port.use.peak_queue, static_cast<std::uint64_t>(backlog));
  if (const auto& ramp = settings_.ecn; ramp && is_in_switch) {
    const double excess = backlog - static_cast<double>(ramp->from);
    if (excess > 0 && excess > random_.fraction() * static_cast<double>(ramp->to - ramp->from)) {
      ++port.use.marks;
      packet.is_marked = true;
    }
  }
  return true;
}

/// The packet that is leaving gives its room back at a random moment. If it always did so last, a flow that
/// has fallen into step with the link would always find room, and would starve the others.
bool QueueNetwork::overflows(const Packet& packet, const Port& port, double backlog) {
  if (port.data.empty() && port.free_at <= events_.now() + tie_break) return false;
  const double excess = backlog + packet.size - static_cast<double>(*settings_.buffer);
  return excess > 0 && excess > random_.fraction() * packet.size;
}

void QueueNetwork::drop(Packet& packet, Port& port) {
  port.use.count_drop(events_.now());
  Train& train = *packet.train;
  train.delivery.fate = Delivery::Fate::lost;
  // An adapter does not know that its link is dead, and takes its usual time.
  if (packet.came_by == nullptr && !packet.is_control)
    events_.schedule<&Train::on_packet_left>(events_.now() + time_to_send(port, packet.size, events_.now()),
                                             train);
  packets_.release(packet);
  let_go(train);
}

// Egress queues

/// Control goes first, but after a packet's worth of it data gets a turn. A flood of trimmed headers would
/// otherwise shut out all data.
bool QueueNetwork::is_turn_of_control(Port& port) const {
  if (port.free_at <= events_.now() && (port.data.empty() || port.is_paused())) port.control_run = 0;
  return port.control_run < settings_.packet_size;
}

void QueueNetwork::wait(Packet& packet, Port& port) {
  packet.waited -= events_.now();
  if (packet.is_control) {
    port.control.push(packet);
  } else {
    packet.paused -= port.time_paused(events_.now());
    port.data.push(packet);
    port.data_bytes += packet.size;
    if (settings_.on_full == OnFull::pause && packet.came_by != nullptr) hold(*packet.came_by, packet.size);
  }
  wake_when_free(port);
}

void QueueNetwork::wake_when_free(Port& port) {
  const bool has_work = !port.control.empty() || (!port.data.empty() && !port.is_paused());
  if (has_work && !std::exchange(port.is_woken_when_free, true))
    events_.schedule<&Port::on_free>(std::max(port.free_at, events_.now()), port);
}

void Port::on_free() { network->serve(*this); }

void QueueNetwork::serve(Port& port) {
  port.is_woken_when_free = false;
  if (port.free_at <= events_.now()) {
    if (!port.control.empty() && is_turn_of_control(port)) {
      start(dequeue(port, port.control), port);
    } else if (!port.data.empty() && !port.is_paused()) {
      start(dequeue(port, port.data), port);
    }
  }
  wake_when_free(port);
}

Packet& QueueNetwork::dequeue(Port& port, PacketQueue& queue) {
  Packet& packet = queue.pop();
  packet.waited += events_.now();
  if (packet.is_control) return packet;
  packet.paused += port.time_paused(events_.now());
  port.data_bytes -= packet.size;
  if (packet.came_by == nullptr) {
    // Taking turns with the host's other flows is part of leaving.
    packet.train->paused_at_host += std::exchange(packet.paused, {});
    packet.waited = {};
  } else if (settings_.on_full == OnFull::pause) {
    release(*packet.came_by, packet.size);
  }
  return packet;
}

void QueueNetwork::start(Packet& packet, Port& port) {
  Time head_starts = std::max(events_.now(), port.free_at);
  const Time duration = time_to_send(port, packet.size, head_starts);
  const Time tail_leaves = std::max(head_starts, std::min(head_starts + duration, latest));
  if (port.sharing != NetworkLink::Sharing::unlimited) port.free_at = tail_leaves;
  port.control_run = packet.is_control ? port.control_run + packet.size : 0;
  port.use.bytes += packet.size;
  port.use.busy += tail_leaves - head_starts;

  if (packet.came_by == nullptr && !packet.is_control) {
    events_.schedule<&Train::on_packet_left>(tail_leaves, *packet.train);
    // It is less than the packet's own time on the link, so a flow's packets keep their order.
    if (settings_.can_lose())
      head_starts += Time(static_cast<Time::rep>(random_.fraction() *
                                                 static_cast<double>(std::min(tie_break, duration).count())));
  }
  packet.came_by = &port;
  packet.at = port.to;
  packet.tail_due = std::max(packet.tail_due, tail_leaves) + port.latency;
  const bool is_last_link =
      packet.route != nullptr ? *packet.route == nullptr : port.to == packet.destination;
  is_last_link ? arrive(packet)
               : events_.schedule<&Packet::on_reaching_switch>(head_starts + port.latency, packet);
}

// Pausing

/// What is on its way when the pause is sent still finds room, so the headroom is whatever it has to be.
void QueueNetwork::hold(Port& input, std::uint32_t bytes) {
  input.held_downstream += bytes;
  if (input.held_downstream <= *settings_.buffer || std::exchange(input.is_told_to_pause, true)) return;
  ++input.use.pauses;
  events_.schedule<&Port::on_pause>(events_.now() + input.latency, input);
}

void QueueNetwork::release(Port& input, std::uint32_t bytes) {
  input.held_downstream -= bytes;
  if (input.held_downstream <= resume_level() && std::exchange(input.is_told_to_pause, false))
    events_.schedule<&Port::on_resume>(events_.now() + input.latency, input);
}

void Port::on_pause() { paused_since = network->events_.now(); }

void Port::on_resume() {
  use.paused += network->events_.now() - std::exchange(paused_since, core::never);
  network->wake_when_free(*this);
}

} // namespace twinrail::models
