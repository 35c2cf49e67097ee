#include "scenarios/run/supervisor.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "backends/child_process.hpp"
#include "backends/placement.hpp"
#include "scenarios/run/real_rank.hpp"
#include "scenarios/run/verdict.hpp"

namespace twinrail::scenarios {
namespace {

using namespace std::chrono_literals;
using backends::ChildProcess;
using core::Rank;
using core::Time;

// Looking takes a core from a rank, so it is done rarely.
constexpr auto look_every = 50ms;
/// How long ranks have to write their reports once told to stop.
constexpr Time grace = 3s;

class Supervisor {
public:
  explicit Supervisor(const Scenario& scenario)
      : scenario_(scenario), job_(scenario),
        stall_timeout_(scenario.stall_timeout.value_or(automatic_stall_timeout())) {
    record_.ranks.resize(static_cast<std::size_t>(scenario.ranks));
    for (Rank rank = 0; rank < scenario.ranks; ++rank) {
      processes_.push_back(std::make_unique<ChildProcess>([this, rank] { return be_rank(rank); }));
    }
  }

  Run run(const ProgressListener& on_progress) {
    while (!running().empty()) {
      ChildProcess::wait_for_any(running(), look_every);
      collect_ended();
      if (!stop_requested_at_) {
        watch(on_progress);
      } else if (job_.board.now() > *stop_requested_at_ + grace) {
        give_up_on_the_rest();
      }
    }
    record_.latency = join_latency_samples();
    Run run{judge(scenario_, record_), has_crashed_};
    for (const RankReport& report : record_.ranks) {
      run.result.placement.push_back({report.rank, backends::Placement::host_name(), report.cores});
    }
    return run;
  }

private:
  std::string be_rank(Rank rank) const {
    job_.board.seat(rank).pid = getpid();
    const std::vector<unsigned> cores = placement_.bind(static_cast<std::size_t>(rank));
    RealRank process(job_, rank, static_cast<std::size_t>(scenario_.ranks) > placement_.cores());
    RankReport report = process.run();
    report.cores = cores;
    if (report.died) job_.board.declare_dead(rank);
    // If it was cut short, peers may still be copying to its buffers, so those are never freed.
    ChildProcess::finish(pack(report));
  }

  /// Allows for filling and checking the buffers, during which nothing completes, and for finding a peer
  /// dead.
  Time automatic_stall_timeout() const {
    constexpr double slow_memory = 100e6;
    const double bytes = scenario_.payload == PayloadMode::none ? 0 : job_.demand.buffer_bytes;
    const bool may_lose_peers = scenario_.protocol.reliability && !scenario_.faults.empty();
    return std::chrono::floor<std::chrono::seconds>(
        5s + core::from_seconds(bytes / slow_memory) + 4 * scenario_.longest_fault() +
        (may_lose_peers ? 2 * scenario_.protocol.peer_timeout : Time()));
  }

  std::vector<ChildProcess*> running() const {
    std::vector<ChildProcess*> alive;
    for (const auto& process : processes_) {
      if (process) alive.push_back(process.get());
    }
    return alive;
  }

  void collect_ended() {
    for (std::size_t rank = 0; rank < processes_.size(); ++rank) {
      if (!processes_[rank] || !processes_[rank]->ended()) continue;
      const ChildProcess& process = *processes_[rank];
      if (process.succeeded()) {
        record_.ranks[rank] = unpack_report(process.output());
        processes_[rank].reset();
        continue;
      }
      has_crashed_ = has_crashed_ || !process.was_killed();
      // It may have died in the middle of a write and blocked a queue, so the others cannot go on.
      stop("", job_.board.now());
      lose(rank, process.describe_end());
    }
  }

  void give_up_on_the_rest() {
    for (std::size_t rank = 0; rank < processes_.size(); ++rank) {
      if (processes_[rank]) lose(rank, "did not answer the request to stop, and was killed");
    }
  }

  void lose(std::size_t rank, const std::string& how) {
    processes_[rank].reset();
    record_.ranks[rank] = {.rank = static_cast<Rank>(rank), .died = true};
    record_.crashes.push_back(fmt::format("Rank {} {}.", rank, how));
    job_.board.declare_dead(static_cast<Rank>(rank));
  }

  void watch(const ProgressListener& on_progress) {
    const backends::JobBoard& board = job_.board;
    const Time now = board.now();
    std::uint64_t progress = 0;
    std::uint64_t delivered = 0;
    bool all_finished = true;
    for (Rank rank = 0; rank < scenario_.ranks; ++rank) {
      const auto& seat = board.seat(rank);
      progress += seat.progress;
      delivered += seat.delivered;
      all_finished = all_finished && (seat.finished || seat.dead);
      last_progress_ = std::max(last_progress_, Time(seat.busy_until));
    }
    // If this process was not running either, the job was suspended, and has not stalled.
    const bool was_suspended = now - std::exchange(last_look_, now) > 20 * look_every;
    if (std::exchange(progress_, progress) != progress || was_suspended)
      last_progress_ = std::max(last_progress_, now);
    if (on_progress) on_progress(delivered);

    const auto start = board.start();
    if (start && scenario_.time_limit && !all_finished && now > *start + *scenario_.time_limit) {
      stop(time_limit_sentence(*scenario_.time_limit), now);
    } else if (now > last_progress_ + stall_timeout_ && !board.passed(backends::Barrier::end)) {
      stop(stall_sentence(stall_timeout_), last_progress_);
    }
  }

  void stop(std::string stall, Time at) {
    if (stop_requested_at_) return;
    stop_requested_at_ = job_.board.now();
    record_.stall = std::move(stall);
    record_.cut_short_at = std::max(at - job_.board.start().value_or(at), Time());
    job_.board.request_stop();
  }

  reports::Latency join_latency_samples() const {
    ExactLatency joined;
    for (const RankReport& report : record_.ranks) {
      for (const auto& [id, at] : report.posted) joined.on_posted(id, Time(at));
    }
    for (const RankReport& report : record_.ranks) {
      for (const auto& [id, at] : report.completed) joined.on_completed(id, Time(at));
    }
    return joined.summary();
  }

  const Scenario& scenario_;
  backends::Placement placement_;
  LocalJob job_;
  Time stall_timeout_;
  std::vector<std::unique_ptr<ChildProcess>> processes_; ///< Null once collected.
  RunRecord record_;
  std::uint64_t progress_ = 0;
  Time last_progress_{};
  Time last_look_{};
  std::optional<Time> stop_requested_at_;
  bool has_crashed_ = false;
};

} // namespace

Run run_local_job(const Scenario& scenario, const ProgressListener& on_progress) {
  return Supervisor(scenario).run(on_progress);
}

} // namespace twinrail::scenarios
