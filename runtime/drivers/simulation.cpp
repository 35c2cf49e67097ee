#include "runtime/drivers/simulation.hpp"

#include <fmt/core.h>

#include <deque>

#include "runtime/drivers/make_runner.hpp"
#include "runtime/drivers/simulated_fabrics.hpp"
#include "runtime/program/simulated_job.hpp"

namespace twinrail::runtime {
namespace {

using core::Rank;
using core::Time;
using scenarios::Scenario;

/// Far enough from the end of the clock's range that no timer can overflow it.
constexpr Time end_of_time = std::chrono::hours(24 * 25);

class Simulation;

/// A simulated process. It takes a turn when a rail has news or a timer is due, unless it is busy.
class SimRank final : public models::SimHost, public scenarios::Clock {
public:
  SimRank(Simulation& simulation, Rank rank);

  void wake() override;
  Time outage_ends(std::size_t rail) override;
  void on_held_up(std::size_t rail, Rank peer, const models::Delivery& delivery) override {
    session_.note_held_up(rail, peer, delivery.queued, delivery.paused);
  }
  Time now() override { return clock; }
  void start(Time common_start);
  bool has_finished() const { return dead_ || runner_->has_finished(); }
  RankResult result();
  void end_finalizing_wait();
  void prefetch(int step) const;

private:
  std::vector<std::unique_ptr<core::Rail>> open_rails(Rank rank);
  void take_turn();
  void on_timer();
  void set_timer();
  Time next_deadline();
  void on_timed_fault();
  /// False if the rank is now dead or paused.
  bool obey_faults();
  void die();
  void reach_barrier();

  Simulation& simulation_;
  std::vector<models::SimRail*> rails_;
  const models::SimRail* first_rail_ = nullptr;
  Session session_;
  std::unique_ptr<Runner> runner_;
  /// The timer events on their way, the earliest last. Events cannot be taken back, so none is added
  /// while an earlier one will wake the rank anyway.
  std::vector<Time> timers_;
  bool turn_scheduled_ = false;
  bool is_computing_ = false;
  bool waits_to_finalize_ = false;
  bool at_barrier_ = false;
  bool dead_ = false;
};

class Simulation {
public:
  Simulation(const Scenario& given, std::atomic<std::uint64_t>& delivered_counter, TraceStream* trace_stream,
             SimulatedJob* mpi_job)
      : scenario(given), programs(given), trace(trace_stream), job(mpi_job), delivered_(delivered_counter),
        stall_timeout_(given.stall_timeout.value_or(automatic_stall_timeout())) {
    for (Rank rank = 0; rank < scenario.ranks; ++rank) ranks_.emplace_back(*this, rank);
  }

  reports::Result run() {
    if (trace != nullptr) trace->file().publish();
    for (SimRank& rank : ranks_) rank.wake();
    events.schedule<&Simulation::check_for_stall>(stall_timeout_, *this);
    fabrics.run();

    record_.set_latency(latencies);
    for (SimRank& rank : ranks_) record_.ranks.push_back(rank.result());
    if (job != nullptr) job->add_endings(record_.ranks, record_.cut_short_at.has_value());
    fabrics.fill(record_);
    return judge(scenario, record_);
  }

  void note_progress(Time until, std::uint64_t newly_delivered) {
    last_progress_ = std::max(last_progress_, until);
    delivered_.store(delivered_.load(std::memory_order_relaxed) + newly_delivered, std::memory_order_relaxed);
  }

  void on_rank_at_barrier() { ++ranks_at_barrier_; }

  /// A rank has called MPI_Finalize, or never will.
  void on_rank_finalizing() {
    if (++ranks_finalizing_ < ranks_.size()) return;
    for (SimRank& rank : ranks_) rank.end_finalizing_wait();
  }

  void on_program_failed() { cut_short(events.now(), ""); }

  /// The start and the end are agreed outside the rails, once no frame that holds a credit is under way.
  void pass_barrier_if_all_are_there() {
    if (ranks_at_barrier_ < scenario.ranks) return;
    // Before the start, even the warm-up's ack frames must have arrived. Otherwise a fault would count them.
    const auto is_busy = [this](const models::SimFabric& fabric) {
      return start_ ? fabric.frames_under_way > 0 : fabric.frames.in_use() > 0;
    };
    if (std::any_of(fabrics.begin(), fabrics.end(), is_busy)) return;
    if (start_) {
      events.stop();
      return;
    }
    ranks_at_barrier_ = 0;
    start_ = last_progress_ = std::max(last_progress_, events.now());
    last_progress_ = fabrics.start(*start_);
    for (SimRank& rank : ranks_) rank.start(*start_);
    // One tick later, so that a run may take exactly its limit.
    events.schedule<&Simulation::on_time_limit>(*start_ + time_limit() + Time(1), *this);
  }

