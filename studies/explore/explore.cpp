#include "studies/explore/explore.hpp"

#include "core/states.hpp"
#include "scenarios/format/load.hpp"
#include "studies/explore/shrink.hpp"
#include "studies/explore/variation.hpp"

namespace twinrail::studies {
namespace {

using models::Fault;
using models::FaultAction;
using reports::Exploration;
using scenarios::Scenario;
using SteadyClock = std::chrono::steady_clock;

// Pairs grow with the square: 48 frames make about 20,000 of them.
constexpr std::uint64_t most_frames_for_singles = 250;
constexpr std::uint64_t most_frames_for_pairs = 48;
/// Varied limits find most bugs sooner than a sweep does, so some seeds come first.
constexpr std::uint64_t early_seeds = 500;

constexpr std::array<FaultAction, 4> frame_actions{FaultAction::lose, FaultAction::duplicate,
                                                   FaultAction::corrupt, FaultAction::delay};

/// One thing done to the nth frame that a rank receives.
struct FrameFault {
  core::Rank rank = 0;
  std::uint64_t nth = 0;
  FaultAction action{};

  bool operator<(const FrameFault& other) const {
    return std::tie(rank, nth, action) < std::tie(other.rank, other.nth, other.action);
  }
};

/// How many frames each rank received.
using FrameCounts = std::vector<std::uint64_t>;

std::vector<FrameFault> every_frame_fault(const FrameCounts& frames) {
  std::vector<FrameFault> fault_cases;
  for (std::size_t rank = 0; rank < frames.size(); ++rank) {
    for (std::uint64_t nth = 1; nth <= frames[rank]; ++nth) {
      for (const FaultAction action : frame_actions)
        fault_cases.push_back({static_cast<core::Rank>(rank), nth, action});
    }
  }
  return fault_cases;
}

class Explorer {
public:
  Explorer(const Scenario& scenario, const ExploreOptions& options)
      : original_(explorable(scenario)), options_(options),
        pool_(options.jobs), report_{.scenario = scenario.name, .seed = scenario.seed} {}

  Exploration run() {
    run_baseline();
    const std::uint64_t budget = options_.runs.value_or(options_.time ? UINT64_MAX : default_seeded_runs);
    run_seeds(std::min(early_seeds, budget / 2));
    sweep(options_.runs ? budget / 2 : UINT64_MAX);
    run_seeds(budget - std::min(budget, options_.runs ? report_.runs : report_.seeded_runs));

    if (failure_) report_failure();
    for (const core::CounterInfo& counter : core::counter_table) {
      if (!reached_.contains(counter.name)) report_.unreached_counters.emplace_back(counter.name);
    }
    for (const auto& [state, meaning] : core::state_table) {
      if (!reached_.contains(state)) report_.unreached_states.emplace_back(state);
    }
    return report_;
  }

private:
  bool is_over() const {
    return failure_ || (options_.time && SteadyClock::now() - started_ > *options_.time);
  }

  /// False to stop.
  bool judge(Trial& trial) {
    ++report_.runs;
    show_progress();
    const reports::Result& result = trial.result;
    reached_.insert(result.states.begin(), result.states.end());
    for (const core::CounterInfo& counter : core::counter_table) {
      if (result.counters.*counter.member > 0) reached_.emplace(counter.name);
    }
    // With other timing, a fault that the scenario expects to be fatal may come too late to be.
    const bool is_acceptable = result.outcome == original_.expect.outcome
                                   ? original_.expect.check(result).empty()
                                   : result.outcome == reports::Outcome::completed;
    if (trial.crashed || !is_acceptable) failure_ = std::move(trial);
    return !is_over();
  }

  void show_progress() const {
    if (options_.on_progress)
      options_.on_progress(report_.runs + report_.shrink_runs,
                           failure_ ? 0 : options_.runs.value_or(planned_));
  }

  void run_baseline() {
    Trial trial = pool_.run_one(original_);
    baseline_ = trial.result;
    report_.frames = baseline_.frames();
    // Of an MPI program's output, only that of this run and of the failing case is shown.
    if (original_.command) original_.command->shows_output = false;
    hold_to_answers(original_, baseline_);
    // Tiny limits and long outages can make a run many times longer, but not this many.
    pool_.set_cpu_limit(std::chrono::ceil<std::chrono::seconds>(std::chrono::seconds(10) +
                                                                200 * (SteadyClock::now() - started_)));
    if (!options_.time) planned_ = 1 + default_seeded_runs;
    judge(trial);
  }

  void run_seeds(std::uint64_t count) {
    if (is_over()) return;
    std::uint64_t seed = original_.seed + report_.seeded_runs;
    pool_.run([&] { return count-- > 0 ? std::optional(vary(original_, baseline_, seed++)) : std::nullopt; },
              [&](Trial& trial) {
                ++report_.seeded_runs;
                return judge(trial);
              });
  }

