#include "studies/tune/tune.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "backends/posix/child_process.hpp"
#include "runtime/launch/run.hpp"
#include "scenarios/text/suggest.hpp"
#include "studies/explore/explore.hpp"
#include "studies/tune/optimizer.hpp"

namespace twinrail::studies {
namespace {

using reports::Tuning;
using scenarios::Scenario;
using Settings = std::vector<std::string>;

/// What one run gave.
struct Measure {
  double value = NAN; ///< It has one if the run completed, even where it has missed an expectation.
  std::string problem;
  bool is_unavailable = false;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Measure, value, problem, is_unavailable)

using Measures = std::vector<Measure>;

std::string problem_in(const Measures& measures) {
  const auto failed =
      std::ranges::find_if(measures, [](const Measure& each) { return !each.problem.empty(); });
  return failed != measures.end() ? failed->problem : "";
}

std::optional<reports::Estimate> estimate_of(const Measures& measures) {
  std::vector<double> values;
  for (const Measure& measure : measures) {
    if (std::isnan(measure.value)) return std::nullopt;
    values.push_back(measure.value);
  }
  return reports::estimate_mean(values);
}

class Tuner {
public:
  Tuner(const Grid& grid, const TuneOptions& options)
      : grid_(grid), options_(options), report_{grid.sample().name, grid.sample().seed, options.objective,
                                                options.maximizes,  grid.axes(),        1} {
    for (const Axis& axis : grid.axes()) report_.points *= static_cast<double>(axis.values.size());
    constexpr double least_runs = 60;
    constexpr double most_runs = 1000;
    budget_ = options.runs.value_or(
        static_cast<std::uint64_t>(std::clamp(report_.points / 10, least_runs, most_runs)));
  }

  Tuning run() {
    try_objective();
    const std::vector<Point> ranking = search();
    const Measures baseline = on_fresh_seeds({});
    report_.baseline = estimate_of(baseline);
    if (const std::string problem = problem_in(baseline); !problem.empty())
      report_.notes.push_back("with its own values the scenario fails: " + problem);

    constexpr std::size_t most_candidates = 4;
    for (std::size_t place = 0; place < std::min(ranking.size(), most_candidates) && !report_.winner; ++place)
      examine(ranking[place], baseline);
    if (report_.winner && options_.confirm_on) confirm();
    return report_;
  }

private:
  struct Task {
    Settings settings;
    std::uint64_t seed = 0; ///< After the scenario's.
  };

  std::vector<std::string> values_at(const Point& point) const {
    std::vector<std::string> values;
    for (const Axis& axis : grid_.axes()) values.push_back(axis.values[point[values.size()]]);
    return values;
  }

  Settings settings_for(Settings values) const {
    for (std::size_t axis = 0; axis < values.size(); ++axis)
      values[axis].insert(0, grid_.axes()[axis].key + "=");
    return values;
  }

  // Running

  Scenario load(const Task& task, scenarios::Backend backend) const {
    Scenario scenario = grid_.load(task.settings, backend);
    scenario.seed += task.seed;
    if (scenario.command) scenario.command->shows_output = false;
    // Filling and checking bytes is no part of the protocol, and a simulation does not count it.
    if (backend != scenarios::Backend::sim) scenario.payload = scenarios::PayloadMode::unchecked;
    return scenario;
  }

  Measure measure(const Task& task, scenarios::Backend backend) const {
    try {
      const reports::Result result = runtime::run_scenario(load(task, backend)).result;
      const std::map<std::string, double> numbers = numbers_of(result);
      Measure measure;
      if (result.outcome == reports::Outcome::completed && numbers.contains(options_.objective))
        measure.value = numbers.at(options_.objective);
      if (!result.passed) {
        measure.problem = (result.diagnosis.empty() ? result.unmet : result.diagnosis).front();
      } else if (!std::isfinite(measure.value)) {
        measure = {.problem = "it did not complete with a number for " + options_.objective};
      }
      return measure;
    } catch (const InputError& error) {
      return {.problem = error.what()};
    } catch (const Unavailable& error) {
      return {.problem = error.what(), .is_unavailable = true};
    }
  }

