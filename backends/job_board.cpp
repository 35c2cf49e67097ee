#include "backends/job_board.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

namespace twinrail::backends {

// Not std::atomic::wait, which has no timeout and does not reach other processes.
void Doorbell::sleep(core::Time at_most) {
  const auto nanoseconds =
      std::chrono::ceil<std::chrono::nanoseconds>(std::max(at_most, core::Time::zero())).count();
  const timespec timeout{nanoseconds / std::nano::den, nanoseconds % std::nano::den};
  syscall(SYS_futex, &sleeping_, FUTEX_WAIT, 1, &timeout);
  cancel();
}

void Doorbell::wake() {
  if (sleeping_.exchange(0) != 0) syscall(SYS_futex, &sleeping_, FUTEX_WAKE, 1);
}

JobBoard::JobBoard(core::Rank ranks)
    : ranks_(ranks), memory_(sizeof(Common) + static_cast<std::size_t>(ranks) * sizeof(Seat)) {}

void JobBoard::arrive(core::Rank rank, Barrier barrier) const {
  seat(rank).barriers_reached = static_cast<std::uint32_t>(barrier);
  release_barrier_if_complete();
}

void JobBoard::release_barrier_if_complete() const {
  std::uint32_t reached = UINT32_MAX;
  for (core::Rank rank = 0; rank < ranks_; ++rank) {
    if (!seat(rank).dead) reached = std::min(reached, seat(rank).barriers_reached.load());
  }
  std::uint32_t before = reached - 1;
  if (reached == 0 || common().barriers_passed != before) return;
  core::Time::rep unset = 0;
  if (reached == static_cast<std::uint32_t>(Barrier::start))
    common().start.compare_exchange_strong(unset, now().count());
  common().barriers_passed.compare_exchange_strong(before, reached);
  ring_all();
}

std::optional<core::Time> JobBoard::start() const {
  return passed(Barrier::start) ? std::optional(core::Time(common().start.load())) : std::nullopt;
}

void JobBoard::declare_dead(core::Rank rank) const {
  seat(rank).dead = true;
  ++common().deaths;
  release_barrier_if_complete();
  ring_all();
}

void JobBoard::request_stop() const {
  common().stop = true;
  ring_all();
}

void JobBoard::ring_all() const {
  for (core::Rank rank = 0; rank < ranks_; ++rank) seat(rank).doorbell.ring();
}

} // namespace twinrail::backends
