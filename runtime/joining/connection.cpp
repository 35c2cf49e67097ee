#include <fmt/core.h>

#include "runtime/joining/connection_state.hpp"

namespace twinrail {
namespace {

using namespace std::chrono_literals;

constexpr core::Time heartbeat_period = 5ms;
/// How long the last acks and frames have to arrive, once the socket has closed.
constexpr core::Time longest_linger = 250ms;
constexpr std::string_view leaving_notice = "leaving";

/// A connection's messages are an application's, so they are checked and recorded as such.
scenarios::Scenario with_application(scenarios::Scenario scenario) {
  scenario.workload = scenarios::ApplicationCall{"connection"};
  return scenario;
}

} // namespace

runtime::ConnectionEnd::ConnectionEnd(scenarios::Scenario given, Rank own_rank, Rank rank_for_devices,
                                      const backends::JobBoard::Job& identity,
                                      const backends::MemorySource& memory)
    : scenario(with_application(std::move(given))), rank(own_rank), job(scenario, identity, memory) {
  job.board.seat(rank).pid = getpid();
  rails = job.open_rails(rank, rank_for_devices);
}

Connection::State::State(std::shared_ptr<runtime::ConnectionPoller> poller,
                         std::unique_ptr<runtime::ConnectionEnd> end, backends::TextSocket socket)
    : poller_(std::move(poller)), end_(std::move(end)), socket_(std::move(socket)),
      trace_file_(end_->scenario.trace_file ? std::make_unique<runtime::TraceFile>(end_->scenario, 1)
                                            : nullptr),
      trace_(trace_file_ ? std::make_unique<runtime::TraceStream>(*trace_file_, 0) : nullptr),
      session_(
          {end_->scenario, end_->rank, rails_.watch(std::move(end_->rails)), *this, latency_, trace_.get()}) {
  if (trace_file_) trace_file_->publish();
  session_.attach(*this);
  session_.start(board().now());
  poller_->add(*this);
}

Connection::State::~State() {
  try {
    // A process that is failing does not wait for its peer.
    std::uncaught_exceptions() > exceptions_at_start_ ? close() : leave();
  } catch (const std::exception& error) {
    poller_->remove(*this);
    if (end_->accepted)
      end_->accepted->errors.add(
          fmt::format("Rank {} could not close a connection: {}.", end_->rank_in_job, error.what()));
  }
}

runtime::Session::Request& Connection::State::post(const scenarios::Operation& operation) {
  scenarios::Operation to_peer = operation;
  if (to_peer.envelope.peer == any_source) to_peer.envelope.peer = peer();
  if (!session_.is_closed()) serve();
  runtime::Session::Request& request = session_.post_and_hold(to_peer);
  session_.check_completed();
  return request;
}

std::uint64_t Connection::State::serve() {
  const core::Time time = now();
  if (socket_ && time >= socket_attended_at_ + heartbeat_period) attend_to_socket(time);
  session_.progress(time);
  session_.check_completed();
  if (trace_) trace_->flush_if_stale(time);
  return session_.progress_count() + rails_.activity();
}

void Connection::State::attend_to_socket(core::Time time) {
  socket_attended_at_ = time;
  while (const auto line = socket_->next_line()) {
    ++board().seat(peer()).polls;
    is_peer_leaving_ = is_peer_leaving_ || *line == leaving_notice;
    if (!end_->accepted || !line->starts_with('{')) continue;
    if (auto result = runtime::parse_result_line(*line, end_->scenario)) connecting_end_ = std::move(*result);
  }
  if (socket_->why_closed().empty()) {
    if (!is_done_sending_ && !socket_->has_unsent()) socket_->send_line("");
    return;
  }
  if (!socket_closed_at_) socket_closed_at_ = time;
  if (!session_.settled() && time < *socket_closed_at_ + longest_linger) return;
  stop_sending();
  board().declare_dead(peer());
  socket_.reset();
}

void Connection::State::stop_sending() {
  if (std::exchange(is_done_sending_, true) || !socket_) return;
  if (!end_->accepted) socket_->send_line(runtime::result_line(session_.result()));
  socket_->stop_sending();
}

void Connection::State::leave() {
  if (session_.is_closed()) return;
  if (socket_) socket_->send_line(leaving_notice);
  // If both are leaving, nobody will receive what is left.
  poller_->wait_until([this] { return session_.settled() || is_peer_leaving_ || is_peer_gone(); });
  stop_sending();
  // The peer may still be owed acks.
  poller_->wait_until([this] { return is_peer_gone(); }, longest_linger);
  close();
}

void Connection::State::close() {
  if (session_.is_closed()) return;
  poller_->remove(*this);
  socket_.reset();
  // The protocol revokes all memory that it has exposed to a peer when it finds that peer dead.
  board().declare_dead(peer());
  for (std::uint64_t before = serve(), after = serve(); after != before; after = serve()) before = after;
  runtime::RankResult own = session_.result();
  session_.close();
  if (end_->accepted) judge(std::move(own));
}

void Connection::State::judge(runtime::RankResult own) {
  reports::Result result = judge_connection(end_->scenario, std::move(own), std::move(connecting_end_),
                                            now() - session_.started_at());
  runtime::AcceptedConnections& accepted = *end_->accepted;
  accepted.totals += {0, result.messages.delivered, result.counters.retransmits, result.faults};
  for (const std::string& sentence : result.diagnosis)
    accepted.violations.add(
        fmt::format("On a connection that rank {} accepted: {}", end_->rank_in_job, sentence));
  if (!trace_) return;
  trace_->close();
  trace_file_->finish(result, {});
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
