#include "runtime/launch/relay.hpp"

#include "backends/rail/rail_header.hpp"

namespace twinrail::runtime {
namespace {

using namespace std::chrono_literals;
using backends::Barrier;
using core::Rank;
using core::Time;

// Rounds disturb the ranks, and the launcher keeps what they carry. So they grow rarer as a run goes on.
constexpr Time shortest_period = 250ms;
constexpr Time longest_period = 10s;
constexpr int rounds_in_a_run_so_far = 20;

} // namespace

struct Relay::News {
  std::uint64_t polls = 0;
  std::uint64_t progress = 0;
  std::uint64_t delivered = 0;
  Time::rep busy_for = 0; ///< Nodes share no clock.
  std::uint16_t barriers_reached = 0;
  bool has_trace_blocks = false;
  bool is_in_application = false;
  bool dead = false;
  bool finished = false;
  bool ended = false;
  bool stop = false;
};

/// A round ends when the last rank joins it. Those who wait join at once, so it ends as soon as all do.
bool Relay::has_urgent_news(const Supervisor& supervisor) const {
  const auto reached = static_cast<Barrier>(board_.seat(launch_.rank()).barriers_reached.load());
  return supervisor.all_ended() || (board_.spans_nodes() && !board_.passed(reached));
}

std::string Relay::tell(bool has_ended, bool has_trace_blocks) {
  const backends::JobBoard::Seat& seat = board_.seat(launch_.rank());
  const News news{seat.polls,
                  seat.progress,
                  seat.delivered,
                  seat.busy_until - board_.now().count(),
                  static_cast<std::uint16_t>(seat.barriers_reached),
                  has_trace_blocks,
                  seat.is_in_application,
                  seat.dead,
                  seat.finished,
                  has_ended,
                  board_.stop_requested()};
  std::string text(core::text_in(backends::bytes_of(news)));
  if (news.barriers_reached > 0 && !std::exchange(has_told_addresses_, true))
    text.append(reinterpret_cast<const char*>(&seat.addresses), sizeof(seat.addresses));
  return text;
}

/// Each of a node's supervisors does this, with the same values.
void Relay::copy_to_seat(Rank rank, const News& news, std::string_view addresses) const {
  backends::JobBoard::Seat& seat = board_.seat(rank);
  if (addresses.size() == sizeof(seat.addresses))
    std::memcpy(&seat.addresses, addresses.data(), addresses.size());
  seat.polls = news.polls;
  seat.progress = news.progress;
  seat.delivered = news.delivered;
  seat.is_in_application = news.is_in_application;
  seat.busy_until = board_.now().count() + news.busy_for;
  seat.finished = news.finished;
  if (news.dead) board_.declare_dead(rank);
}

bool Relay::next_round(Supervisor& supervisor) {
  const Time period = std::clamp(board_.now() / rounds_in_a_run_so_far, shortest_period, longest_period);
  const Time due = board_.now() + period;
  do {
    supervisor.attend(board_.passed(Barrier::start) && !supervisor.all_ended() ? Supervisor::look_every
                                                                               : 1ms);
  } while (board_.now() < due && !has_urgent_news(supervisor));

  const std::string blocks = trace_ != nullptr && !launch_.is_lead() ? trace_->take_spooled() : "";
  const std::vector<std::string> round =
      launch_.exchange(tell(supervisor.all_ended(), !blocks.empty()), period);
  std::uint32_t barriers_reached = UINT32_MAX;
  bool all_ended = true;
  bool has_trace_blocks = false;
  for (Rank rank = 0; rank < board_.ranks(); ++rank) {
    const std::string_view text = round[static_cast<std::size_t>(rank)];
    const auto news = backends::read_as<News>(core::bytes_in(text).data);
    if (news.stop) board_.request_stop();
    if (!is_local_[static_cast<std::size_t>(rank)]) copy_to_seat(rank, news, text.substr(sizeof(News)));
    if (!news.dead) barriers_reached = std::min<std::uint32_t>(barriers_reached, news.barriers_reached);
    all_ended = all_ended && news.ended;
    has_trace_blocks = has_trace_blocks || news.has_trace_blocks;
  }
  if (barriers_reached != UINT32_MAX) board_.pass(static_cast<Barrier>(barriers_reached));
  if (!has_trace_blocks) return !all_ended;
  for (const std::string& theirs : launch_.gather(blocks)) trace_->append(theirs);
  return true;
}

} // namespace twinrail::runtime
