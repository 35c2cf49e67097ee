#include "runtime/drivers/supervisor.hpp"

#include <fmt/core.h>

#include "reports/units.hpp"
#include "runtime/drivers/make_runner.hpp"
#include "runtime/drivers/rail_notes.hpp"
#include "runtime/drivers/real_rank.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::runtime {
namespace {

using scenarios::Scenario;
using namespace std::chrono_literals;
using backends::Barrier;
using backends::ChildProcess;
using core::Rank;
using core::Time;

/// How long ranks have to write their results once told to stop.
constexpr Time grace = 5s;
/// How long they have to load drivers and open their rails.
constexpr Time longest_opening = 60s;

/// Allows for filling and checking the buffers, during which nothing completes, for a network's own
/// recovery, and for finding a peer dead.
Time automatic_stall_timeout(const Job& job) {
  constexpr double slow_memory = 100e6;
  const Scenario& scenario = job.scenario;
  const double bytes =
      scenario.payload == scenarios::PayloadMode::none ? 0 : job.programs.demand.buffer_bytes;
  const Time peer_timeout = scenario.protocol.peer_timeout;
  const bool injects_losses = scenario.protocol.reliability && !scenario.faults.empty();
  const Time usual = (scenario.uses_network() ? 15s : 5s) + core::from_seconds(bytes / slow_memory) +
                     4 * scenario.longest_fault() + (injects_losses ? 2 * peer_timeout : Time());
  // A real network can fall silent by itself.
  return std::chrono::floor<std::chrono::seconds>(
      std::max(usual, scenario.uses_network() ? peer_timeout + peer_timeout / 2 : Time()));
}

std::vector<ExactLatency> join_latency_samples(const RankResults& rank_results,
                                               const ProgramFactory& programs) {
  std::vector<ExactLatency> by_job(programs.job_slots());
  for (const RankResult& rank_result : rank_results) {
    for (const auto& [id, at] : rank_result.posted)
      by_job[programs.job_of(rank_result.rank)].on_posted(id, Time(at));
  }
  for (const RankResult& rank_result : rank_results) {
    for (const auto& [id, at] : rank_result.completed)
      by_job[programs.job_of(rank_result.rank)].on_completed(id, Time(at));
  }
  return by_job;
}

} // namespace

Supervisor::Supervisor(const Job& job, const backends::Placement& placement, const TraceFile* trace)
    : job_(job), placement_(placement), trace_(trace),
      stall_timeout_(job.scenario.stall_timeout.value_or(automatic_stall_timeout(job))) {}

// The ranks' processes

void Supervisor::start(Rank rank, backends::Turn turn, pid_t ancestor) {
  Child& child = running_.emplace_back(Child{rank_results_.size()});
  if (trace_ != nullptr) child.trace = std::make_unique<TraceStream>(*trace_, rank);
  child.process =
      std::make_unique<ChildProcess>([&] { return be_rank(rank, turn, ancestor, child.trace.get()); });
  rank_results_.push_back({.rank = rank});
}

std::string Supervisor::be_rank(Rank rank, backends::Turn turn, pid_t ancestor, TraceStream* trace) const {
  const backends::JobBoard& board = job_.board;
  board.seat(rank).pid = getpid();
  backends::shm::allow_attach_by_descendants_of(ancestor);
  const backends::Sleeper sleeper(board.seat(rank).doorbell);
  std::optional<RealRank> process;
  RankResult rank_result;
  try {
    RealRails rails = job_.open_rails(rank);
    const auto cores = placement_.bind(placement_.choose(turn, devices_of(rails)));
    process.emplace(job_, rank, std::move(rails), sleeper, turn.ranks > placement_.cores().size(), trace,
                    [this](Session& session, const RealHost& host) {
                      return make_runner(session, job_.programs, &host);
                    });
    rank_result = process->run();
    rank_result.cores = cores;
  } catch (const Unavailable& error) {
    rank_result = {.rank = rank, .died = true, .unavailable = error.what()};
    board.request_stop();
  }
  if (rank_result.died) board.declare_dead(rank);
  if (process) std::ranges::for_each(process->rails(), &backends::RealRail::before_exit);
  // If the run was cut short, peers may still be copying to its buffers, so those are never freed.
  ChildProcess::finish(pack(rank_result));
}

void Supervisor::attend(std::chrono::milliseconds at_most, pollfd or_until) {
  const backends::JobBoard& board = job_.board;
  std::vector<ChildProcess*> processes;
  processes.reserve(running_.size());
  for (const Child& child : running_) processes.push_back(child.process.get());
  const Time before = board.now();
  ChildProcess::wait_for_any(processes, at_most, or_until);
  // If this process was not running either, the job was suspended, and has not stalled.
  if (board.now() - before > at_most + 1s) last_progress_ = std::max(last_progress_, board.now());

  if (board.stop_requested()) stop("", board.now());
  std::erase_if(running_, [&](const Child& child) {
    const bool is_overdue = stop_requested_at_ && board.now() > *stop_requested_at_ + grace;
    if (!child.process->ended() && !is_overdue) return false;
    collect(child);
    return true;
  });
}