  const Scenario& scenario;
  ProgramFactory programs;
  TraceStream* trace;
  SimulatedJob* job; ///< Null unless it runs an MPI program.
  models::EventQueue events;
  SimulatedFabrics fabrics{scenario, events, trace != nullptr};
  std::vector<ExactLatency> latencies{programs.job_slots()};

private:
  Time time_limit() const { return scenario.time_limit.value_or(end_of_time); }

  /// Long enough to find a peer dead, and for all ranks to get a frame through the slowest link.
  Time automatic_stall_timeout() const {
    double slowdown = 1;
    for (const models::Fault& fault : scenario.faults) {
      if (fault.action == models::FaultAction::rail_slow || fault.action == models::FaultAction::link_slow)
        slowdown = std::max(slowdown, fault.slowdown());
    }
    double slowest_frame = 0;
    for (const scenarios::RailSpec& rail : scenario.rails) {
      const double seconds = scenario.needs_of(rail).buffer_payload * slowdown / rail.bandwidth +
                             8 * core::to_seconds(rail.latency);
      slowest_frame = std::max(slowest_frame, seconds);
    }
    return core::from_seconds(2 * core::to_seconds(scenario.protocol.peer_timeout) +
                              scenario.ranks * slowest_frame + 1) +
           4 * scenario.longest_fault();
  }

  void check_for_stall() {
    pass_barrier_if_all_are_there();
    if (events.stopped()) return;
    if (events.now() > 2 * end_of_time) {
      on_time_limit();
    } else if (events.now() < last_progress_ + stall_timeout_) {
      events.schedule<&Simulation::check_for_stall>(last_progress_ + stall_timeout_, *this);
    } else {
      cut_short(last_progress_, stall_sentence(stall_timeout_));
    }
  }

  void on_time_limit() {
    // Ranks that have finished in time may still be waiting for acks.
    if (std::all_of(ranks_.begin(), ranks_.end(), [](const SimRank& rank) { return rank.has_finished(); }))
      return;
    record_.ran_out_of_time = true;
    cut_short(events.now(), scenario.time_limit
                                ? time_limit_sentence(*scenario.time_limit)
                                : "25 days have passed, which is the most that a simulation can last.");
  }

  void cut_short(Time at, std::string why) {
    record_.cut_short_at = at - start_.value_or(at);
    record_.stall = std::move(why);
    events.stop();
  }

