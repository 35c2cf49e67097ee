#include "backends/verbs/connection_manager.hpp"

#include "backends/rail/receive_pools.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::backends::verbs {
namespace {

using namespace std::chrono_literals;
using State = QpConnection::State;

constexpr std::size_t ack_buffers = 16;
constexpr std::size_t least_send_requests = 64;
constexpr core::Time first_hello_interval = 10ms;
constexpr core::Time longest_hello_interval = 100ms;

static_assert(sizeof(ConnectionManager::Hello) <= UdChannel::largest_datagram);

QueuePair::Shape shape_for_acks() {
  return {size_with_headers(0), ack_buffers, size_with_headers(0), nullptr, least_send_requests};
}

bool may_poll_stamps(const DevicePort& port, const RailConfig& config) {
  const RingNotice notice = config.settings.verbs.ring_notice;
  // Order is promised only within one request.
  if (size_with_headers(config.needs.slot_payload) > port.largest_message()) return false;
  if (notice != RingNotice::automatic) return notice == RingNotice::stamp;
  const CompletionQueue completions(port, 1);
  QueuePair probe(port, completions, {.largest_frame = 1, .send_requests = 1});
  // Drivers answer only for a connected queue pair.
  return probe.attach(port.address(), probe.number()) && probe.writes_in_order();
}

/// For frames of up to that payload, which are sent in pieces of up to `receive_size`. It has no buffers yet.
QueuePair::Shape shape_for(const DevicePort& port, std::size_t payload, std::size_t receive_size) {
  QueuePair::Shape shape{.largest_frame = size_with_headers(payload),
                         .receive_size = std::min<std::size_t>(receive_size, port.largest_message())};
  shape.send_requests =
      least_send_requests + 2 * round_up(shape.largest_frame, shape.receive_size) / shape.receive_size;
  return shape;
}

/// The requests that one fragment takes.
std::size_t pieces_of_fragment(const DevicePort& port, const core::RailNeeds& needs) {
  return round_up(size_with_headers(needs.buffer_payload), port.largest_message()) / port.largest_message();
}

/// A failure completes every request at once.
std::size_t most_completions(const QueuePair::Shape& shape) {
  return shape.receives + shape.send_requests + shape.get_requests;
}

} // namespace

ConnectionManager::SharedQueues::SharedQueues(const DevicePort& port,
                                              const QueuePair::Shape& connection_shape, core::Rank ranks,
                                              std::size_t shared_receives)
    : shape(connection_shape),
      completions(port, shared_receives + static_cast<std::size_t>(ranks) * most_completions(shape)),
      completions_promised(shared_receives) {
  if (shared_receives == 0) return;
  ibv_srq_init_attr wanted{.attr = {.max_wr = static_cast<std::uint32_t>(shared_receives), .max_sge = 1}};
  receive_queue.reset(made(ibv_create_srq(port.domain(), &wanted), "make a shared receive queue"));
  buffers.emplace(port, shared_receives, shape.receive_size).post_all(receive_queue.get());
  shape.shared_queue = receive_queue.get();
}

ConnectionManager::ConnectionManager(DevicePort& port, const JobBoard& board, const RailConfig& config,
                                     Listener& listener)
    : port_(port), board_(board), config_(config), listener_(listener),
      rings_by_stamp_(may_poll_stamps(port, config)), ud_channel_(port) {
  const core::RailNeeds& needs = config.needs;
  const std::size_t pieces = pieces_of_fragment(port, needs);
  const ReceivePools pools(needs, static_cast<std::size_t>(board.ranks() - 1));
  const bool has_pools = !config.settings.verbs.shared_receive_buffers && port.can_share_receives();
  const auto shared_in = [&](const ReceivePools::Pool& pool) {
    return has_pools ? std::min(pool.buffers, static_cast<std::size_t>(port.limits().max_srq_wr)) : 0;
  };

  QueuePair::Shape data =
      has_pools ? shape_for(port, std::max<std::size_t>(needs.slot_payload, pools.small.payload),
                            pools.small.buffer_size())
                : shape_for(port, needs.buffer_payload,
                            round_up(size_with_headers(needs.buffer_payload), cache_line));
  // A ring's frames are written whole, so they need no pieces.
  data.send_requests = least_send_requests + 2 * pieces;
  data.get_requests = pieces * needs.receive_buffers;
  const std::size_t shared = config.settings.verbs.shared_receive_buffers.value_or(shared_in(pools.small));
  // A write with immediate uses up a posted receive too.
  if (shared == 0) data.receives = pieces * needs.receive_buffers + (rings_by_stamp_ ? 0 : needs.ring_slots);
  queues_.emplace_back(port, data, board.ranks(), shared);
  queues_.emplace_back(port, shape_for_acks(), board.ranks(), 0);

  if (shared_in(pools.bulk) == 0) return;
  QueuePair::Shape bulk = shape_for(port, needs.buffer_payload, pools.bulk.buffer_size());
  bulk.signals_every_frame = true;
  queues_.emplace_back(port, bulk, board.ranks(), shared_in(pools.bulk));
  largest_on_data_ = std::min(data.receive_size, data.largest_frame);
}

