#pragma once

#include "backends/posix/text_socket.hpp"
#include "runtime/communicator/driver.hpp"
#include "runtime/host/job.hpp"
#include "runtime/joining/connection_poller.hpp"
#include "runtime/joining/connection_result.hpp"

namespace twinrail {
namespace runtime {

/// One end of a connection, with its rails open, while the two ends agree on it.
struct ConnectionEnd {
  ConnectionEnd(scenarios::Scenario given, Rank own_rank, Rank rank_for_devices,
                const backends::JobBoard::Job& identity, const backends::MemorySource& memory);

  scenarios::Scenario scenario;
  Rank rank;
  Job job;
  RealRails rails; ///< Until the session takes them.

  // Only at the accepting end.
  Rank rank_in_job = 0;
  std::shared_ptr<AcceptedConnections> accepted;
};

} // namespace runtime

/// A connection is a job of two ranks. In place of a supervisor it has the socket over which it was set up.
/// That carries heartbeats, and its closing tells that the other end is gone.
class Connection::State final : public Communicator::Driver,
                                private runtime::Session::Client,
                                private scenarios::Clock {
public:
  State(std::shared_ptr<runtime::ConnectionPoller> poller, std::unique_ptr<runtime::ConnectionEnd> end,
        backends::TextSocket socket);
  ~State() override;

  /// Gives the protocol a turn. Returns a count that grows whenever something has happened.
  std::uint64_t serve();
  void leave();

private:
  runtime::Session& session() override { return session_; }
  runtime::Session::Request& post(const scenarios::Operation& operation) override;
  bool wait_until(const std::function<bool()>& holds, core::Time timeout) override {
    return poller_->wait_until(holds, timeout);
  }
  void poll_once() override {
    if (!session_.is_closed()) serve();
  }
  core::Time now() override { return board().now(); }

  const backends::JobBoard& board() const { return end_->job.board; }
  Rank peer() const { return 1 - end_->rank; }
  bool is_peer_gone() const { return board().seat(peer()).dead; }
  void attend_to_socket(core::Time time);
  void stop_sending();
  void close();
  void judge(runtime::RankResult own);

  std::shared_ptr<runtime::ConnectionPoller> poller_;
  std::unique_ptr<runtime::ConnectionEnd> end_;
  std::optional<backends::TextSocket> socket_;
  std::unique_ptr<runtime::TraceFile> trace_file_;
  std::unique_ptr<runtime::TraceStream> trace_;
  runtime::SampledLatency latency_;
  runtime::RealRailView rails_;
  runtime::Session session_;
  int exceptions_at_start_ = std::uncaught_exceptions();

  core::Time socket_attended_at_{};
  std::optional<core::Time> socket_closed_at_;
  bool is_done_sending_ = false;
  bool is_peer_leaving_ = false;
  runtime::RankResult connecting_end_{.rank =
                                          runtime::connecting_rank}; ///< As the accepting end has been told.
};

} // namespace twinrail