  Measures measure_all(const std::vector<Task>& tasks, scenarios::Backend backend = scenarios::Backend::sim) {
    const auto work = [&](std::size_t position) {
      std::string packed;
      nlohmann::json::to_cbor(measure(tasks[position], backend), packed);
      return packed;
    };
    Measures measures(tasks.size());
    const auto take = [&](std::size_t position, const backends::ChildProcess& child) {
      if (child.was_killed()) throw std::runtime_error("a run " + child.describe_end());
      measures[position] = child.succeeded() ? nlohmann::json::from_cbor(child.output()).get<Measure>()
                                             : Measure{.problem = "The run " + child.describe_end()};
      if (measures[position].is_unavailable) throw Unavailable(measures[position].problem);
      show_progress();
    };
    // Real runs would disturb each other.
    backends::run_side_by_side(tasks.size(), backend == scenarios::Backend::sim ? options_.jobs : 1, work,
                               take);
    return measures;
  }

  void show_progress() {
    if (options_.on_progress) options_.on_progress(++done_, report_.runs == 0 ? budget_ : 0);
  }

  Measures on_fresh_seeds(const Settings& settings) {
    std::vector<Task> tasks;
    while (tasks.size() < report_.fresh_seeds) tasks.push_back({settings, budget_ + tasks.size()});
    return measure_all(tasks);
  }

  // The steps

  /// A mistyped path or a missing backend should not cost a search.
  void try_objective() {
    Scenario sample = grid_.sample();
    if (sample.command) sample.command->shows_output = false;
    const reports::Result result = runtime::run_scenario(sample).result;
    if (const auto numbers = numbers_of(result); !numbers.contains(options_.objective) && result.passed) {
      std::vector<std::string_view> paths;
      paths.reserve(numbers.size());
      for (const auto& number : numbers) paths.emplace_back(number.first);
      throw InputError(fmt::format(R"({}: the result has no number "{}"; {})",
                                   options_.maximizes ? "--maximize" : "--minimize", options_.objective,
                                   scenarios::suggest(options_.objective, paths)));
    }
    if (!options_.confirm_on) return;
    const Scenario real = load({}, *options_.confirm_on);
    runtime::run_scenario(real);
    if (!std::ranges::equal(real.rails, sample.rails, {}, &scenarios::RailSpec::kind,
                            &scenarios::RailSpec::kind))
      report_.notes.push_back(
          fmt::format(R"(the search simulated another kind of rail than {}; give the rails that "kind")",
                      name_of(real.backend)));
  }

  std::vector<Point> search() {
    const double sign = options_.maximizes ? -1 : 1;
    const auto costs_of = [&](std::span<const Optimizer::Run> runs) {
      std::vector<Task> tasks;
      for (const auto& [point, seed] : runs) tasks.push_back({settings_for(values_at(point)), seed});
      const Measures measures = measure_all(tasks);
      if (report_.first_problem.empty()) report_.first_problem = problem_in(measures);
      std::vector<std::optional<double>> costs;
      for (const Measure& each : measures)
        costs.push_back(each.problem.empty() ? std::optional(sign * each.value) : std::nullopt);
      return costs;
    };
    std::vector<std::uint32_t> levels;
    for (const Axis& axis : grid_.axes()) levels.push_back(static_cast<std::uint32_t>(axis.values.size()));
    Optimizer optimizer(levels, budget_, report_.seed, costs_of);
    std::vector<Point> ranking = optimizer.run();

    report_.runs = optimizer.runs();
    report_.fresh_seeds = optimizer.is_noisy() ? 16 : 4;
    for (const Point& point : ranking) {
      const Optimizer::Record& record = optimizer.tried().at(point);
      report_.tried.push_back({values_at(point), sign * record.mean(), record.costs.size()});
    }
    for (const auto& [point, record] : optimizer.tried()) {
      if (record.has_failed)
        report_.tried.push_back({values_at(point), std::nullopt, record.costs.size() + 1});
    }
    return ranking;
  }