QpConnection* ConnectionManager::connection_of(const ibv_wc& completion) {
  const auto found = by_number_.find(completion.qp_num);
  return found != by_number_.end() ? found->second : nullptr;
}

QpConnection& ConnectionManager::connection_to(core::Rank peer, Purpose purpose) {
  return connections_.try_emplace({peer, purpose}, QpConnection{peer, purpose}).first->second;
}

UdChannel::Address ConnectionManager::address_of(core::Rank peer) const {
  return read_as<UdChannel::Address>(board_.seat(peer).addresses[config_.index].bytes.data());
}

// Making and ending

void ConnectionManager::open(QpConnection& connection) {
  if (connection.queue_pair) return;
  SharedQueues& queues = queues_for(connection.purpose);
  queues.completions_promised += most_completions(queues.shape);
  if (queues.completions_promised > queues.completions.capacity()) {
    throw Unavailable("the adapter's largest completion queue is too small for so many peers; lower "
                      "receive_credits or verbs.shared_receive_buffers");
  }
  connection.queue_pair = std::make_unique<QueuePair>(port_, queues.completions, queues.shape);
  by_number_[connection.queue_pair->number()] = &connection;
}

void ConnectionManager::renew(QpConnection& connection, core::Epoch generation) {
  if (connection.queue_pair) {
    SharedQueues& queues = queues_for(connection.purpose);
    connection.queue_pair->stop();
    by_number_.erase(connection.queue_pair->number());
    queues.completions_promised -= most_completions(queues.shape);
    // Not every driver says when it has given up its last buffer, and this is ample.
    constexpr core::Time time_to_drain = 100ms;
    queues.buffers ? retired_.push_back(
                         {std::move(connection.queue_pair), connection.purpose, board_.now() + time_to_drain})
                   : destroy(std::move(connection.queue_pair), connection.purpose);
  }
  std::erase(connecting_, &connection);
  connection = {connection.peer, connection.purpose, generation};
}

/// Some drivers remove a queue pair's completions with it, and others leave them.
void ConnectionManager::destroy(std::unique_ptr<QueuePair> queue_pair, Purpose purpose) {
  const auto drop_completions = [&, number = queue_pair->number()] {
    for (const ibv_wc& completion : completions(purpose).extract(number)) on_flushed(purpose, completion);
  };
  drop_completions();
  queue_pair.reset();
  drop_completions();
}

void ConnectionManager::start_epoch(core::Rank peer, core::Epoch epoch) {
  for (const Purpose purpose : {Purpose::data, Purpose::bulk}) renew(connection_to(peer, purpose), epoch);
}

void ConnectionManager::on_flushed(Purpose purpose, const ibv_wc& completion) {
  const std::optional<ReceiveBuffers>& shared = queues_for(purpose).buffers;
  if (shared && ReceiveBuffers::is_receive(completion)) shared->repost(completion);
}

void ConnectionManager::fail(QpConnection& connection) {
  if (std::exchange(connection.state, State::failed) == State::failed) return;
  connection.queue_pair->stop();
  listener_.on_unreachable(connection.peer);
  // A data connection waits for the next epoch. One for acks is renewed in `poll_handshakes`, where nothing
  // is using it.
  if (connection.purpose == Purpose::acks && std::ranges::count(connecting_, &connection) == 0)
    connecting_.push_back(&connection);
}

