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

function showExhaustive(result, scenario) {
  const { exhaustive, failure } = result;
  const finding = exhaustive.complete
    ? "Every order within the bounds keeps the invariants and can complete."
    : "The search did not finish.";
  showVerdict({
    name: result.scenario,
    passed: result.passed,
    sentence: failure ? `The search found an order whose outcome is ${failure.result.outcome}.` : finding,
    diagnosis: failure?.result.diagnosis ?? result.unmet,
    figures: [
      ["States", format.count(exhaustive.states)],
      ["Faults, at most", format.count(exhaustive.max_faults)],
      ["Early timeouts, at most", format.count(exhaustive.max_early_timeouts)],
    ],
    notes: result.notes,
  });
  if (!failure) return showScenario(scenario, "As it was searched.");
  const steps = failure.steps.map((step) => element("li", {}, step));
  section("steps", "How it gets there", element("ol", {}, steps));
  showScenario(
    scenario,
    "This repeats the steps, from the folder of this report:",
    "twinrail replay failure.trace",
  );
}

export function showExploration({ result, charts, diagram, breakdown, remarks, scenario, counter_meanings }) {
  if (result.exhaustive) return showExhaustive(result, scenario);
  const run = result.failure?.result;
  showVerdict({
    name: result.scenario,
    passed: result.passed,
    sentence: run
      ? `The search found a case whose outcome is ${run.outcome}, and shrank it to ${format.countOf(run.ranks, "rank")} and ${format.countOf(run.faults.length, "fault")}.`
      : "The search found nothing wrong.",
    diagnosis: run?.diagnosis ?? result.unmet,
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
