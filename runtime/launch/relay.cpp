#include "runtime/launch/relay.hpp"

#include "backends/rail/rail_header.hpp"
#include "runtime/host/seat_news.hpp"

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
  SeatNews seat;
  bool has_trace_blocks = false;
  bool ended = false;
  std::array<bool, 6> unused{};
};

/// A round ends when the last rank joins it. Those who wait join at once, so it ends as soon as all do.
bool Relay::has_urgent_news(const Supervisor& supervisor) const {
  const auto reached = static_cast<Barrier>(board_.seat(launch_.rank()).barriers_reached.load());
  return supervisor.all_ended() || (board_.spans_nodes() && !board_.passed(reached));
}

std::string Relay::tell(bool has_ended, bool has_trace_blocks) {
  const News news{SeatNews::of(board_, launch_.rank()), has_trace_blocks, has_ended};
  std::string text(core::text_in(backends::bytes_of(news)));
  if (news.seat.barriers_reached > 0 && !std::exchange(has_told_addresses_, true))
    text += SeatNews::addresses_of(board_, launch_.rank());
  return text;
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
    if (news.seat.stop) board_.request_stop();
    if (!is_local_[static_cast<std::size_t>(rank)]) news.seat.copy_to(board_, text.substr(sizeof(News)));
    if (!news.seat.dead) barriers_reached = std::min(barriers_reached, news.seat.barriers_reached);
    all_ended = all_ended && news.ended;
    has_trace_blocks = has_trace_blocks || news.has_trace_blocks;
  }
  if (barriers_reached != UINT32_MAX) board_.pass(static_cast<Barrier>(barriers_reached));
  if (!has_trace_blocks) return !all_ended;
  for (const std::string& theirs : launch_.gather(blocks)) trace_->append(theirs);
  return true;
}

} // namespace twinrail::runtime
