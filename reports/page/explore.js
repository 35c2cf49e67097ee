import { showBreakdown } from "./breakdown.js";
import { element, note, section, showScenario, showVerdict, table } from "./dom.js";
import * as format from "./format.js";
import { showGauges } from "./over_time.js";
import { showCounters } from "./run.js";
import { showSequence } from "./sequence.js";

function figuresOf(result) {
  const tried = ({ runs, cases }) => `${format.count(runs)} of ${format.count(cases)}`;
  return [
    ["Runs", format.count(result.runs)],
    ["Seeds", format.count(result.seeded_runs)],
    ["Single faults", tried(result.single_faults)],
    ["Double faults", tried(result.double_faults)],
    result.failure && ["Runs to shrink it", format.count(result.shrink_runs)],
  ];
}

export function showExploration({ result, charts, diagram, breakdown, remarks, scenario, counter_meanings }) {
  const run = result.failure?.result;
  showVerdict({
    name: result.scenario,
    passed: result.passed,
    sentence: run
      ? `The search found a case whose outcome is ${run.outcome}, and shrank it to ${format.countOf(run.ranks, "rank")} and ${format.countOf(run.faults.length, "fault")}.`
      : "The search found nothing wrong.",
    diagnosis: run?.diagnosis,
    figures: figuresOf(result),
    notes: remarks,
  });
  if (!run) {
    const rows = Object.entries(result.never_reached).flatMap(([kind, names]) =>
      names.map((name) => [name, kind]),
    );
    section(
      "unreached",
      "What no run reached",
      note("The search says nothing about these."),
      table(["Name", "Among the"], rows),
    );
    return showScenario(
      scenario,
      "This searches again, from the folder of this report:",
      "twinrail explore scenario.json",
    );
  }

  section(
    "settings",
    "How it differs from the scenario",
    element("pre", {}, result.failure.settings.join("\n") || "It does not."),
  );
  if (charts) {
    showBreakdown(breakdown, diagram, showSequence(diagram, charts.rails, true));
    showGauges(charts);
  }
  showCounters(run, counter_meanings);
  showScenario(
    scenario,
    "This reproduces the failure, from the folder of this report:",
    "twinrail run failure.json",
  );
}
