#include "backends/verbs/verbs_rail.hpp"

#include <fmt/core.h>

#include "twinrail/errors.hpp"

namespace twinrail::backends::verbs {
namespace {

using core::Bytes;
using core::Posted;
using core::Rank;

// Bounds one poll, so that a fast sender cannot keep this rank from answering it.
constexpr int completions_per_poll = 64;
// Reading the port's events takes a system call.
constexpr int polls_between_events = 1024;

std::size_t size_on_wire(const core::Outbound& frame) {
  return sizeof(RailHeader) + frame.header.size + stored(frame.payload).size;
}

} // namespace

VerbsRail::VerbsRail(const JobBoard& board, RailConfig config)
    : NetworkRail(board, std::move(config), {.can_put = true, .can_get = true}), port_(this->config()),
      registrations_(port_), manager_(port_, board, this->config(), *this) {
  publish(bytes_of(manager_.address()));
}

std::vector<Device> VerbsRail::devices() const {
  Device device = port_.device();
  device.detail += manager_.rings_by_stamp() ? ", rings by stamp" : ", rings by immediate";
  if (!config().settings.verbs.shared_receive_buffers && !port_.can_share_receives())
    device.problem = device.name + " has no shared receive queues, so each peer pins buffers of its own";
  return {device};
}

void VerbsRail::check_addresses() const {
  const PortAddress own = port_.address();
  for (Rank peer = 0; peer < board().ranks(); ++peer) {
    if (address_of(peer).size == 0) continue;
    const PortAddress other = read_as<UdChannel::Address>(address_of(peer).data).port;
    if (other.network() == own.network()) continue;
    throw Unavailable(fmt::format(
        R"({} is on {}, and rank {}'s port on {}, so they cannot meet; set the rail's "device" or verbs.gid_index)",
        port_.device().name, own.network(), peer, other.network()));
  }
}

NetworkCounters VerbsRail::counters() const {
  NetworkCounters counters = NetworkRail::counters();
  registrations_.add_to(counters);
  counters.registration_failures += rings_refused_;
  return counters;
}

// Sending

Posted VerbsRail::post_when_ready(Purpose purpose, ibv_wr_opcode opcode, const core::Outbound& frame,
                                  std::size_t put_size, auto action) {
  if (!port_.is_up() || is_reported_dead(frame.peer)) return Posted::failed;
  QpConnection& connection = manager_.want(frame.peer, purpose);
  if (connection.state == QpConnection::State::failed) return Posted::failed;
  if (connection.state != QpConnection::State::ready) {
    // These will be wanted soon, and several handshakes take no longer than one.
    manager_.want(frame.peer, Purpose::acks);
    if (purpose == Purpose::bulk) manager_.want(frame.peer, Purpose::data);
    return turn_away(frame.peer);
  }
  if (!connection.queue_pair->has_room_for_frame(opcode, size_on_wire(frame), put_size))
    return turn_away(frame.peer);
  if (action(*connection.queue_pair)) return put_size > 0 ? Posted::started : Posted::done;
  manager_.fail(connection);
  return Posted::failed;
}

Posted VerbsRail::send(RailHeader::Kind kind, const core::Outbound& frame) {
  const Purpose purpose = is_control(kind) ? Purpose::acks : manager_.purpose_for_send(size_on_wire(frame));
  return post_when_ready(purpose, IBV_WR_SEND, frame, 0, [&](QueuePair& queue_pair) {
    return queue_pair.send(std::array{bytes_of(label_for(kind, frame)), frame.header, stored(frame.payload)});
  });
}

Posted VerbsRail::try_write(const core::Outbound& frame, core::Key ring, std::uint32_t slot) {
  return post_when_ready(Purpose::data, IBV_WR_RDMA_WRITE, frame, 0, [&](QueuePair& queue_pair) {
    const RailHeader rail_header = label_for(RailHeader::Kind::ring, frame);
    const std::uint64_t start =
        (slot + std::uint64_t{1}) * slot_size() - sizeof(rail_header) - rail_header.contents_size();
    return queue_pair.write(std::array{frame.header, stored(frame.payload), bytes_of(rail_header)},
                            {ring, start}, RemoteKey::of(ring).wants_immediate != 0);
  });
}

Posted VerbsRail::try_put(const core::Outbound& frame, core::RemoteAddress to) {
  Registration registration = registrations_.for_transfer(frame.payload, core::Access::read);
  if (!registration) return Posted::refused;
  const core::Outbound notice{frame.peer, frame.header};
  return post_when_ready(Purpose::data, IBV_WR_SEND, notice, frame.payload.size, [&](QueuePair& queue_pair) {
    return queue_pair.put(frame.payload, to, {false, frame.id, std::move(registration)},
                          std::array{bytes_of(label_for(RailHeader::Kind::queue, notice)), notice.header});
  });
}

Posted VerbsRail::try_get(Rank peer, core::RemoteAddress from, core::MutableBytes to, core::TransferId id) {
  if (!port_.is_up() || is_reported_dead(peer)) return Posted::failed;
  QpConnection& connection = manager_.want(peer, Purpose::data);
  if (connection.state == QpConnection::State::failed) return Posted::failed;
  if (connection.state != QpConnection::State::ready || !connection.queue_pair->has_room_for_get(to.size))
    return turn_away(peer);
  Registration registration = registrations_.for_transfer(as_const(to), core::Access::write);
  if (!registration) return Posted::refused;
  if (connection.queue_pair->get(from, to, {true, id, std::move(registration)})) return Posted::started;
  manager_.fail(connection);
  return Posted::failed;
}

// Receiving

void VerbsRail::poll_network(core::RailListener& listener) {
  if (--polls_until_events_ < 0) {
    polls_until_events_ = polls_between_events;
    if (port_.has_gone_down()) manager_.fail_all();
    registrations_.drop_stale();
  }
  if (manager_.rings_by_stamp()) {
    for (auto& [peer, ring] : rings_) {
      for (int count = 0; count < completions_per_poll && take_slot(ring, listener); ++count) {}
    }
  }
  for (const Purpose purpose : manager_.purposes()) {
    for (int count = 0; count < completions_per_poll; ++count) {
      const auto completion = manager_.completions(purpose).next();
      if (!completion) break;
      on_completion(purpose, *completion, listener);
    }
  }
  if (manager_.poll_handshakes()) note_activity();
}

void VerbsRail::on_completion(Purpose purpose, const ibv_wc& completion, core::RailListener& listener) {
  note_activity();
  QpConnection* const found = manager_.connection_of(completion);
  if (found == nullptr) return manager_.on_flushed(purpose, completion);
  QpConnection& connection = *found;
  if (completion.status != IBV_WC_SUCCESS) {
    manager_.fail(connection);
    manager_.on_flushed(purpose, completion);
  } else if (ReceiveBuffers::is_receive(completion)) {
    manager_.on_traffic(connection);
    const ReceiveBuffers& buffers = manager_.buffers_of(connection);
    if (completion.opcode == IBV_WC_RECV_RDMA_WITH_IMM) {
      take_slot(rings_.at(connection.peer), listener);
    } else {
      assemble(connection.partial_frame, buffers.contents(completion), listener);
    }
    buffers.repost(completion);
  } else {
    const auto finish = connection.queue_pair->on_completion(completion);
    if (finish)
      finish->is_get ? listener.on_got(connection.peer, finish->id)
                     : listener.on_sent(connection.peer, finish->id);
    report_room(connection.peer);
  }
}

bool VerbsRail::take_slot(Ring& ring, core::RailListener& listener) {
  std::byte* end = ring.slots.at(ring.next + 1);
  const std::atomic_ref stamp(end[-1]);
  if (stamp.load(std::memory_order_acquire) == std::byte{0}) return false;
  const auto rail_header = admit({end - sizeof(RailHeader), sizeof(RailHeader)});
  stamp.store(std::byte{0}, std::memory_order_relaxed);
  ring.next = (ring.next + 1) % ring.slots.count();
  if (rail_header && sizeof(RailHeader) + rail_header->contents_size() <= ring.slots.size())
    hand_over(*rail_header, end - sizeof(RailHeader) - rail_header->contents_size(), listener);
  return true;
}

core::Key VerbsRail::make_ring(Rank peer) {
  try {
    if (!rings_.contains(peer))
      rings_.emplace(peer, Ring{Buffers(port_, config().needs.ring_slots, slot_size(), true)});
  } catch (const Unavailable&) {
    // The queue still works, and the result tells of this.
    ++rings_refused_;
    return 0;
  }
  return RemoteKey{.of_adapter = rings_.at(peer).slots.remote_key(),
                   .wants_immediate = manager_.rings_by_stamp() ? 0U : 1U}
      .key();
}

Rest VerbsRail::prepare_to_rest(std::vector<pollfd>& wake_on) {
  polls_until_events_ = 0;
  wake_on.push_back({port_.context()->async_fd, POLLIN, 0});
  const bool polls_stamps = manager_.rings_by_stamp() && !rings_.empty();
  return std::min(manager_.prepare_to_rest(wake_on), has_news_to_report() ? Rest::none
                                                     : polls_stamps       ? Rest::doze
                                                                          : Rest::sleep);
}

// Connections

void VerbsRail::on_ready(const QpConnection& connection) {
  if (connection.purpose == Purpose::data) count_connection();
  report_room(connection.peer);
}

void VerbsRail::on_unreachable(Rank peer) {
  report_failure(peer);
  report_room(peer);
}

void VerbsRail::restart(Rank peer) {
  manager_.start_epoch(peer, epoch_of(peer));
  rings_.erase(peer);
}

} // namespace twinrail::backends::verbs