void Supervisor::collect(const Child& child) {
  ChildProcess& process = *child.process;
  RankResult& rank_result = rank_results_[child.position];
  if (process.ended() && process.succeeded()) {
    rank_result = unpack_result(process.output());
  } else {
    rank_result.died = true;
    rank_result.crashed = process.ended() && !process.was_killed();
    rank_result.ending =
        process.ended() ? process.describe_end() : "did not answer the request to stop, and was killed";
    process.kill();
    // It may have died in the middle of a write and blocked a queue, so the others cannot go on.
    stop("", job_.board.now());
    job_.board.declare_dead(rank_result.rank);
  }
  rank_result.host = backends::Placement::host_name();
  if (child.trace) child.trace->close();
}

// The job as a whole

void Supervisor::watch(const ProgressListener& on_progress) {
  if (stop_requested_at_) return;
  const backends::JobBoard& board = job_.board;
  const Scenario& scenario = job_.scenario;
  const Time now = board.now();
  std::uint64_t progress = board.passed(Barrier::published) ? 1 : 0;
  std::uint64_t delivered = 0;
  bool all_finished = true;
  for (Rank rank = 0; rank < scenario.ranks; ++rank) {
    const auto& seat = board.seat(rank);
    progress += seat.progress;
    delivered += seat.delivered;
    all_finished = all_finished && (seat.finished || seat.dead);
    last_progress_ =
        std::max(last_progress_, seat.is_in_application && !seat.dead ? now : Time(seat.busy_until));
  }
  if (std::exchange(progress_, progress) != progress) last_progress_ = std::max(last_progress_, now);
  if (on_progress) on_progress(delivered);

  const auto start = board.start();
  const Time opening_timeout = scenario.command ? scenario.command->timeout : longest_opening;
  const Time timeout = board.passed(Barrier::published) ? stall_timeout_ : opening_timeout;
  if (start && scenario.time_limit && !all_finished && now > *start + *scenario.time_limit) {
    record_.ran_out_of_time = true;
    stop(time_limit_sentence(*scenario.time_limit), now);
  } else if (now > last_progress_ + timeout && !board.passed(Barrier::end)) {
    stop(scenario.command && !board.passed(Barrier::published)
             ? fmt::format("A rank did not reach MPI_Init within {}; raise --launch-timeout.",
                           reports::format_time(timeout))
             : stall_sentence(timeout),
         last_progress_);
  }
}

void Supervisor::stop(std::string stall, Time at) {
  if (stop_requested_at_) return;
  stop_requested_at_ = job_.board.now();
  record_.stall = std::move(stall);
  record_.cut_short_at = std::max(at - job_.board.start().value_or(at), Time());
  job_.board.request_stop();
}

Run Supervisor::finish(RankResults rank_results, bool has_all_events) {
  bool has_crashed = false;
  for (const RankResult& rank_result : rank_results) {
    if (!rank_result.unavailable.empty()) {
      throw Unavailable(job_.board.spans_nodes() ? fmt::format("rank {} on {}: {}", rank_result.rank,
                                                               rank_result.host, rank_result.unavailable)
                                                 : rank_result.unavailable);
    }
    if (!rank_result.ending.empty())
      record_.crashes.push_back(fmt::format("Rank {} {}.", rank_result.rank, rank_result.ending));
    has_crashed = has_crashed || rank_result.crashed;
  }
  if (!job_.board.spans_nodes()) record_.set_latency(join_latency_samples(rank_results, job_.programs));
  record_.ranks = std::move(rank_results);

  Run run{judge(job_.scenario, record_), has_crashed};
  std::vector<std::string>& notes = run.result.notes;
  std::ranges::copy(notes_on_rails(run.result, record_.ranks, job_.board.spans_nodes()),
                    std::back_inserter(notes));
  for (const RankResult& rank_result : record_.ranks) {
    auto& place = run.result.placement.emplace_back(
        reports::RankPlacement{rank_result.rank, rank_result.host, rank_result.cores});
    for (const backends::Device& device : rank_result.devices) {
      place.devices.push_back(device.describe());
      if (!device.problem.empty() && std::ranges::count(notes, device.problem) == 0)
        notes.push_back(device.problem);
    }
  }
  if (trace_ != nullptr)
    has_all_events ? trace_->finish(run.result, record_.crashes) : run.result.details.reset();
  return run;
}

Run run_local_job(const Scenario& scenario, const ProgressListener& on_progress) {
  const backends::Placement placement(scenario.uses_network());
  const Job job(scenario, {scenario.ranks, backends::JobBoard::new_key()}, backends::inherited_memory);
  const auto trace = scenario.trace_file ? std::make_unique<TraceFile>(scenario, scenario.ranks) : nullptr;
  Supervisor supervisor(job, placement, trace.get());
  const auto ranks = static_cast<std::size_t>(scenario.ranks);
  for (std::size_t rank = 0; rank < ranks; ++rank)
    supervisor.start(static_cast<Rank>(rank), {rank, ranks}, getpid());
  while (!supervisor.all_ended()) {
    supervisor.attend(Supervisor::look_every);
    supervisor.watch(on_progress);
  }
  return supervisor.finish(supervisor.take_rank_results());
}

} // namespace twinrail::runtime
