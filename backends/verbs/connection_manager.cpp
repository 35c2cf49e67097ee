#include "backends/verbs/connection_manager.hpp"

#include "twinrail/errors.hpp"

namespace twinrail::backends::verbs {
namespace {

using namespace std::chrono_literals;
using State = QpConnection::State;

constexpr std::size_t ack_buffers = 16;
constexpr std::size_t least_send_requests = 64;
constexpr core::Time first_call_interval = 10ms;
constexpr core::Time longest_call_interval = 100ms;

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

QueuePair::Shape shape_for_data(const DevicePort& port, const RailConfig& config, bool rings_by_stamp) {
  const core::RailNeeds& needs = config.needs;
  const std::size_t largest_frame = size_with_headers(needs.buffer_payload);
  const std::size_t pieces = round_up(largest_frame, port.largest_message()) / port.largest_message();
  // A write with immediate uses up a posted receive too.
  const std::size_t receives = pieces * needs.receive_buffers + (rings_by_stamp ? 0 : needs.ring_slots);
  return {.largest_frame = largest_frame,
          .receives = config.settings.verbs.shared_receive_buffers > 0 ? 0 : receives,
          .receive_size = std::min<std::size_t>(round_up(largest_frame, cache_line), port.largest_message()),
          .send_requests = least_send_requests + 2 * pieces,
          .get_requests = pieces * needs.receive_buffers};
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
      completions_promised(shared_receives) {}

ConnectionManager::ConnectionManager(DevicePort& port, const JobBoard& board, const RailConfig& config,
                                     Listener& listener)
    : port_(port), board_(board), config_(config), listener_(listener),
      rings_by_stamp_(may_poll_stamps(port, config)), ud_channel_(port),
      data_(port, shape_for_data(port, config, rings_by_stamp_), board.ranks(),
            config.settings.verbs.shared_receive_buffers),
      acks_(port, shape_for_acks(), board.ranks(), 0) {
  const std::uint32_t shared = config.settings.verbs.shared_receive_buffers;
  if (shared == 0) return;
  ibv_srq_init_attr wanted{.attr = {.max_wr = shared, .max_sge = 1}};
  shared_queue_.reset(made(ibv_create_srq(port.domain(), &wanted), "make a shared receive queue"));
  shared_buffers_.emplace(port, shared, data_.shape.receive_size).post_all(shared_queue_.get());
  data_.shape.shared_queue = shared_queue_.get();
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
  SharedQueues& exchange = queues_for(connection.purpose);
  exchange.completions_promised += most_completions(exchange.shape);
  if (exchange.completions_promised > exchange.completions.capacity()) {
    throw Unavailable(shared_buffers_ ? "the adapter's largest completion queue is too small; lower "
                                        "verbs.shared_receive_buffers or receive_credits"
                                      : "the adapter's largest completion queue is too small for so many "
                                        "peers; lower receive_credits, or set verbs.shared_receive_buffers");
  }
  connection.queue_pair = std::make_unique<QueuePair>(port_, exchange.completions, exchange.shape);
  by_number_[connection.queue_pair->number()] = &connection;
}

void ConnectionManager::renew(QpConnection& connection, core::Epoch generation) {
  if (connection.queue_pair) {
    SharedQueues& exchange = queues_for(connection.purpose);
    const std::uint32_t number = connection.queue_pair->number();
    const auto drop_completions = [&] {
      for (const ibv_wc& completion : exchange.completions.extract(number))
        on_flushed(connection, completion);
    };
    // Some drivers remove a queue pair's completions with it, and others leave them.
    connection.queue_pair->stop();
    if (exchange.shape.shared_queue != nullptr) port_.await_last_receive(number);
    drop_completions();
    connection.queue_pair.reset();
    drop_completions();
    by_number_.erase(number);
    exchange.completions_promised -= most_completions(exchange.shape);
  }
  std::erase(connecting_, &connection);
  connection = {connection.peer, connection.purpose, generation};
}

void ConnectionManager::on_flushed(const QpConnection& connection, const ibv_wc& completion) const {
  if (shared_buffers_ && connection.purpose == Purpose::data && ReceiveBuffers::is_receive(completion))
    shared_buffers_->repost(completion);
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
    connection.hello_interval = first_call_interval;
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
  ud_channel_.send(address_of(connection.peer), bytes_of(hello));
  connection.next_hello = board_.now() + connection.hello_interval;
}

void ConnectionManager::on_traffic(QpConnection& connection) {
  if (connection.state != State::attached) return;
  connection.state = State::ready;
  listener_.on_ready(connection);
}

void ConnectionManager::on_hello(const Hello& hello) {
  if (hello.job_key != board_.key() || hello.sender < 0 || hello.sender >= board_.ranks() ||
      hello.purpose > Purpose::acks) {
    listener_.on_wrong_key();
    return;
  }
  QpConnection& connection = connection_to(hello.sender, hello.purpose);
  const auto ahead = static_cast<std::int16_t>(hello.generation - connection.generation);
  // Only the core changes the epoch, and it learns of the peer's from ack frames.
  if (ahead != 0 && connection.purpose == Purpose::data) return;
  if (ahead > 0) {
    renew(connection, hello.generation);
    // The rail may be waiting for room on the old one.
    want(connection.peer, connection.purpose);
  }
  if (connection.state == State::failed) return;

  if (ahead >= 0 && connection.state == State::detached) {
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
  const JobBoard::Seat& peer = board_.seat(connection.peer);
  if (peer.dead || connection.retries.is_exhausted_by_another_try(peer)) {
    listener_.on_unreachable(connection.peer);
    return false;
  }
  connection.hello_interval = std::min(2 * connection.hello_interval, longest_call_interval);
  send_hello(connection);
  return true;
}

bool ConnectionManager::poll_handshakes() {
  bool was_called = false;
  while (const auto datagram = ud_channel_.receive()) {
    datagram->size == sizeof(Hello) ? on_hello(read_as<Hello>(datagram->data)) : listener_.on_wrong_key();
    was_called = true;
  }
  for (QpConnection* connection : std::exchange(connecting_, {})) {
    if (connection->state == State::failed && connection->purpose == Purpose::acks) {
      renew(*connection, connection->generation + 1);
    } else if (keep_connecting(*connection)) {
      connecting_.push_back(connection);
    }
  }
  return was_called;
}

Rest ConnectionManager::prepare_to_rest(std::vector<pollfd>& wake_on) {
  if (!ud_channel_.arm(wake_on) || !data_.completions.arm(wake_on) || !acks_.completions.arm(wake_on))
    return Rest::none;
  return connecting_.empty() ? Rest::sleep : Rest::doze;
}

} // namespace twinrail::backends::verbs
