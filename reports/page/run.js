import { showBreakdown } from "./breakdown.js";
import { element, note, section, showScenario, showVerdict, table } from "./dom.js";
import * as format from "./format.js";
import { linksOf, showLinks } from "./links.js";
import { showGauges, showThroughput } from "./over_time.js";
import { showRanks } from "./ranks.js";
import { showSequence } from "./sequence.js";
import { showTopology } from "./topology.js";
import { showLatency, showMatrix, showSlowdown } from "./traffic.js";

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

function showJobs(jobs) {
  if (jobs.length === 0) return;
  const row = ({ name, elapsed_ns, messages, latency_ns }) => [
    name,
    format.time(elapsed_ns),
    `${format.count(messages.delivered)} of ${format.count(messages.sent)}`,
    ...["p50", "p99"].map((key) =>
      messages.delivered > 0 && latency_ns ? format.time(latency_ns[key]) : "",
    ),
  ];
  section(
    "jobs",
    "Jobs",
    table(["Job", "Time", "Delivered", "Latency p50", "Latency p99"], jobs.map(row), [3]),
  );
}

function showFailovers({ events = [], counters }) {
  const failovers = events.filter(({ type }) => type === "failover");
  if (failovers.length === 0) return;
  const sentence = ({ at_ns, rank, peer, rail, recovery_ns }) =>
    `At ${format.time(at_ns)}, rank ${rank} stopped using ${rail} for rank ${peer}. Recovery took ${format.time(recovery_ns)} from the last sign that the rail worked.`;
  section(
    "failovers",
    "Failovers",
    element(
      "ul",
      { className: "scroll short" },
      failovers.map((event) => element("li", {}, sentence(event))),
    ),
    failovers.length < counters.failovers &&
      note(`These are the first ${failovers.length} of ${format.count(counters.failovers)}.`),
  );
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
  showJobs(result.jobs ?? []);
  showFailovers(result);
  if (charts) {
    showThroughput(charts);
    const sequence = showSequence(diagram, charts.rails);
    showBreakdown(breakdown, diagram, sequence);
    showGauges(charts);
    showLatency(charts.latency, result.latency_ns);
    showSlowdown(charts.slowdown, result.backend === "sim");
    showRanks(charts.by_rank, result.ranks);
    showMatrix(charts.matrix, result.ranks);
    const links = linksOf(charts.links);
    showTopology(links, charts.links, charts.rails);
    showLinks(links, charts.links, charts.rails);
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
