import { showBreakdown } from "./breakdown.js";
import { element, section, showScenario, showVerdict, table } from "./dom.js";
import * as format from "./format.js";
import { showGauges, showThroughput } from "./over_time.js";
import { showSequence } from "./sequence.js";
import { showLatency, showLinks, showMatrix } from "./traffic.js";

function figuresOf(run) {
  const latency = run.messages.delivered > 0 && run.latency_ns;
  return [
    [run.backend === "sim" ? "Simulated time" : "Wall time", format.time(run.elapsed_ns)],
    ["Delivered", `${format.count(run.messages.delivered)} of ${format.count(run.messages.sent)}`],
    ["Goodput", format.rate(run.goodput_bps)],
    latency && ["Latency p50", format.time(latency.p50)],
    latency && ["Latency p99", format.time(latency.p99)],
    ["Retransmits", format.count(run.counters.retransmits)],
    run.counters.failovers > 0 && ["Failovers", format.count(run.counters.failovers)],
  ];
}

export function showCounters(run, meanings) {
  const rows = Object.entries(run.counters)
    .filter(([, value]) => value > 0)
    .map(([name, value]) => [name, format.formatFor(name)(value), meanings[name] ?? ""]);
  section(
    "counters",
    "Counters",
    element(
      "details",
      {},
      element("summary", {}, "Those that are not zero"),
      table(["Counter", "Value", "Meaning"], rows),
    ),
  );
}

export function showRun({ result, charts, diagram, breakdown, remarks, scenario, counter_meanings }) {
  showVerdict({
    name: result.scenario,
    passed: result.passed,
    sentence: `The outcome is ${result.outcome}, on ${result.backend} with ${format.countOf(result.ranks, "rank")}. The digest is ${result.digest}.`,
    diagnosis: [...(result.diagnosis ?? []), ...(result.unmet ?? [])],
    figures: figuresOf(result),
    notes: [...(result.notes ?? []), ...remarks],
  });
  if (charts) {
    showThroughput(charts);
    const sequence = showSequence(diagram, charts.rails);
    showBreakdown(breakdown, diagram, sequence);
    showGauges(charts);
    showLatency(charts.latency, result.latency_ns);
    showMatrix(charts.matrix, result.ranks);
    showLinks(charts);
  }
  showCounters(result, counter_meanings);

  const isLaunched = new Set(result.placement?.map((rank) => rank.host)).size > 1;
  const backend = result.backend === "sim" ? "" : ` --backend ${result.backend}`;
  showScenario(
    scenario,
    "This runs it again, from the folder of this report:",
    `${isLaunched ? `mpirun -n ${result.ranks} ` : ""}twinrail run scenario.json${backend}`,
  );
}