  /// Makes it the winner, unless it fails on a fresh seed or in `explore`.
  void examine(const Point& point, const Measures& baseline) {
    const Settings settings = settings_for(values_at(point));
    const Scenario scenario = load({settings}, scenarios::Backend::sim);
    const Measures measures = on_fresh_seeds(settings);
    std::string objection = problem_in(measures).empty() ? "" : "on a fresh seed: " + problem_in(measures);
    if (objection.empty()) objection = objection_of_explore(scenario);
    if (!objection.empty())
      return report_.rejected.push_back(fmt::format("{} failed {}", fmt::join(settings, " "), objection));

    // Such as that a key has no effect.
    report_.notes.insert(report_.notes.end(), scenario.notes.begin(), scenario.notes.end());
    Tuning::Winner& winner = report_.winner.emplace(
        Tuning::Winner{values_at(point), resolved_json(scenario), *estimate_of(measures)});
    Measures gains = baseline;
    for (std::size_t seed = 0; seed < gains.size(); ++seed)
      gains[seed].value = (baseline[seed].value - measures[seed].value) * (options_.maximizes ? -1 : 1);
    winner.gain = estimate_of(gains);
    for (std::ptrdiff_t axis = 0; axis < std::ssize(settings); ++axis) {
      Settings others = settings;
      others.erase(others.begin() + axis);
      const Measures without = others.empty() ? baseline : on_fresh_seeds(others);
      winner.without.push_back(problem_in(without).empty() ? std::optional(estimate_of(without)->mean)
                                                           : std::nullopt);
    }
  }

  std::string objection_of_explore(const Scenario& scenario) {
    const reports::Exploration found = explore(
        scenario,
        {.runs = scenario.runs_program() ? 20 : 200,
         .jobs = options_.jobs,
         .shrinks = false,
         .on_progress = [this](std::uint64_t /*done*/, std::uint64_t /*planned*/) { show_progress(); }});
    report_.explored_runs = found.runs;
    if (!found.failure) return "";
    const reports::Result& result = found.failure->result;
    return fmt::format("in run {} of explore: {}", found.runs,
                       (result.diagnosis.empty() ? result.unmet : result.diagnosis).front());
  }

  /// The two take turns to go first, so that a machine whose speed drifts is the same for both.
  void confirm() {
    constexpr std::uint64_t rounds = 15;
    Tuning::Confirmation& real =
        report_.confirmation.emplace(Tuning::Confirmation{name_of(*options_.confirm_on)});
    const std::array<Settings, 2> sides{settings_for(report_.winner->values), {}};
    for (std::uint64_t round = 0; round < rounds; ++round) {
      const std::size_t first = round % 2;
      const Measures pair =
          measure_all({{sides[first], round}, {sides[1 - first], round}}, *options_.confirm_on);
      const Measure& winner = pair[first];
      const Measure& baseline = pair[1 - first];
      if (!winner.problem.empty() || std::isnan(baseline.value)) {
        real.problem = winner.problem.empty()
                           ? fmt::format("The baseline failed on {}: {}", real.backend, baseline.problem)
                           : fmt::format("The winner failed on {}: {}", real.backend, winner.problem);
        return;
      }
      real.values.push_back(winner.value);
      real.baselines.push_back(baseline.value);
    }
  }

  const Grid& grid_;
  const TuneOptions& options_;
  Tuning report_;
  std::uint64_t budget_ = 0;
  std::uint64_t done_ = 0;
};

} // namespace

Tuning tune(const Grid& grid, const TuneOptions& options) { return Tuner(grid, options).run(); }

} // namespace twinrail::studies
