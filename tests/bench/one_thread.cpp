// Runs both ranks of a scenario in one thread, over the real shm rail. Neither ever spins, so the number of
// instructions repeats exactly. Usage: twinrail_one_thread SCENARIO [KEY=VALUE...]

#include <deque>
#include <iostream>

#include "runtime/host/job.hpp"
#include "runtime/workload/workload_runner.hpp"
#include "scenarios/format/load.hpp"

namespace twinrail::bench {
namespace {

using runtime::Runner;

struct SteppedClock final : scenarios::Clock {
  core::Time now() override { return time; }

  core::Time time{};
};

struct Rank {
  Rank(const runtime::Job& job, core::Rank rank, SteppedClock& clock)
      : session({job.scenario, rank, rails.watch(job.open_rails(rank)), clock, latency, nullptr,
                 job.programs.demand.largest_buffer}),
        runner(session, job.programs) {
    job.board.seat(rank).pid = getpid();
  }

  runtime::SampledLatency latency;
  runtime::RealRailView rails;
  runtime::Session session;
  runtime::WorkloadRunner runner;
};

[[gnu::noinline]] void run_until(Runner::State wanted, std::deque<Rank>& ranks, SteppedClock& clock) {
  constexpr core::Time turn = std::chrono::nanoseconds(100);
  for (bool is_reached = false; !is_reached; clock.time += turn) {
    is_reached = true;
    for (Rank& rank : ranks) {
      rank.runner.poll(clock.time);
      is_reached = rank.runner.advance() == wanted && is_reached;
    }
  }
}

void run(const char* file, std::vector<std::string> settings) {
  const scenarios::Scenario scenario =
      scenarios::load_scenario(file, {scenarios::Backend::shm, std::move(settings)});
  const runtime::Job job(scenario, {scenario.ranks}, backends::inherited_memory);
  SteppedClock clock;
  std::deque<Rank> ranks;
  for (core::Rank rank = 0; rank < scenario.ranks; ++rank) ranks.emplace_back(job, rank, clock);
  run_until(Runner::State::warmed_up, ranks, clock);
  for (Rank& rank : ranks) rank.runner.start(clock.time);
  run_until(Runner::State::finished, ranks, clock);

  std::uint64_t delivered = 0;
  for (Rank& rank : ranks) {
    const runtime::RankResult result = rank.runner.result();
    if (result.violations.total + result.errors.total > 0) throw std::runtime_error("the run has failed");
    delivered += result.messages.delivered;
  }
  std::cout << delivered << '\n';
}

} // namespace
} // namespace twinrail::bench

int main(int argc, char** argv) {
  try {
    if (argc < 2) throw std::invalid_argument("it needs a scenario");
    twinrail::bench::run(argv[1], {argv + 2, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << "twinrail_one_thread: " << error.what() << '\n';
    return 1;
  }
}
