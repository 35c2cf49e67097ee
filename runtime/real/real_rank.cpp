#include "runtime/real/real_rank.hpp"

#include <thread>

namespace twinrail::scenarios {
namespace {

using namespace std::chrono_literals;
using backends::Barrier;
using core::Time;

// On shared memory, reading the clock costs as much as a turn, and no timer needs it more often than this.
// On a network a turn can be long.
constexpr int turns_per_upkeep_on_shm = 32;
constexpr int turns_per_upkeep_on_network = 4;

// How long a rank spins before it sleeps. Waking costs tens of microseconds, but on a shared core the
// spinning is what holds up the peer.
constexpr Time patience_on_own_core = 200us;
constexpr Time patience_on_shared_core = 0us;

// A sleep overshoots, so the last stretch of one that must end on time is spent watching the clock.
constexpr Time overshoot = 200us;
constexpr Time longest_sleep = 10ms;
// Where news cannot wake a rank, it dozes for a small part of the time that it has been idle.
constexpr Time shortest_doze = 50us;
constexpr int dozes_in_idle_time = 8;
// How long a rank that has been told to stop waits for its peers to hear of that too.
constexpr Time longest_farewell = 2s;
constexpr Time most_of_trace_at_risk = 100ms;

} // namespace

RealRank::RealRank(const Job& job, core::Rank rank, const RealRails& rails, const backends::Sleeper& sleeper,
                   bool shares_its_core, TraceStream* trace)
    : board_(job.board), rank_(rank), seat_(job.board.seat(rank)),
      patience_(shares_its_core ? patience_on_shared_core : patience_on_own_core),
      turns_per_upkeep_(job.scenario.uses_network() ? turns_per_upkeep_on_network : turns_per_upkeep_on_shm),
      rails_(rails), sleeper_(sleeper),
      trace_(trace), host_{board_.key(), devices_of(rails), seat_.is_in_application},
      player_({job.cast, *this, latency_, trace, &host_}, rank, under_faults(job.scenario)),
      now_(board_.now()) {}

std::vector<core::Rail*> RealRank::under_faults(const Scenario& scenario) {
  std::vector<core::Rail*> rails;
  for (const auto& rail : rails_) rails.push_back(rail.get());
  if (!scenario.faults.empty()) faults_ = std::make_unique<RankFaults>(scenario, rank_, rails);
  return rails;
}

RankReport RealRank::run() {
  meet_without_polling(Barrier::published);
  if (!stopping_) play();

  RankReport report = player_.report();
  report.devices = host_.devices;
  if (faults_) faults_->fill(report);
  report.posted = std::move(latency_.posted);
  report.completed = std::move(latency_.completed);
  for (const auto& rail : rails_) report.networks.push_back(rail->counters());
  // A peer that is still polling would take the closing of this rank's connections for a failure.
  if (!report.died) meet_without_polling(Barrier::reported);
  return report;
}

void RealRank::play() {
  if (trace_ != nullptr) trace_->file().publish();
  now_ = board_.now();
  turn();
  for (bool over = false; !over && !stopping_;) {
    switch (player_.advance()) {
    case Player::State::waiting:
      while (!turn() && !stopping_) {}
      break;
    case Player::State::computing: compute(); break;
    case Player::State::died: stopping_ = true; break;
    case Player::State::warmed_up: start_together(); break;
    case Player::State::finished:
      seat_.finished = true;
      meet_at(Barrier::end);
      over = true;
      break;
    }
  }
  drain();
}

void RealRank::meet_without_polling(Barrier barrier) {
  board_.arrive(rank_, barrier);
  const Time patience = barrier == Barrier::reported ? longest_farewell : Time();
  for (const Time since = board_.now();; sleeper_.sleep(longest_sleep)) {
    sleeper_.prepare();
    // In this order, since a rank that cannot open its rails asks to stop and only then gives up its seat.
    const bool has_passed = board_.passed(barrier);
    stopping_ = board_.stop_requested();
    if (has_passed || (stopping_ && board_.now() >= since + patience)) break;
  }
  sleeper_.cancel();
}

/// Peers may still need acks or credits from this rank, so it polls while it waits.
void RealRank::meet_at(Barrier barrier) {
  while (!stopping_ && !player_.endpoint().settled()) turn();
  if (!stopping_) board_.arrive(rank_, barrier);
  while (!stopping_ && !board_.passed(barrier)) turn();
}

/// Takes what was sent before a barrier, so that its credits are freed and no fault counts it later.
void RealRank::drain() {
  while (!stopping_) {
    const std::uint64_t before = activity();
    player_.poll(now_);
    if (activity() == before) return;
  }
}

/// The second wait is without polling, or a quick peer's first frames would be taken for warm-up.
void RealRank::start_together() {
  meet_at(Barrier::warmed_up);
  drain();
  if (!stopping_) board_.arrive(rank_, Barrier::start);
  while (!stopping_ && !board_.passed(Barrier::start)) upkeep();
  idle_since_ = now_ = board_.now();
  player_.start(board_.start().value_or(now_));
  if (faults_) faults_->start(board_.start().value_or(now_));
  // The first calls belong to a turn after the start.
  turn();
}

bool RealRank::turn_with_faults() {
  faults_->advance(now_ = board_.now());
  const bool has_completed = player_.poll(now_);
  obey_faults();
  if (faults_->paused_until() > now_) stay_away_until(faults_->paused_until());
  return has_completed;
}

void RealRank::obey_faults() {
  excuse_until(faults_->excuses_until());
  stopping_ = stopping_ || faults_->killed();
}

void RealRank::compute() {
  const Time end = board_.now() + player_.compute_time();
  excuse_until(end);
  stay_away_until(end);
  turn();
}

void RealRank::excuse_until(Time end) { seat_.busy_until = std::max(seat_.busy_until.load(), end.count()); }

void RealRank::stay_away_until(Time end) {
  for (now_ = board_.now(); now_ < end && !stopping_; now_ = board_.now()) {
    if (trace_ != nullptr) keep_trace_fresh();
    const Time left = std::min(end, faults_ ? faults_->next_firing() : core::never) - now_;
    if (left > overshoot) std::this_thread::sleep_for(std::min(left - overshoot, longest_sleep));
    stopping_ = board_.stop_requested();
    if (!faults_) continue;
    faults_->advance(now_);
    obey_faults();
    end = std::max(end, faults_->paused_until());
  }
}

std::uint64_t RealRank::activity() const {
  std::uint64_t total = player_.progress();
  for (const auto& rail : rails_) total += rail->activity();
  return total;
}

void RealRank::upkeep() {
  turns_until_upkeep_ = turns_per_upkeep_;
  now_ = board_.now();
  stopping_ = stopping_ || board_.stop_requested();
  seat_.progress.store(player_.progress(), std::memory_order_relaxed);
  seat_.polls.store(seat_.polls.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  seat_.delivered.store(player_.delivered(), std::memory_order_relaxed);
  if (player_.excused_until() != core::never) excuse_until(player_.excused_until());
  if (trace_ != nullptr) keep_trace_fresh();
  rest_if_idle();
}

/// A supervisor saves a dead rank's last events, but it may be killed too.
void RealRank::keep_trace_fresh() {
  if (now_ < trace_flushed_at_ + most_of_trace_at_risk) return;
  trace_flushed_at_ = now_;
  trace_->flush();
}

void RealRank::rest_if_idle() {
  if (const std::uint64_t latest = activity(); latest != last_activity_) {
    last_activity_ = latest;
    idle_since_ = now_;
    if (std::exchange(about_to_sleep_, false)) sleeper_.cancel();
  }
  if (now_ - idle_since_ <= patience_) return;
  std::exchange(about_to_sleep_, true) ? rest() : sleeper_.prepare();
}

void RealRank::rest() {
  std::vector<pollfd> wake_on;
  backends::Rest rest = backends::Rest::sleep;
  for (const auto& rail : rails_) rest = std::min(rest, rail->prepare_to_rest(wake_on));
  const Time latest = player_.wakes_at() - std::min(patience_, overshoot);
  if (rest == backends::Rest::none || latest <= now_) return;

  const Time doze = std::clamp((now_ - idle_since_) / dozes_in_idle_time, shortest_doze, longest_sleep);
  Time deadline = std::min({player_.endpoint().next_deadline(), latest,
                            now_ + (rest == backends::Rest::doze ? doze : longest_sleep)});
  if (faults_) deadline = std::min({deadline, faults_->next_firing(), faults_->next_release()});
  sleeper_.sleep(deadline - now_, std::move(wake_on));
  about_to_sleep_ = false;
  now_ = board_.now();
}

} // namespace twinrail::scenarios
