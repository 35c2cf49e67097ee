#include "runtime/joining/connection_state.hpp"
#include "runtime/workload/workload_runner.hpp"

namespace twinrail {
namespace {

using namespace std::chrono_literals;

constexpr core::Time heartbeat_period = 5ms;
/// How long the last acks and frames have to arrive, once the socket has closed.
constexpr core::Time longest_linger = 250ms;
/// Any other line is a sign of life.
constexpr std::string_view leaving_notice = "leaving";

} // namespace

scenarios::Attachment::Attachment(Scenario given, Rank own_rank, Rank rank_for_devices,
                                  const backends::JobBoard::Job& identity,
                                  const backends::MemorySource& memory)
    : scenario(std::move(given)), rank(own_rank), job(scenario, identity, memory) {
  job.board.seat(rank).pid = getpid();
  rails = job.open_rails(rank, rank_for_devices);
}

Connection::State::State(std::shared_ptr<scenarios::Lobby> lobby,
                         std::unique_ptr<scenarios::Attachment> attachment, backends::TextSocket socket)
    : Driver(attachment->rank, 2, attachment->scenario.protocol), lobby_(std::move(lobby)),
      attachment_(std::move(attachment)), socket_(std::move(socket)) {
  std::vector<core::Rail*> rails;
  for (const auto& rail : attachment_->rails) rails.push_back(rail.get());
  endpoint_.emplace(endpoint_config(attachment_->scenario, rank, rails));
  lobby_->add(*this);
}

Connection::State::~State() {
  try {
    // A process that is failing does not wait for its peer.
    std::uncaught_exceptions() > exceptions_at_start_ ? close() : leave();
  } catch (const std::exception&) {
    lobby_->remove(*this);
  }
}

void Connection::State::begin(const scenarios::Operation& operation) {
  core::Envelope envelope = operation.envelope;
  if (envelope.peer == any_source) envelope.peer = peer();
  if (!endpoint_) {
    receipts().statuses.push_back(
        {.envelope = envelope, .error = core::Error::peer_failed, .cookie = operation.step});
    return take_receipts();
  }
  serve();
  if (is_send(operation.verb)) {
    endpoint_->send(envelope, {operation.data, operation.size}, core::SendMode::standard, operation.step);
  } else if (is_receive(operation.verb)) {
    endpoint_->receive(envelope, {operation.data, operation.size}, operation.step);
  } else {
    endpoint_->probe(envelope, operation.step);
  }
}

void Connection::State::wait_until(const std::function<bool()>& holds) { lobby_->wait_until(holds); }

bool Connection::State::serve() {
  const core::Time now = board().now();
  if (socket_ && now >= socket_attended_at_ + heartbeat_period) attend_to_socket(now);
  endpoint_->progress(now);
  while (const core::Status* status = endpoint_->collect_any()) receipts().statuses.push_back(*status);
  take_receipts();

  std::uint64_t activity = 0;
  for (const auto& rail : attachment_->rails) activity += rail->activity();
  return std::exchange(activity_, activity) != activity;
}

void Connection::State::attend_to_socket(core::Time now) {
  socket_attended_at_ = now;
  while (const auto line = socket_->next_line()) {
    ++board().seat(peer()).polls;
    is_peer_leaving_ = is_peer_leaving_ || *line == leaving_notice;
  }
  if (socket_->why_closed().empty()) {
    if (!is_done_sending_ && !socket_->has_unsent()) socket_->send_line("");
    return;
  }
  if (!socket_closed_at_) socket_closed_at_ = now;
  if (!endpoint_->settled() && now < *socket_closed_at_ + longest_linger) return;
  board().declare_dead(peer());
  socket_.reset();
}

void Connection::State::leave() {
  if (!endpoint_) return;
  if (socket_) socket_->send_line(leaving_notice);
  // If both are leaving, nobody will receive what is left.
  lobby_->wait_until([this] { return endpoint_->settled() || is_peer_leaving_ || is_peer_gone(); });
  is_done_sending_ = true;
  if (socket_) socket_->stop_sending();
  // The peer may still be owed acks.
  lobby_->wait_until([this] { return is_peer_gone(); }, longest_linger);
  close();
}

/// The protocol takes back all memory that it has exposed to a peer when it finds that one dead.
void Connection::State::close() {
  if (!endpoint_) return;
  lobby_->remove(*this);
  socket_.reset();
  board().declare_dead(peer());
  while (serve()) {}
  for (const core::Audit::OpenRequest& request : endpoint_->audit().requests)
    receipts().statuses.push_back(
        {.envelope = request.envelope, .error = core::Error::peer_failed, .cookie = request.cookie});
  take_receipts();
  endpoint_.reset();
  attachment_->rails.clear();
}

Connection::Connection(std::unique_ptr<State> state) : Communicator(state.get()), state_(std::move(state)) {}

Connection::Connection(Connection&& other) noexcept
    : Communicator(std::exchange(other.driver_, nullptr)), state_(std::move(other.state_)) {}

Connection& Connection::operator=(Connection&& other) noexcept {
  driver_ = std::exchange(other.driver_, nullptr);
  state_ = std::move(other.state_);
  return *this;
}

Connection::~Connection() = default;

void Connection::leave() {
  if (state_) state_->leave();
}

} // namespace twinrail