  std::atomic<std::uint64_t>& delivered_;
  Time stall_timeout_;
  std::deque<SimRank> ranks_;
  Rank ranks_at_barrier_ = 0;
  std::size_t ranks_finalizing_ = 0;
  std::optional<Time> start_;
  Time last_progress_{};
  RunRecord record_;
};

SimRank::SimRank(Simulation& simulation, Rank rank)
    : simulation_(simulation), session_({simulation.scenario, rank, open_rails(rank), *this,
                                         simulation.latencies[simulation.programs.job_of(rank)],
                                         simulation.trace, simulation.programs.demand.largest_buffer}),
      runner_(simulation.job != nullptr
                  ? std::make_unique<ProgramRunner>(session_, simulation.job->caller(rank))
                  : make_runner(session_, simulation.programs, nullptr)) {
  if (models::FaultInjector* faults = session_.faults())
    faults->slow_links_with(std::bind_front(&SimulatedFabrics::slow, &simulation.fabrics, rank));
}

std::vector<std::unique_ptr<core::Rail>> SimRank::open_rails(Rank rank) {
  std::vector<std::unique_ptr<core::Rail>> rails;
  for (models::SimFabric& fabric : simulation_.fabrics) {
    auto rail = std::make_unique<models::SimRail>(fabric, rank, *this);
    rails_.push_back(rail.get());
    rails.push_back(std::move(rail));
  }
  first_rail_ = rails_.front();
  return rails;
}

void SimRank::start(Time common_start) {
  at_barrier_ = false;
  clock = std::max(clock, common_start);
  runner_->start(common_start);
  if (session_.faults() != nullptr)
    simulation_.events.schedule<&SimRank::on_timed_fault>(common_start, *this);
  wake();
}

RankResult SimRank::result() {
  if (!dead_) clock = std::max(clock, simulation_.events.now());
  RankResult result = runner_->result();
  session_.close_endpoint();
  return result;
}

void SimRank::end_finalizing_wait() {
  if (std::exchange(waits_to_finalize_, false)) wake();
}

void SimRank::prefetch(int step) const {
  session_.prefetch(step);
  if (step > 0) return core::prefetch(first_rail_->next_news());
  core::prefetch(first_rail_);
  core::prefetch(runner_.get());
}

void SimRank::wake() {
  if (std::exchange(turn_scheduled_, true)) return;
  simulation_.events.schedule<&SimRank::take_turn>(std::max(clock, simulation_.events.now()), *this);
}

Time SimRank::outage_ends(std::size_t rail) {
  return session_.faults() != nullptr
             ? session_.faults()->condition(static_cast<core::RailIndex>(rail)).down_until
             : Time();
}

void SimRank::take_turn() {
  turn_scheduled_ = false;
  if (dead_) return;
  if (clock > simulation_.events.now()) {
    wake();
    return;
  }
  clock = simulation_.events.now();
  const std::uint64_t progress_before = session_.progress_count();
  const std::uint64_t delivered_before = session_.delivered();
  if (!std::exchange(is_computing_, false) || !runner_->computes_next()) runner_->poll(clock);
  const bool may_go_on = session_.faults() == nullptr || obey_faults();
  const Runner::State state = may_go_on && !waits_to_finalize_ ? runner_->advance() : Runner::State::waiting;
  if (simulation_.job != nullptr && simulation_.job->has_failed()) return simulation_.on_program_failed();
  if (state == Runner::State::finalizing) {
    waits_to_finalize_ = true;
    simulation_.on_rank_finalizing();
  } else if (state == Runner::State::computing) {
    is_computing_ = true;
    clock = std::min(clock + runner_->compute_time(), 3 * end_of_time);
    wake();
  }
  if (session_.progress_count() != progress_before)
    simulation_.note_progress(clock, session_.delivered() - delivered_before);
  if (runner_->wakes_at() != core::never) simulation_.note_progress(runner_->excused_until(), 0);
  if (state == Runner::State::died) return die();
  if (!may_go_on) return;
  set_timer();
  const bool is_done = state == Runner::State::warmed_up || state == Runner::State::finished;
  if (is_done && !at_barrier_ && session_.settled()) reach_barrier();
  simulation_.pass_barrier_if_all_are_there();
}

void SimRank::reach_barrier() {
  if (!std::exchange(at_barrier_, true)) simulation_.on_rank_at_barrier();
}

Time SimRank::next_deadline() { return std::min(session_.next_deadline(), runner_->wakes_at()); }

void SimRank::set_timer() {
  const Time deadline = next_deadline();
  if (deadline >= (timers_.empty() ? core::never : timers_.back())) return;
  timers_.push_back(deadline);
  simulation_.events.schedule<&SimRank::on_timer>(std::max(deadline, simulation_.events.now()), *this);
}

void SimRank::on_timer() {
  timers_.pop_back();
  next_deadline() <= simulation_.events.now() ? wake() : set_timer();
}

// An event of its own, because a fault does not wait for a computation to end.
void SimRank::on_timed_fault() {
  if (dead_) return;
  session_.faults()->advance(simulation_.events.now());
  if (obey_faults()) wake();
  if (session_.faults()->next_firing() != core::never)
    simulation_.events.schedule<&SimRank::on_timed_fault>(session_.faults()->next_firing(), *this);
}

void SimRank::die() {
  dead_ = true;
  for (models::SimRail* rail : rails_) rail->kill();
  if (simulation_.job != nullptr && !runner_->has_finished()) simulation_.on_rank_finalizing();
  reach_barrier();
  simulation_.pass_barrier_if_all_are_there();
}

bool SimRank::obey_faults() {
  simulation_.note_progress(session_.faults()->excuses_until(), 0);
  if (session_.faults()->killed()) {
    die();
    return false;
  }
  if (session_.faults()->paused_until() <= simulation_.events.now()) return true;
  clock = std::max(clock, session_.faults()->paused_until());
  wake();
  return false;
}

} // namespace

reports::Result simulate(const Scenario& scenario, std::atomic<std::uint64_t>& delivered,
                         TraceStream* trace) {
  std::optional<SimulatedJob> job;
  if (scenario.runs_program()) job.emplace(scenario);
  // Taking a large simulation apart would cost a good part of its time.
  static auto* const simulation = new Simulation(scenario, delivered, trace, job ? &*job : nullptr);
  return simulation->run();
}

} // namespace twinrail::runtime
