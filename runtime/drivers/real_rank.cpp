#include "runtime/drivers/real_rank.hpp"

#include <thread>

namespace twinrail::runtime {
namespace {

using namespace std::chrono_literals;
using backends::Barrier;
using core::Time;

// On shared memory, reading the clock costs as much as a turn, and no timer needs it more often than this.
// On a network a turn can be long.
constexpr int turns_per_upkeep_on_shm = 32;
constexpr int turns_per_upkeep_on_network = 4;

// A sleep overshoots, so the last stretch of one that must end on time is spent watching the clock.
constexpr Time overshoot = 200us;
constexpr Time longest_sleep = 10ms;
// How long a rank that has been told to stop waits for its peers to hear of that too.
constexpr Time longest_wait_after_stop = 2s;

} // namespace

// On a shared core a rank does not spin at all, because that would hold up the peer that it waits for.
RealRank::RealRank(const Job& job, core::Rank rank, RealRails rails, const backends::Sleeper& sleeper,
                   bool shares_its_core, TraceStream* trace, const RunnerFactory& make_runner)
    : board_(job.board), rank_(rank), seat_(job.board.seat(rank)),
      turns_per_upkeep_(job.scenario.uses_network() ? turns_per_upkeep_on_network : turns_per_upkeep_on_shm),
      sleeper_(sleeper), trace_(trace),
      waiter_(&sleeper, shares_its_core ? Time() : Waiter::usual_spin), host_{board_.key(), devices_of(rails),
                                                                              seat_.is_in_application,
                                                                              waiter_},
      session_({job.scenario, rank, rails_.watch(std::move(rails)), *this, latency_, trace,
                job.programs.demand.largest_buffer}),
      runner_(make_runner(session_, host_)), now_(board_.now()) {
  waiter_.add(*this);
}

RankResult RealRank::run() {
  begin();
  proceed();
  return end();
}

void RealRank::begin() {
  meet_without_polling(Barrier::published);
  if (stopping_) return;
  std::ranges::for_each(rails_, &backends::RealRail::check_addresses);
  if (trace_ != nullptr) trace_->file().publish();
  now_ = board_.now();
  turn();
}

bool RealRank::proceed() {
  while (!stopping_) {
    switch (runner_->advance()) {
    case Runner::State::waiting:
      if (runner_->wakes_at() <= now_) now_ = board_.now();
      while (!turn() && !stopping_) {}
      break;
    case Runner::State::in_program:
      // The program is not told of errors that only follow from a stop.
      stopping_ = board_.stop_requested();
      return !stopping_;
    case Runner::State::computing: compute(); break;
    case Runner::State::died: stopping_ = true; break;
    case Runner::State::warmed_up: start_together(); break;
    case Runner::State::finalizing:
      seat_.finished = true;
      meet_at(Barrier::finalizing);
      break;
    case Runner::State::finished:
      seat_.finished = true;
      meet_at(Barrier::end);
      drain();
      return false;
    }
  }
  return false;
}

RankResult RealRank::end() {
  RankResult result = runner_->result();
  result.devices = host_.devices;
  result.posted = std::move(latency_.posted);
  result.completed = std::move(latency_.completed);
  for (const backends::RealRail* rail : rails_) result.networks.push_back(rail->counters());
  // A peer that is still polling would take the closing of this rank's connections for a failure.
  if (!result.died) meet_without_polling(Barrier::reported);
  return result;
}

void RealRank::meet_without_polling(Barrier barrier) {
  board_.arrive(rank_, barrier);
  const Time longest_wait = barrier == Barrier::reported ? longest_wait_after_stop : Time();
  for (const Time since = board_.now();; sleeper_.sleep(longest_sleep)) {
    sleeper_.prepare();
    // In this order, since a rank that cannot open its rails asks to stop and only then gives up its seat.
    const bool has_passed = board_.passed(barrier);
    stopping_ = board_.stop_requested();
    if (has_passed || (stopping_ && board_.now() >= since + longest_wait)) break;
  }
  sleeper_.cancel();
}

/// Peers may still need acks or credits from this rank, so it polls while it waits.
void RealRank::meet_at(Barrier barrier) {
  while (!stopping_ && !session_.settled()) turn();
  if (!stopping_) board_.arrive(rank_, barrier);
  while (!stopping_ && !board_.passed(barrier)) turn();
}

/// Takes what was sent before a barrier, so that its credits are freed and no fault counts it later.
void RealRank::drain() {
  while (!stopping_) {
    const std::uint64_t before = activity();
    runner_->poll(now_);
    if (activity() == before) return;
  }
}

/// The second wait is without polling, or a quick peer's first frames would be taken for warm-up.
void RealRank::start_together() {
  meet_at(Barrier::warmed_up);
  drain();
  if (!stopping_) board_.arrive(rank_, Barrier::start);
  while (!stopping_ && !board_.passed(Barrier::start)) upkeep();
  now_ = board_.now();
  waiter_.note_activity();
  runner_->start(board_.start().value_or(now_));
  // In a trace every call belongs to a turn, so the first calls need one after the start.
  turn();
}

bool RealRank::turn_with_faults() {
  const bool has_completed = runner_->poll(now_ = board_.now());
  obey_faults();
  if (const Time pause_ends = session_.faults()->paused_until(); pause_ends > now_)
    stay_away_until(pause_ends);
  return has_completed;
}

void RealRank::obey_faults() {
  excuse_until(session_.faults()->excuses_until());
  stopping_ = stopping_ || session_.faults()->killed();
}

void RealRank::compute() {
  const Time end = board_.now() + runner_->compute_time();
  excuse_until(end);
  stay_away_until(end);
  stopping_ = stopping_ || board_.stop_requested();
  if (!stopping_ && runner_->computes_next()) return;
  now_ = board_.now();
  turn();
}

void RealRank::excuse_until(Time end) {
  if (end.count() > seat_.busy_until.load()) seat_.busy_until = end.count();
}

/// Does not poll, but still lets timed faults fire.
void RealRank::stay_away_until(Time end) {
  models::FaultInjector* faults = session_.faults();
  for (now_ = board_.now(); now_ < end && !stopping_; now_ = board_.now()) {
    if (trace_ != nullptr) trace_->flush_if_stale(now_);
    const Time left = std::min(end, faults != nullptr ? faults->next_firing() : core::never) - now_;
    if (left > overshoot) std::this_thread::sleep_for(std::min(left - overshoot, longest_sleep));
    stopping_ = board_.stop_requested();
    if (faults == nullptr) continue;
    faults->advance(now_);
    obey_faults();
    end = std::max(end, faults->paused_until());
  }
}

void RealRank::upkeep() {
  turns_until_upkeep_ = turns_per_upkeep_;
  now_ = board_.now();
  stopping_ = stopping_ || board_.stop_requested();
  seat_.progress.store(session_.progress_count(), std::memory_order_relaxed);
  seat_.polls.store(seat_.polls.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  seat_.delivered.store(session_.delivered(), std::memory_order_relaxed);
  excuse_until(runner_->excused_until());
  // With every rail to a peer down, the protocol needs `peer_timeout` to find out whether that will last.
  if (std::exchange(outages_, session_.outages()) < session_.outages())
    excuse_until(now_ + session_.scenario().protocol.peer_timeout * 9 / 8);
  if (trace_ != nullptr) trace_->flush_if_stale(now_);
  if (waiter_.step(now_)) now_ = board_.now();
}

void RealRank::prepare_to_sleep(Waiter::Sleep& sleep) {
  for (backends::RealRail* rail : rails_)
    sleep.rest = std::min(sleep.rest, rail->prepare_to_rest(sleep.wake_on));
  const Time wake_by = runner_->wakes_at() - std::min(waiter_.spin(), overshoot);
  if (wake_by <= now_) sleep.rest = backends::Rest::none;
  const Time next_fault = session_.faults() != nullptr ? session_.faults()->next_firing() : core::never;
  sleep.at_most = std::min(sleep.at_most, std::min({session_.next_deadline(), next_fault, wake_by}) - now_);
}

} // namespace twinrail::runtime
