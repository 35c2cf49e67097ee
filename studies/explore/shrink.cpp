#include "studies/explore/shrink.hpp"

#include "studies/explore/reductions.hpp"

namespace twinrail::studies {
namespace {

using scenarios::Scenario;

// Counted in runs and frames and not in seconds, so that the same failure shrinks to the same case.
constexpr std::uint64_t most_runs = 3000;
constexpr std::uint64_t frame_budget = 20'000'000;
/// A hang costs its whole CPU limit each time.
constexpr std::uint64_t frames_for_a_crash = frame_budget / 40;
/// Unless the failure is a crash itself, such a run is also of no use.
constexpr std::uint64_t frames_for_a_stray_crash = frame_budget / 6;

/// Random faults fall on other frames in a smaller run, so it gets several chances to fail.
constexpr std::uint64_t seeds_while_random = 4;

class Shrinker {
public:
  Shrinker(Trial failure, const Scenario& original, const SimulationPool& pool,
           const std::function<void()>& on_run)
      : best_(std::move(failure)), original_(original), pool_(pool), on_run_(on_run) {}

  Trial run() {
    const bool workload_is_sound = is_sound(best_.scenario);
    const auto shrink_workload = [&] { return workload_is_sound && repeat(less_work, true); };
    repeat(fewer_faults);
    // What turns out not to have helped is put back below.
    if (best_.result.faults_injected() > 1) repeat(lower_capacities);
    shrink_workload();
    for (bool smaller = true; smaller;) {
      pin();
      smaller = repeat(fewer_faults);
      smaller = shrink_workload() || smaller;
      smaller =
          smaller || repeat([this](const Scenario& scenario) { return nearer_to(original_, scenario); });
    }

    Scenario final_case = best_.scenario;
    // A mended protocol sends other frames, and the case must then pass.
    for (models::Fault& fault : final_case.faults) fault.optional = true;
    return pool_.run_one(std::move(final_case));
  }

private:
  bool fails_alike(const Trial& trial) const {
    return trial.crashed == best_.crashed && trial.result.outcome == best_.result.outcome &&
           !original_.expect.check(trial.result).empty();
  }

  bool spend_on(const Trial& trial) {
    on_run_();
    frames_ += !trial.crashed  ? trial.result.frames()
               : best_.crashed ? frames_for_a_crash
                               : frames_for_a_stray_crash;
    ++runs_;
    return has_budget();
  }
  bool has_budget() const { return runs_ < most_runs && frames_ < frame_budget; }

  /// Whether the workload is right in itself. A script cut down to a receive with no send also stalls, and
  /// is no smaller case of anything.
  bool is_sound(Scenario scenario) {
    if (!std::holds_alternative<scenarios::Script>(scenario.workload)) return true;
    scenarios::Protocol plain;
    plain.contexts_ordered_by_tag = scenario.protocol.contexts_ordered_by_tag;
    scenario.protocol = plain;
    for (scenarios::RailSpec& rail : scenario.rails)
      rail.protocol = {.eager_limit = rail.protocol.eager_limit};
    scenario.faults.clear();
    scenario.payload = scenarios::PayloadMode::none;
    const Trial trial = pool_.run_one(std::move(scenario));
    spend_on(trial);
    return trial.result.outcome == reports::Outcome::completed;
  }

  /// Takes the first reduction that still fails, again and again. Returns whether any did.
  bool repeat(const std::function<std::vector<Reduction>(const Scenario&)>& propose,
              bool changes_workload = false) {
    bool improved = false;
    // The reductions before the last success were all tried on a larger case, and seldom work on this one.
    for (std::size_t from = 0; has_budget() && try_each(propose(best_.scenario), from, changes_workload);)
      improved = true;
    return improved;
  }

  bool try_each(const std::vector<Reduction>& reductions, std::size_t& from, bool changes_workload) {
    const auto& faults = best_.scenario.faults;
    const bool is_random = std::any_of(faults.begin(), faults.end(),
                                       [](const auto& fault) { return fault.probability.has_value(); });
    const std::uint64_t seeds = is_random ? seeds_while_random : 1;
    std::uint64_t started = from * seeds;
    std::uint64_t ended = started;
    bool found = false;
    pool_.run(
        [&]() -> std::optional<Scenario> {
          if (started >= reductions.size() * seeds) return std::nullopt;
          Scenario candidate = best_.scenario;
          reductions[started / seeds](candidate);
          candidate.seed += started++ % seeds;
          return candidate;
        },
        [&](Trial& trial) {
          from = ended++ / seeds;
          const bool may_go_on = spend_on(trial);
          found = fails_alike(trial) && (!changes_workload || is_sound(trial.scenario));
          if (found) best_ = std::move(trial);
          return may_go_on && !found;
        });
    return found;
  }

  void pin() {
    if (best_.crashed) return;
    Scenario scenario = best_.scenario;
    scenario.keep_fault_hits = true;
    pin_faults(scenario, pool_.run_one(scenario).result);
    scenario.keep_fault_hits = false;
    if (Trial pinned = pool_.run_one(std::move(scenario)); fails_alike(pinned)) best_ = std::move(pinned);
  }

  Trial best_;
  const Scenario& original_;
  const SimulationPool& pool_;
  const std::function<void()>& on_run_;
  std::uint64_t runs_ = 0;
  std::uint64_t frames_ = 0;
};

} // namespace

Trial shrink(Trial failure, const Scenario& original, const SimulationPool& pool,
             const std::function<void()>& on_run) {
  return Shrinker(std::move(failure), original, pool, on_run).run();
}

} // namespace twinrail::studies
