#include "studies/exhaustive/exhaustive.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>
#include <sys/resource.h>

#include "backends/posix/child_process.hpp"
#include "reports/units.hpp"
#include "runtime/host/memory_need.hpp"
#include "scenarios/format/load.hpp"
#include "studies/exhaustive/search.hpp"
#include "studies/explore/variation.hpp"

namespace twinrail::studies {
namespace {

using backends::ChildProcess;
using nlohmann::json;
using scenarios::Scenario;

/// A turn of the core that takes this long has hung.
constexpr std::chrono::seconds longest_turn{10};

bool reads_the_clock(const scenarios::Workload& workload) {
  if (const auto* jobs = std::get_if<scenarios::Jobs>(&workload))
    return std::ranges::any_of(*jobs, reads_the_clock, &scenarios::Job::workload);
  const auto* pattern = std::get_if<scenarios::Pattern>(&workload);
  return pattern != nullptr ? pattern->kind == scenarios::PatternKind::random
                            : !std::holds_alternative<scenarios::Script>(workload);
}

bool has_expectations(const scenarios::Workload& workload) {
  if (const auto* jobs = std::get_if<scenarios::Jobs>(&workload))
    return std::ranges::any_of(*jobs, has_expectations, &scenarios::Job::workload);
  const auto* script = std::get_if<scenarios::Script>(&workload);
  return script != nullptr && std::ranges::any_of(*script, [](const auto& of_rank) {
           return std::ranges::any_of(of_rank.second,
                                      [](const scenarios::Step& step) { return step.expect.has_value(); });
         });
}

Scenario searchable(const Scenario& stated) {
  const auto require = [&](bool holds, const std::string& what) {
    if (!holds) throw InputError(fmt::format("{}: --exhaustive {}", stated.source, what));
  };
  require(!reads_the_clock(stated.workload),
          "takes a script, or any pattern but random; write the case as one");
  require(stated.ranks <= most_exhaustive_ranks && stated.demand().messages <= most_exhaustive_messages &&
              stated.demand().largest_buffer <= largest_exhaustive_message,
          fmt::format(
              "takes at most {} ranks and {} messages of {}, and finishes with only a few; make it smaller",
              most_exhaustive_ranks, most_exhaustive_messages,
              reports::format_size(largest_exhaustive_message)));
  require(stated.demand().messages > 0, "has nothing to check, since the scenario sends no message");
  require(stated.expect.outcome == reports::Outcome::completed,
          "checks that every order completes; remove expect.outcome");

  Scenario scenario = explorable(stated);
  scenario.payload =
      stated.payload == scenarios::PayloadMode::none ? stated.payload : scenarios::PayloadMode::checked;
  scenario.faults.clear();
  scenario.stragglers.clear();
  // The search checks them once for each state, and not again on each way there.
  scenario.check_invariants = false;
  // The watch on a silent peer would restart whatever a lost wake-up has left lying, and so hide it.
  scenario.protocol.peer_timeout = std::chrono::hours(240);
  return scenario;
}

/// What the searching process shares with the one that waits for it.
struct Board {
  exhaustive::TurnCounter turns;
  std::atomic<std::uint64_t> states;
};

/// In a process of its own, as the path may end in a crash.
std::pair<reports::Result, bool> run_counterexample(const exhaustive::PathRunner& runner,
                                                    const exhaustive::Path& path, const Scenario& scenario) {
  std::optional<runtime::TraceFile> file;
  std::optional<runtime::TraceStream> trace;
  if (scenario.trace_file) trace.emplace(file.emplace(scenario, 1), 0);
  ChildProcess child([&] {
    const rlimit limit{longest_turn.count(), longest_turn.count() + 1};
    setrlimit(RLIMIT_CPU, &limit);
    return to_json(runner.run(path, trace ? &*trace : nullptr));
  });
  child.wait();

  reports::Result result =
      child.succeeded() ? reports::result_from_json(child.output()) : scenario.blank_result();
  std::vector<std::string> crashes;
  if (!child.succeeded()) {
    result.outcome = reports::Outcome::violated;
    result.diagnosis = crashes = {fmt::format("The protocol {}.", child.describe_end())};
  } else if (result.passed) {
    throw std::logic_error("a counterexample did not fail again, so a fingerprint leaves something out");
  }
  if (trace) {
    trace->close();
    file->finish(result, crashes);
  }
  return {result, !child.succeeded()};
}

std::string search(const Scenario& scenario, const ExhaustiveBounds& bounds, const ExploreOptions& options,
                   Board& board) {
  const auto started = std::chrono::steady_clock::now();
  std::string stopped_by;
  const auto may_go_on = [&](std::uint64_t states) {
    board.states = states;
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    if (options.time && std::chrono::steady_clock::now() - started > *options.time) stopped_by = "--time";
    if (1024.0 * static_cast<double>(usage.ru_maxrss) > runtime::physical_memory() / 2)
      stopped_by = "the memory";
    return stopped_by.empty();
  };

  const runtime::ProgramFactory programs(scenario);
  exhaustive::Automata automata(programs, bounds.prunes, board.turns);
  exhaustive::World world(scenario, automata);
  const exhaustive::PathRunner runner(programs, automata, world);
  exhaustive::Search search(world, runner, may_go_on);
  const bool is_complete = search.run(bounds.max_faults, bounds.max_early_timeouts);

  json found{{"complete", is_complete},
             {"states", search.states()},
             {"rank_states", automata.fingerprints()},
             {"completions", search.completions()},
             {"faults", search.faults()},
             {"stopped_by", stopped_by}};
  if (const auto& path = search.counterexample()) {
    const auto [result, crashed] = run_counterexample(runner, *path, scenario);
    found.update({{"steps", runner.describe(*path)}, {"result", to_json(result)}, {"crashed", crashed}});
  }
  return found.dump(-1, ' ', false, json::error_handler_t::replace);
}

/// Nothing if the core has crashed or hung. The board then says in which turn.
std::optional<json> search_in_child(const Scenario& scenario, const ExhaustiveBounds& bounds,
                                    const ExploreOptions& options, Board& board) {
  board.turns.begun = board.turns.ended = 0;
  ChildProcess child([&] { return search(scenario, bounds, options, board); });
  const auto is_in_turn = [&] {
    return board.turns.begun != board.turns.ended && board.turns.begun != board.turns.fatal;
  };
  auto moved_at = std::chrono::steady_clock::now();
  for (std::uint64_t turn = 0; !child.ended();) {
    ChildProcess::wait_for_any(std::array{&child}, std::chrono::milliseconds(200));
    if (options.on_progress) options.on_progress(board.states, 0);
    if (std::exchange(turn, board.turns.begun) != board.turns.begun || !is_in_turn())
      moved_at = std::chrono::steady_clock::now();
    if (std::chrono::steady_clock::now() - moved_at > longest_turn) return std::nullopt;
  }
  if (child.succeeded()) return json::parse(child.output());
  if (is_in_turn() && board.turns.fatal == 0 && !child.was_killed()) return std::nullopt;
  throw std::runtime_error(fmt::format("the search of {} {}", scenario.source, child.describe_end()));
}

} // namespace

reports::Exploration explore_exhaustively(const Scenario& stated, const ExhaustiveBounds& bounds,
                                          const ExploreOptions& options) {
  Scenario scenario = searchable(stated);
  scenario.trace_file = options.trace_file;
  const backends::SharedMemory memory(sizeof(Board));
  Board& board = *memory.at<Board>(0);
  std::optional<json> found = search_in_child(scenario, bounds, options, board);
  if (!found) {
    // The search repeats exactly, so a second one can stop short of that turn and say how it got there.
    board.turns.fatal = board.turns.begun;
    found = search_in_child(scenario, bounds, {.on_progress = options.on_progress}, board).value();
  }

  reports::Exploration report{
      .scenario = scenario.name, .seed = scenario.seed, .runs = found->at("completions")};
  report.exhaustive = {.complete = found->at("complete"),
                       .states = found->at("states"),
                       .rank_states = found->at("rank_states"),
                       .max_faults = bounds.max_faults,
                       .max_early_timeouts = bounds.max_early_timeouts,
                       .faults_reached = found->at("faults"),
                       .stopped_by = found->at("stopped_by")};
  if (!stated.faults.empty()) report.notes.emplace_back("the scenario's own faults were left out");
  if (stated.expect.digest || !stated.expect.bounds.empty() || has_expectations(stated.workload))
    report.notes.emplace_back(
        "the scenario's own expectations were left out, as they may hold for one order only");
  if (found->contains("steps")) {
    report.failure = {.scenario_json = resolved_json(scenario),
                      .messages = static_cast<std::uint64_t>(scenario.demand().messages),
                      .result = reports::result_from_json(found->at("result")),
                      .crashed = found->at("crashed"),
                      .steps = found->at("steps")};
  }
  return report;
}

} // namespace twinrail::studies
