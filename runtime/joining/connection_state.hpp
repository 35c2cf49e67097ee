#pragma once

#include "backends/posix/text_socket.hpp"
#include "core/endpoint/endpoint.hpp"
#include "runtime/application/driver.hpp"
#include "runtime/joining/lobby.hpp"
#include "runtime/host/job.hpp"

namespace twinrail {
namespace scenarios {

/// One end of a job of two ranks, with its rails open.
struct Attachment {
  Attachment(Scenario given, Rank own_rank, Rank rank_for_devices, const backends::JobBoard::Job& identity,
             const backends::MemorySource& memory);

  Scenario scenario;
  Rank rank;
  Job job;
  RealRails rails;
};

} // namespace scenarios

/// A connection is a job of its own. In place of a supervisor it has the socket over which it was set up,
/// which carries signs of life, and tells by closing that the other end is gone.
class Connection::State final : public Communicator::Driver {
public:
  State(std::shared_ptr<scenarios::Lobby> lobby, std::unique_ptr<scenarios::Attachment> attachment,
        backends::TextSocket socket);
  ~State() override;

  /// Gives the protocol a turn, and says whether there was news.
  bool serve();
  void leave();

private:
  void begin(const scenarios::Operation& operation) override;
  void wait_until(const std::function<bool()>& holds) override;

  const backends::JobBoard& board() const { return attachment_->job.board; }
  Rank peer() const { return 1 - rank; }
  bool is_peer_gone() const { return board().seat(peer()).dead; }
  void attend_to_socket(core::Time now);
  void close();

  std::shared_ptr<scenarios::Lobby> lobby_;
  std::unique_ptr<scenarios::Attachment> attachment_;
  std::optional<backends::TextSocket> socket_;
  std::optional<core::Endpoint> endpoint_; ///< Until it has left.
  int exceptions_at_start_ = std::uncaught_exceptions();

  std::uint64_t activity_ = 0;
  core::Time socket_attended_at_{};
  std::optional<core::Time> socket_closed_at_;
  bool is_done_sending_ = false;
  bool is_peer_leaving_ = false;
};

} // namespace twinrail