  // The sweep of single and double faults

  /// Ends with a harmless fault for each rank, which fires on every frame and so counts them.
  Scenario with_faults(std::initializer_list<FrameFault> fault_cases) const {
    Scenario scenario = original_;

    for (const FrameFault& fault_case : fault_cases) {
      Fault& fault = scenario.faults.emplace_back(
          Fault{.action = fault_case.action, .to = fault_case.rank, .nth = fault_case.nth, .optional = true});
      // Long enough to be overtaken by its own resend.
      if (fault_case.action == FaultAction::delay)
        fault.by = 16 * (scenario.rails[0].latency + scenario.rails[0].protocol.ack_delay);
    }
    for (core::Rank rank = 0; rank < scenario.ranks && fault_cases.size() < 2; ++rank) {
      scenario.faults.push_back(
          {.action = FaultAction::delay, .to = rank, .probability = 1, .by = core::Time(), .optional = true});
    }
    return scenario;
  }

  FrameCounts frames_in(const reports::Result& result) const {
    FrameCounts frames;
    for (const reports::FaultUse& counter :
         std::span(result.faults).last(static_cast<std::size_t>(original_.ranks)))
      frames.push_back(counter.fired);
    return frames;
  }

  void sweep(std::uint64_t budget) {
    if (is_over() || report_.frames > most_frames_for_singles ||
        original_.ranks > static_cast<core::Rank>(most_frames_for_singles))
      return;
    const FrameCounts frames = frames_in(pool_.run_one(with_faults({})).result);
    const std::vector<FrameFault> singles = every_frame_fault(frames);
    if (singles.size() > budget) return;

    // A fault brings frames of its own, such as the resend, and a second fault may hit those.
    std::vector<std::pair<FrameFault, FrameFault>> pairs;
    const bool is_short = report_.frames <= most_frames_for_pairs;
    run_sweep(
        report_.singles, singles.size(), [&](std::size_t i) { return with_faults({singles[i]}); },
        [&](std::size_t i, const reports::Result& result) {
          for (const FrameFault& second :
               is_short ? every_frame_fault(frames_in(result)) : std::vector<FrameFault>()) {
            const bool is_new_frame = second.nth > frames[static_cast<std::size_t>(second.rank)];
            if (is_new_frame || singles[i] < second) pairs.emplace_back(singles[i], second);
          }
        });
    if (is_over() || singles.size() + pairs.size() > budget) return;
    run_sweep(
        report_.pairs, pairs.size(),
        [&](std::size_t i) {
          return with_faults({pairs[i].first, pairs[i].second});
        },
        [](std::size_t /*i*/, const reports::Result& /*result*/) {});
  }

  void run_sweep(Exploration::Sweep& sweep, std::size_t cases, auto make, auto learn) {
    sweep.cases = cases;
    if (planned_ > 0) planned_ += cases;
    std::size_t started = 0;
    pool_.run([&] { return started < cases ? std::optional(make(started++)) : std::nullopt; },
              [&](Trial& trial) {
                learn(sweep.runs++, trial.result);
                return judge(trial);
              });
  }

  void report_failure() {
    const auto on_run = [this] {
      ++report_.shrink_runs;
      show_progress();
    };
    const Trial smallest = options_.shrinks ? shrink(*failure_, original_, pool_, on_run) : *failure_;
    if (options_.trace_file || (original_.command && report_.runs > 1 && options_.shrinks)) {
      Scenario recorded = smallest.scenario;
      if (recorded.command) recorded.command->shows_output = report_.runs > 1;
      recorded.trace_file = options_.trace_file;
      pool_.run_one(std::move(recorded));
    }
    const Scenario& scenario = smallest.scenario;
    report_.failure = {.scenario_json = resolved_json(scenario),
                       .settings = differences(scenario, original_),
                       .messages = scenario.runs_user_code()
                                       ? smallest.result.messages.sent
                                       : static_cast<std::uint64_t>(scenario.demand().messages),
                       .result = smallest.result,
                       .crashed = smallest.crashed};
  }

  Scenario original_;
  const ExploreOptions& options_;
  SimulationPool pool_;
  Exploration report_;
  SteadyClock::time_point started_ = SteadyClock::now();
  std::uint64_t planned_ = 0;
  reports::Result baseline_;
  std::optional<Trial> failure_;
  std::set<std::string, std::less<>> reached_;
};

} // namespace

Exploration explore(const Scenario& scenario, const ExploreOptions& options) {
  ExploreOptions limits = options;
  if (scenario.runs_program() && !limits.runs && !limits.time) limits.runs = default_runs_of_program;
  return Explorer(scenario, limits).run();
}

} // namespace twinrail::studies
