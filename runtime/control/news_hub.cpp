#include "runtime/control/news_hub.hpp"

#include <fmt/core.h>

#include "reports/units.hpp"

namespace twinrail::runtime {

NewsHub::NewsHub(const backends::JobBoard& board, const RankInfos& ranks, core::Time peer_timeout, Send send)
    : board_(board), times_(peer_timeout), send_(std::move(send)) {
  // A rank's first news waits until it has read the scenario.
  constexpr core::Time time_to_start = std::chrono::seconds(60);
  const std::string own_node = backends::Placement::node_identity();
  for (core::Rank rank = 0; const RankPlace& place : places_of(ranks)) {
    const RankInfo& info = ranks[members_.size()];
    members_.push_back({.host = info.host,
                        .is_far = info.node != own_node,
                        .is_first_on_node = place.first_on_node == rank,
                        .heard_at = time_to_start,
                        .state = {rank}});
    ++rank;
  }
}

void NewsHub::hear(core::Rank rank, const ControlMessage& message) {
  Member& member = members_[static_cast<std::size_t>(rank)];
  member.heard_at = time_.now();
  if (message.type != ControlMessage::Type::news) return;
  const auto news = message.as<RankNews>();
  if (message.body.size() > sizeof(news)) member.addresses = message.body.substr(sizeof(news));
  member.barriers_reached = news.barriers_reached;
  if (news.stop) board_.request_stop();
  change(member, news.is_away, member.state.dead || news.dead);
  if (board_.is_here(rank)) return;
  backends::JobBoard::Seat& seat = board_.seat(rank);
  seat.progress = news.progress;
  seat.delivered = news.delivered;
  seat.is_in_application = news.is_in_application;
  seat.busy_until = board_.now().count() + news.busy_for;
  seat.finished = news.finished;
}

void NewsHub::change(Member& member, bool is_away, bool dead) {
  if (is_away == member.state.is_away && dead == member.state.dead) return;
  member.state = {member.state.rank, is_away, dead};
  if (dead) board_.declare_dead(member.state.rank);
  if (board_.spans_nodes()) changes_.push_back(member.state);
}

void NewsHub::give_up(core::Rank rank) {
  Member& member = members_[static_cast<std::size_t>(rank)];
  member.is_given_up = true;
  board_.request_stop();
  change(member, false, true);
}

std::vector<NewsHub::Lost> NewsHub::find_lost() {
  const core::Time now = time_.advance_to(board_.now());
  std::vector<Lost> lost;
  for (Member& member : members_) {
    if (now > member.heard_at + times_.lasts) change(member, false, member.state.dead);
    if (!member.is_far || member.is_given_up || now <= member.heard_at + times_.lost_after) continue;
    lost.push_back({member.state.rank, fmt::format("was cut off: nothing has come from {} for {}",
                                                   member.host, reports::format_time(times_.lost_after))});
  }
  return lost;
}

void NewsHub::publish() {
  std::uint32_t reached = UINT32_MAX;
  for (const Member& member : members_) {
    if (!member.state.dead) reached = std::min(reached, member.barriers_reached);
  }
  const Bulletin bulletin{reached != UINT32_MAX ? reached : told_.barriers_passed,
                          static_cast<std::uint32_t>(changes_.size()), board_.stop_requested(), true};
  const bool is_due = board_.now() >= due_at_ || bulletin.stop != told_.stop;
  if (!is_due && changes_.empty() && bulletin.barriers_passed == told_.barriers_passed) return;
  if (is_due) due_at_ = board_.now() + times_.period;

  ControlMessage whole = ControlMessage::of(ControlMessage::Type::bulletin, bulletin);
  for (const Bulletin::Change& each : std::exchange(changes_, {}))
    whole.body.append(reinterpret_cast<const char*>(&each), sizeof(each));
  if (told_.barriers_passed == 0 && bulletin.barriers_passed > 0 && board_.spans_nodes()) {
    for (const Member& member : members_) whole.body += member.addresses;
  }
  told_ = bulletin;
  // A node's ranks share a board, so the others need only a sign of life. The lead's own rank comes last,
  // since it hears soonest.
  const ControlMessage brief =
      ControlMessage::of(ControlMessage::Type::bulletin, Bulletin{.stop = bulletin.stop});
  for (auto member = members_.rbegin(); member != members_.rend(); ++member) {
    if (member->is_first_on_node || is_due)
      send_(member->state.rank, member->is_first_on_node ? whole : brief);
  }
  // The lead of an MPI program has a board that no reporter keeps.
  board_.pass(static_cast<backends::Barrier>(bulletin.barriers_passed));
}

} // namespace twinrail::runtime
