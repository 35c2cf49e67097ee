#pragma once

#include "backends/launch/job_board.hpp"
#include "runtime/control/control_socket.hpp"
#include "runtime/control/news.hpp"

namespace twinrail::runtime {

/// The end of the news that is with a rank.
class NewsReporter {
public:
  NewsReporter(const backends::JobBoard& board, core::Rank rank, core::Time peer_timeout)
      : board_(board), rank_(rank), times_(peer_timeout) {}

  const NewsTimes& times() const { return times_; }
  /// Nothing unless a period has passed, or something has happened that others wait for.
  std::optional<ControlMessage> next_news();
  void apply(const ControlMessage& message);
  /// It waits twice as long as the lead does, which so gets to report first.
  bool has_lost_lead() { return time_.advance_to(board_.now()) > heard_at_ + 2 * times_.lost_after; }

private:
  const backends::JobBoard& board_;
  core::Rank rank_;
  NewsTimes times_;
  RankNews told_;
  core::Time due_at_{};
  std::uint64_t polls_seen_ = 0;
  AwakeTime time_;
  core::Time heard_at_{};
};

} // namespace twinrail::runtime
