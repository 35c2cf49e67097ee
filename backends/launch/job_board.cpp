#include "backends/launch/job_board.hpp"

#include <algorithm>
#include <random>

namespace twinrail::backends {
namespace {

/// The first process to get here decides the value.
template <class T> T set_once(std::atomic<T>& shared, T proposal) {
  T unset = 0;
  return shared.compare_exchange_strong(unset, proposal) ? proposal : unset;
}

} // namespace

std::uint64_t JobBoard::new_key() {
  std::random_device entropy("/dev/urandom");
  return std::uniform_int_distribution<std::uint64_t>()(entropy);
}

JobBoard::JobBoard(const Job& job, const MemorySource& source)
    : job_(job), memory_(source(sizeof(Common) + static_cast<std::size_t>(job.ranks) * sizeof(Seat))),
      origin_(Clock::duration(set_once(common().origin, Clock::now().time_since_epoch().count()))) {}

void JobBoard::arrive(core::Rank rank, Barrier barrier) const {
  seat(rank).barriers_reached = static_cast<std::uint32_t>(barrier);
  release_barrier_if_complete();
}

void JobBoard::release_barrier_if_complete() const {
  if (spans_nodes()) return;
  std::uint32_t reached = UINT32_MAX;
  for (core::Rank rank = 0; rank < ranks(); ++rank) {
    if (!seat(rank).dead) reached = std::min(reached, seat(rank).barriers_reached.load());
  }
  if (reached != UINT32_MAX) pass(static_cast<Barrier>(reached));
}

void JobBoard::pass(Barrier barrier) const {
  if (barrier >= Barrier::start && !start()) set_once(common().start, now().count());
  const auto count = static_cast<std::uint32_t>(barrier);
  for (std::uint32_t before = common().barriers_passed; before < count;) {
    if (!common().barriers_passed.compare_exchange_strong(before, count)) continue;
    ring_all();
    return;
  }
}

std::optional<core::Time> JobBoard::start() const {
  const core::Time at(common().start.load());
  return at > core::Time::zero() ? std::optional(at) : std::nullopt;
}

void JobBoard::declare_dead(core::Rank rank) const {
  if (seat(rank).dead.exchange(true)) return;
  ++common().deaths;
  release_barrier_if_complete();
  ring_all();
}

bool JobBoard::has_polled(core::Rank rank, std::uint64_t& polls_seen) const {
  if (common().news_lasts_until != 0 && !is_here(rank))
    return !seat(rank).is_away || now().count() > common().news_lasts_until;
  const std::uint64_t polls = seat(rank).polls;
  return std::exchange(polls_seen, polls) != polls;
}

void JobBoard::request_stop() const {
  if (!common().stop.exchange(true)) ring_all();
}

void JobBoard::ring_all() const {
  for (core::Rank rank = 0; rank < ranks(); ++rank) seat(rank).doorbell.ring();
}

} // namespace twinrail::backends
