import { addChart, axis, colors, legend, lines, palette } from "./chart.js";
import { note, section, showScenario, showVerdict, table } from "./dom.js";
import * as format from "./format.js";

const titles = { elapsed_ns: "Time", "latency_ns.p50": "Latency p50", "latency_ns.p99": "Latency p99" };
const valueAt = (run, path) => path.split(".").reduce((part, key) => part[key], run);

/** A run's time and a message's differ by orders of magnitude, so each is shown against its real median. */
function showTiming({ timing, timed_runs: runs, backend }) {
  const figures = Object.entries(timing);
  const relative = (value, figure) => value / (figure.real.median || 1);
  const bars = (name, pick, remark) => ({
    name,
    type: "bar",
    barMaxWidth: 26,
    label: {
      show: true,
      position: "insideLeft",
      color: "black",
      backgroundColor: "#fffd",
      padding: [2, 4],
      borderRadius: 3,
      formatter: ({ data }) => data.text,
    },
    data: figures.map(([, figure]) => ({
      value: relative(pick(figure), figure),
      nanoseconds: pick(figure),
      text: format.time(pick(figure)) + remark(figure),
    })),
  });
  const each = figures.flatMap(([path, figure], row) =>
    runs.map((run) => ({
      value: [relative(valueAt(run, path), figure), row],
      text: format.time(valueAt(run, path)),
    })),
  );
  addChart(
    section("timing", "Simulated and real", note("Each as a share of the real runs' median.")),
    {
      legend,
      xAxis: axis(format.percent),
      yAxis: { type: "category", inverse: true, data: figures.map(([path]) => titles[path]) },
      tooltip: { formatter: ({ seriesName, data }) => lines(`${seriesName}: ${data.text}`) },
      series: [
        bars(
          "simulated",
          (figure) => figure.simulated,
          (figure) => `, error ${format.error(figure.error_percent)}`,
        ),
        {
          ...bars(
            `median on ${backend}`,
            (figure) => figure.real.median,
            () => "",
          ),
          color: palette[5],
        },
        {
          name: "each real run",
          type: "scatter",
          color: colors.muted,
          symbolSize: 8,
          symbolOffset: [0, 15],
          itemStyle: { borderColor: colors.paper, opacity: 1 },
          z: 3,
          data: each,
        },
      ],
    },
    { height: 90 + 80 * figures.length },
  );
}

export function showComparison({ result, scenario }) {
  const { simulated, real, timing } = result;
  const time = timing.elapsed_ns;
  showVerdict({
    name: result.scenario,
    passed: result.passed,
    sentence: `Simulated, and ${format.countOf(result.timed_runs.length, "timed run")} on ${result.backend}. The deliveries ${result.deliveries_agree ? "agree" : "differ"}.`,
    diagnosis: result.unmet,
    figures: [
      ["Simulated", format.time(time.simulated)],
      ["Real, median", format.time(time.real.median)],
      ["Error", format.error(time.error_percent)],
      ["The real runs' spread", `${format.time(time.real.min)} to ${format.time(time.real.max)}`],
      "tolerance_percent" in result && ["Tolerance", `${result.tolerance_percent}%`],
    ],
    notes: result.notes,
  });
  showTiming(result);

  const both = (name, pick) => [name, pick(simulated), pick(real), ""];
  const counter = ([name, { simulated, real }]) => [
    name,
    format.count(simulated),
    format.count(real.median),
    real.min === real.max ? "" : `${format.count(real.min)} to ${format.count(real.max)}`,
  ];
  section(
    "counters",
    "Deliveries and counters",
    table(
      ["", "Simulated", "Real", "Spread"],
      [
        both("outcome", (run) => run.outcome),
        both("messages", (run) => format.count(run.messages.delivered)),
        both("digest", (run) => run.digest),
        ...Object.entries(result.counters).map(counter),
      ],
    ),
  );
  showScenario(
    scenario,
    "This runs the simulated side again, with its costs, from the folder of this report:",
    "twinrail run scenario.json",
  );
}
