#pragma once

#include <functional>

#include "backends/launch/job_board.hpp"
#include "runtime/control/control_socket.hpp"
#include "runtime/control/news.hpp"
#include "runtime/host/rank_info.hpp"

namespace twinrail::runtime {

/// The lead's end of the news. It keeps the lead's board up to date, passes the barriers, and finds the ranks
/// that it no longer hears of.
class NewsHub {
public:
  using Send = std::function<void(core::Rank, const ControlMessage&)>;

  struct Lost {
    core::Rank rank = 0;
    std::string ending; ///< Such as "was cut off: ...".
  };

  NewsHub(const backends::JobBoard& board, const RankInfos& ranks, core::Time peer_timeout, Send send);

  const NewsTimes& times() const { return times_; }
  /// Any message is a sign of life.
  void hear(core::Rank rank, const ControlMessage& message);
  /// Stops the job, and waits no longer for that rank.
  void give_up(core::Rank rank);
  /// Whether the rank is on another node than this process, which may be on one that has no rank.
  bool is_far(core::Rank rank) const { return members_[static_cast<std::size_t>(rank)].is_far; }
  /// The far ranks that have been silent for too long, until they are given up. On the lead's own node,
  /// silence shows only a busy machine.
  std::vector<Lost> find_lost();
  /// Sends a bulletin, if something has changed or a period has passed.
  void publish();

private:
  struct Member {
    std::string host;
    bool is_far = false;
    bool is_first_on_node = false;
    bool is_given_up = false;
    core::Time heard_at{};
    std::uint32_t barriers_reached = 0;
    Bulletin::Change state;
    std::string addresses = std::string(core::max_rails, '\0');
  };

  void change(Member& member, bool is_away, bool dead);

  const backends::JobBoard& board_;
  NewsTimes times_;
  Send send_;
  std::vector<Member> members_;
  std::vector<Bulletin::Change> changes_;
  Bulletin told_;
  core::Time due_at_{};
  AwakeTime time_;
};

} // namespace twinrail::runtime
