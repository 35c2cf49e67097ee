#include "models/connection.hpp"

#include "models/sim_rail.hpp"

namespace twinrail::models {
namespace {

// SimGrid never starts a transfer of no bytes.
std::uint64_t wire_size(const Parcel& parcel) {
  return std::max<std::uint64_t>(1, parcel.header.bytes().size + parcel.state.payload.size);
}

} // namespace

void Parcel::arrive() { state.connection->to().on_arrival(*this); }

Connection::Connection(SimFabric& fabric, SimRail& from, SimRail& to)
    : fabric_(fabric), from_(from), to_(to), within_node_(from.node() == to.node()),
      path_(within_node_ ? FlowNetwork::Path{fabric.model.latency, fabric.model.bandwidth}
                         : fabric.network.path(fabric.index, from.node(), to.node())) {}

void Connection::enqueue(Parcel& parcel) {
  parcel.state.connection = this;
  const bool was_idle = queue_.empty();
  queue_.push_back(parcel);
  if (was_idle) start_next();
}

void Connection::send_as_delay(Parcel& parcel) {
  parcel.state.connection = this;
  last_delay_ends_ = std::max(last_delay_ends_, parcel.state.departs_at) +
                     core::transfer_time(parcel.header.bytes().size, path_.bandwidth);
  fabric_.events.schedule<&Parcel::arrive>(last_delay_ends_ + path_.latency, parcel);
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
    const Time end = from_.reserve_memory_bus(core::transfer_time(wire_size(head), path_.bandwidth));
    events.schedule<&Connection::on_copied_within_node>(end, *this);
  } else {
    fabric_.network.transmit(*this, fabric_.index, from_.node(), to_.node(), wire_size(head));
  }
}

std::uint64_t Connection::on_transmitted() {
  finish_head();
  const Parcel* next = queue_.front();
  if (next == nullptr) return 0;
  if (next->state.departs_at <= fabric_.events.now()) return wire_size(*next);
  start_next();
  return 0;
}

void Connection::on_copied_within_node() {
  finish_head();
  if (!queue_.empty()) start_next();
}

void Connection::finish_head() {
  Parcel& parcel = *queue_.pop_front();
  if (parcel.state.cancelled || !from_.on_transmitted(parcel)) {
    fabric_.release(parcel);
    return;
  }
  fabric_.events.schedule<&Parcel::arrive>(fabric_.events.now() + path_.latency, parcel);
}

} // namespace twinrail::models