void ConnectionManager::fail_all() {
  for (auto& [key, connection] : connections_) {
    if (connection.queue_pair) fail(connection);
  }
}

// The handshake

QpConnection& ConnectionManager::want(core::Rank peer, Purpose purpose) {
  QpConnection& connection = connection_to(peer, purpose);
  if (connection.state < State::ready && std::ranges::count(connecting_, &connection) == 0) {
    connection.hello_interval = first_hello_interval;
    connection.retries = {};
    connecting_.push_back(&connection);
    send_hello(connection);
  }
  return connection;
}

void ConnectionManager::send_hello(QpConnection& connection) {
  open(connection);
  const Hello hello{board_.key(),          config_.rank,       connection.queue_pair->number(),
                    connection.generation, connection.purpose, connection.state};
  ud_channel_.send(connection.peer, address_of(connection.peer), bytes_of(hello));
  connection.next_hello = board_.now() + connection.hello_interval;
}

void ConnectionManager::on_traffic(QpConnection& connection) {
  if (connection.state != State::attached) return;
  connection.state = State::ready;
  listener_.on_ready(connection);
}

void ConnectionManager::on_hello(const Hello& hello) {
  if (hello.job_key != board_.key() || hello.sender < 0 || hello.sender >= board_.ranks() ||
      static_cast<std::size_t>(hello.purpose) >= queues_.size()) {
    listener_.on_wrong_key();
    return;
  }
  QpConnection& connection = connection_to(hello.sender, hello.purpose);
  const auto ahead = static_cast<std::int16_t>(hello.generation - connection.generation);
  // Only the core changes the epoch, and it learns of the peer's from ack frames.
  if (ahead != 0 && connection.purpose != Purpose::acks) return;
  if (ahead > 0) {
    renew(connection, hello.generation);
    // The rail may be waiting for room on the old one.
    want(connection.peer, connection.purpose);
  }
  if (connection.state == State::failed) return;

  if (ahead >= 0 && connection.state == State::detached) {
    // Attaching would block while the kernel looks for the peer. A hello finds it first, and gets an answer.
    if (!ud_channel_.knows_path_to(connection.peer)) return send_hello(connection);
    open(connection);
    if (!connection.queue_pair->attach(address_of(connection.peer).port, hello.queue_pair))
      return fail(connection);
    connection.state = State::attached;
  }
  if (ahead >= 0 && hello.state != State::detached) on_traffic(connection);
  if (ahead < 0 || hello.state != State::ready) send_hello(connection);
}

bool ConnectionManager::keep_connecting(QpConnection& connection) {
  if (connection.state >= State::ready) return false;
  if (board_.now() < connection.next_hello) return true;
  if (board_.seat(connection.peer).dead ||
      connection.retries.is_exhausted_by_another_try(board_, connection.peer)) {
    listener_.on_unreachable(connection.peer);
    return false;
  }
  connection.hello_interval = std::min(2 * connection.hello_interval, longest_hello_interval);
  send_hello(connection);
  return true;
}

bool ConnectionManager::poll_handshakes() {
  bool has_heard = false;
  while (const auto datagram = ud_channel_.receive()) {
    datagram->size == sizeof(Hello) ? on_hello(read_as<Hello>(datagram->data)) : listener_.on_wrong_key();
    has_heard = true;
  }
  for (; !retired_.empty() && board_.now() >= retired_.front().destroy_at; retired_.pop_front())
    destroy(std::move(retired_.front().queue_pair), retired_.front().purpose);
  for (QpConnection* connection : std::exchange(connecting_, {})) {
    if (connection->state == State::failed && connection->purpose == Purpose::acks) {
      renew(*connection, connection->generation + 1);
    } else if (keep_connecting(*connection)) {
      connecting_.push_back(connection);
    }
  }
  return has_heard;
}

Rest ConnectionManager::prepare_to_rest(std::vector<pollfd>& wake_on) {
  const auto arm = [&](SharedQueues& queues) { return queues.completions.arm(wake_on); };
  if (!ud_channel_.arm(wake_on) || !std::ranges::all_of(queues_, arm)) return Rest::none;
  return connecting_.empty() && !ud_channel_.is_resolving() ? Rest::sleep : Rest::doze;
}

} // namespace twinrail::backends::verbs
