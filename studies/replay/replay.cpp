#include "studies/replay/replay.hpp"

#include <fmt/core.h>

#include <fstream>

#include "backends/posix/shared_memory.hpp"
#include "reports/files.hpp"
#include "runtime/launch/run.hpp"
#include "runtime/recording/stored_trace.hpp"
#include "runtime/session/endpoint_config.hpp"
#include "scenarios/format/defaults.hpp"
#include "scenarios/format/load.hpp"
#include "studies/analysis/report.hpp"
#include "studies/explore/reductions.hpp"
#include "trace/exact_replay.hpp"
#include "twinrail/errors.hpp"

namespace twinrail::studies {
namespace {

using runtime::StoredTrace;
using scenarios::Scenario;

namespace fs = std::filesystem;
using Verdict = reports::listing::Replay::Verdict;

/// Reads every block, so that damage shows even where the events are not needed.
std::uint64_t count_events(const trace::Trace& trace) {
  std::uint64_t events = 0;
  for (const std::uint32_t stream : trace.streams()) {
    for (trace::Cursor cursor(trace, stream); cursor.get() != nullptr; cursor.advance()) ++events;
  }
  return events;
}

bool is_of_another_revision(const StoredTrace& stored) {
  return stored.trace.opening().protocol_revision != core::protocol_revision;
}

struct ExactReplay {
  std::uint64_t events = 0;
  std::optional<reports::listing::Difference> difference; ///< The earliest.
  std::vector<std::string> policy_failures;
};

trace::ExactReplay feed(const StoredTrace& stored, scenarios::Doubling doubling) {
  return trace::replay_exactly(stored.trace, stored.scenario.ranks, [&](core::Rank rank) {
    return runtime::endpoint_config(stored.scenario, rank, doubling);
  });
}

ExactReplay replay_exactly(const StoredTrace& stored) {
  const auto [events, divergences] = feed(stored, scenarios::Doubling::policies);
  ExactReplay replay{events};
  for (const auto& [stream, events_before, expected, actual, links, failure] : divergences) {
    reports::listing::Difference difference =
        difference_at(stored.trace, stored.setting, stream, events_before, expected ? &*expected : nullptr,
                      actual ? &*actual : nullptr);
    difference.links = links;
    keep_earlier(replay.difference, std::move(difference));
  }
  // Only now is a plain scheduler suspected too.
  const bool suspects_scheduler =
      replay.difference && stored.scenario.protocol.is_own(scenarios::PolicyKind::scheduler);
  for (const auto& each :
       suspects_scheduler ? feed(stored, scenarios::Doubling::all).divergences : divergences) {
    if (!each.policy_failure.empty() && replay.policy_failures.empty())
      replay.policy_failures.push_back(fmt::format("The {}.", each.policy_failure));
  }
  return replay;
}

/// The keys that are still unset when it is recorded again.
std::vector<std::string> default_keys_after(const StoredTrace& stored, Scenario scenario) {
  // If the trace does not say, any key that has today's default may have been unset.
  scenario.stated_parameters.clear();
  std::vector<std::string> keys = stored.trace.opening().default_keys.value_or(keys_at_default(scenario));
  std::erase_if(keys, [&](const std::string& key) {
    return !settings_for_defaults(scenario, std::array{key}).empty() &&
           std::ranges::any_of(stored.changes, [&](const std::string& change) {
             return change.find("protocol." + key + "=") != std::string::npos;
           });
  });
  return keys;
}

/// What would give today's defaults to the keys that the trace's scenario left unset.
std::vector<std::string> changed_defaults(const fs::path& file, const scenarios::Catalog& catalog,
                                          bool must_be_known) {
  const auto compare = [&](const StoredTrace& stored) {
    const auto& keys = stored.trace.opening().default_keys;
    if (!keys && must_be_known)
      throw InputError(fmt::format(
          "{}: --defaults: this trace does not say which keys were unset; record it again, as --update does",
          file.string()));
    return keys ? settings_for_defaults(stored.scenario, *keys) : std::vector<std::string>();
  };
  return runtime::with_trace(file, compare, {}, catalog);
}

std::vector<std::string> changes_in_outcome(const Scenario& scenario, const reports::Result& then,
                                            const reports::Result& now) {
  std::vector<std::string> changes;
  if (now.outcome != then.outcome) {
    changes.push_back(
        fmt::format("The outcome is {}, and was {}.", name_of(now.outcome), name_of(then.outcome)));
    changes.insert(changes.end(), now.diagnosis.begin(), now.diagnosis.end());
    return changes;
  }
  // How far a run gets before it fails depends on timing.
  const bool has_one_digest =
      then.outcome == reports::Outcome::completed && !depends_on_timing(scenario.workload);
  if (has_one_digest && now.digest != then.digest)
    changes.push_back(fmt::format("The digest is {}, and was {}.", now.digest, then.digest));
  if (has_one_digest && now.answers != then.answers) changes.emplace_back("The ranks give other answers.");
  for (const std::string& unmet : then.passed ? now.unmet : std::vector<std::string>())
    changes.push_back("Unmet: " + unmet);
  return changes;
}

/// Refuses a --set that cannot affect this kind of replay, which would otherwise pass as if the setting had
/// been tried.
void require_settings_to_matter(const StoredTrace& stored, bool is_exact) {
  for (const std::string& change : stored.changes) {
    const std::string key = change.substr(0, change.find('='));
    if (key == "faults")
      throw InputError(
          fmt::format("{}: --set faults: they are replayed as recorded; run the scenario to try others",
                      stored.scenario.source));
    const bool reaches_the_core =
        key.find("protocol") != std::string::npos || key == "contexts" || key.ends_with(".exclusivity");
    if (is_exact && !reaches_the_core)
      throw InputError(
          fmt::format("{}: --set {}: only the protocol's keys affect an exact replay; use --outcome",
                      stored.scenario.source, key));
  }
}

/// A trace whose faults no longer fire would guard nothing.
std::vector<std::string> faults_lost(const Scenario& scenario, const reports::Result& now) {
  for (std::size_t i = 0; i < scenario.faults.size(); ++i) {
    if (scenario.faults[i].must_fire() && now.faults[i].fired == 0)
      return {"A fault that fired in the recording no longer does; change its trigger, and record the "
              "scenario again."};
  }
  return {};
}

void record_over(const fs::path& file, Scenario scenario) {
  // Under a name that no folder's replay takes up, until it is whole.
  const fs::path target = fs::canonical(file);
  scenario.trace_file = fs::path(target) += fmt::format(".{}.part", getpid());
  try {
    runtime::run_scenario(scenario);
    fs::rename(*scenario.trace_file, target);
  } catch (...) {
    std::error_code never_made;
    fs::remove(*scenario.trace_file, never_made);
    throw;
  }
}

/// Simulates it; and if `renew` and the outcome holds, does so again into the file.
std::vector<std::string> check_outcome(const StoredTrace& stored, const std::vector<std::string>& settings,
                                       const std::optional<fs::path>& renew,
                                       const std::optional<scenarios::ProgramCommand>& command) {
  // SimGrid reads only files. Its process inherits this one, and nothing is left behind.
  const backends::MemoryFile platform;
  std::ofstream(platform.own_path()) << stored.trace.opening().platform;

  Scenario scenario = stored.for_simulation(settings, platform.own_path(), command);
  reports::Result then = *stored.result;
  if (scenario.faults.size() != then.faults.size())
    throw trace::BadTrace("its result is not that of its scenario");
  for (std::size_t i = 0; i < scenario.faults.size(); ++i) {
    // Other framing may have fewer frames. A fault with no hits stays as it is written.
    if (renew && scenario.faults[i].must_fire())
      then.faults[i].hits.clear();
    else
      scenario.faults[i].optional = true;
  }
  // Another revision sends other frames. Neither the frames that were hit nor the bounds on counters and
  // times mean the same there.
  if (is_of_another_revision(stored))
    then.passed = false;
  else
    pin_faults(scenario, then);

  const reports::Result now = runtime::run_scenario(scenario).result;
  std::vector<std::string> changes = faults_lost(scenario, now);
  if (changes.empty()) changes = changes_in_outcome(scenario, then, now);
  if (changes.empty() && renew) {
    scenario.inherited_default_keys = default_keys_after(stored, scenario);
    record_over(*renew, scenario);
  }
  return changes;
}

} // namespace

reports::listing::Replay replay(const fs::path& file, ReplayMode mode, const std::vector<std::string>& given,
                                const scenarios::Catalog& catalog,
                                const std::optional<scenarios::ProgramCommand>& command,
                                bool takes_todays_defaults) {
  const std::vector<std::string> defaults =
      changed_defaults(file, catalog, takes_todays_defaults && mode != ReplayMode::update);
  std::vector<std::string> settings = takes_todays_defaults ? defaults : std::vector<std::string>();
  settings.insert(settings.end(), given.begin(), given.end());
  const auto judge = [&](const StoredTrace& stored) {
    if (command && !stored.scenario.runs_program())
      throw InputError(
          fmt::format("{}: it is no trace of an MPI program; leave out the program", file.string()));
    const bool can_be_exact = mode != ReplayMode::outcome && !is_of_another_revision(stored);
    require_settings_to_matter(stored, can_be_exact);
    reports::listing::Replay replay{
        file.string(), stored.scenario.name, stored.trace.opening().backend, {}, stored.setting};
    replay.changed_defaults = defaults;
    replay.takes_todays_defaults = takes_todays_defaults;
    if (stored.result) replay.recorded_outcome = stored.result->outcome;
    const ExactReplay exact = can_be_exact ? replay_exactly(stored) : ExactReplay();
    if (!can_be_exact && mode != ReplayMode::outcome) {
      replay.note = fmt::format("It was recorded with revision {} of the protocol and this is revision {}, "
                                "so only its outcome is checked.{}",
                                stored.trace.opening().protocol_revision, core::protocol_revision,
                                mode == ReplayMode::exact ? " --update records it afresh." : "");
    }
    replay.events = can_be_exact && (mode == ReplayMode::exact || !exact.difference)
                        ? exact.events
                        : count_events(stored.trace);

    const std::string why_cut_short = stored.trace.why_cut_short();
    if (!why_cut_short.empty()) replay.diagnosis = {why_cut_short};
    if (exact.difference && (mode == ReplayMode::exact || !why_cut_short.empty())) {
      replay.verdict = Verdict::diverged;
      replay.difference = exact.difference;
      std::ranges::copy(exact.policy_failures, std::back_inserter(replay.diagnosis));
    } else if (!why_cut_short.empty()) {
      replay.verdict = Verdict::cut_short;
    } else if (!can_be_exact || exact.difference) {
      const bool renews = mode == ReplayMode::update;
      replay.diagnosis =
          check_outcome(stored, settings, renews ? std::optional(file) : std::nullopt, command);
      replay.verdict = !replay.diagnosis.empty() ? Verdict::outcome_differs
                       : renews                  ? Verdict::updated
                                                 : Verdict::outcome_holds;
    }
    return replay;
  };
  return runtime::with_trace(file, judge, settings, catalog);
}

reports::listing::Comparison compare_traces(const fs::path& first, const fs::path& second) {
  // Each is read through by itself first, so that damage is laid to the right file.
  for (const fs::path& file : {first, second})
    runtime::with_trace(file, [](const StoredTrace& stored) { return count_events(stored.trace); });
  return runtime::with_trace(first, [&](const StoredTrace& one) {
    return runtime::with_trace(second, [&](const StoredTrace& other) {
      reports::listing::Comparison comparison{{first.string(), second.string()},
                                              one.setting,
                                              differences(other.scenario, one.scenario),
                                              first_difference(one.trace, other.trace, one.setting)};
      const auto compare = [&](std::string_view what, auto value_of) {
        if (value_of(one) != value_of(other))
          comparison.changes.push_back(fmt::format("{} {}, not {}", what, value_of(other), value_of(one)));
      };
      compare("backend", [](const StoredTrace& each) { return each.trace.opening().backend; });
      compare("outcome",
              [](const StoredTrace& each) { return each.result ? name_of(each.result->outcome) : "none"; });
      compare("digest", [](const StoredTrace& each) { return each.result ? each.result->digest : "none"; });
      return comparison;
    });
  });
}

std::string list_events(const fs::path& file, const reports::listing::Filter& filter, bool as_json,
                        const std::function<bool(const std::string&)>& show) {
  return runtime::with_trace(file, [&](const StoredTrace& stored) {
    for (const core::Rank rank : filter.ranks) {
      if (rank >= stored.scenario.ranks)
        throw InputError(
            fmt::format("{}: --rank: its ranks are 0 to {}", file.string(), stored.scenario.ranks - 1));
    }
    list(stored.trace, stored.setting, filter, [&](const reports::listing::NamedEvent& told) {
      return show(as_json ? to_json(told, stored.setting) : to_text(told, stored.setting));
    });
    return stored.trace.why_cut_short();
  });
}

std::vector<fs::path> traces_in(const fs::path& folder) {
  std::vector<fs::path> files = reports::files_in(folder);
  // One whose first bytes are damaged must not be passed over.
  std::set<fs::path> endings{".trace"};
  for (const fs::path& file : files) {
    if (file.has_extension() && runtime::begins_as_trace(file)) endings.insert(file.extension());
  }
  endings.erase(".part");
  std::erase_if(files, [&](const fs::path& file) {
    return file.has_extension() ? !endings.contains(file.extension()) : !runtime::begins_as_trace(file);
  });
  return files;
}

} // namespace twinrail::studies
