#include "runtime/control/news_reporter.hpp"

#include <cstring>

namespace twinrail::runtime {
namespace {

using backends::JobBoard;

/// Each is a byte with its size, and then its bytes.
void append_addresses(const JobBoard::Seat& seat, std::string& to) {
  for (const JobBoard::Address& address : seat.addresses)
    to.append(1, static_cast<char>(address.size))
        .append(reinterpret_cast<const char*>(address.bytes.data()), address.size);
}

void take_addresses(std::string_view& from, JobBoard::Seat* seat) {
  for (std::size_t rail = 0; rail < core::max_rails; ++rail) {
    const auto size = static_cast<std::uint8_t>(from.at(0));
    if (seat != nullptr) {
      JobBoard::Address& address = seat->addresses[rail];
      address.size =
          from.substr(1, size).copy(reinterpret_cast<char*>(address.bytes.data()), address.bytes.size());
    }
    from = from.substr(1 + std::size_t{size});
  }
}

} // namespace

std::optional<ControlMessage> NewsReporter::next_news() {
  const JobBoard::Seat& seat = board_.seat(rank_);
  const core::Time now = board_.now();
  const bool is_due = now >= due_at_;
  const RankNews news{seat.progress,
                      seat.delivered,
                      seat.busy_until - now.count(),
                      seat.barriers_reached,
                      is_due ? !board_.has_polled(rank_, polls_seen_) : told_.is_away,
                      seat.is_in_application,
                      seat.dead,
                      seat.finished,
                      board_.stop_requested()};
  if (!is_due && news.barriers_reached == told_.barriers_reached && news.dead == told_.dead &&
      news.stop == told_.stop)
    return std::nullopt;
  if (is_due) due_at_ = now + times_.period;
  ControlMessage message = ControlMessage::of(ControlMessage::Type::news, news);
  if (std::exchange(told_, news).barriers_reached == 0 && news.barriers_reached > 0)
    append_addresses(seat, message.body);
  return message;
}

void NewsReporter::apply(const ControlMessage& message) {
  heard_at_ = time_.advance_to(board_.now());
  const auto bulletin = message.as<Bulletin>();
  // First, since a rank that cannot open its rails asks to stop and only then gives up its seat.
  if (bulletin.stop) board_.request_stop();
  std::string_view rest = std::string_view(message.body).substr(sizeof(Bulletin));
  for (std::uint32_t count = 0; count < bulletin.changes; ++count) {
    Bulletin::Change change;
    rest.remove_prefix(rest.copy(reinterpret_cast<char*>(&change), sizeof(change)));
    board_.seat(change.rank).is_away = change.is_away;
    if (change.dead) board_.declare_dead(change.rank);
  }
  for (core::Rank rank = 0; !rest.empty(); ++rank)
    take_addresses(rest, board_.is_here(rank) ? nullptr : &board_.seat(rank));
  if (bulletin.is_whole) board_.trust_news_until(board_.now() + times_.lasts);
  board_.pass(static_cast<backends::Barrier>(bulletin.barriers_passed));
}

} // namespace twinrail::runtime
