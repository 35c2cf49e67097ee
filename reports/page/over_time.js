import { addChart, axis, colors, legend, lines, palette, slider } from "./chart.js";
import { halfSection, note, section } from "./dom.js";
import * as format from "./format.js";

function overTime(charts, values) {
  return values.map((value, step) => [charts.from + (step + 0.5) * charts.step, value]);
}

function frame(charts, describe) {
  const until = charts.from + charts.losses.length * charts.step;
  return {
    legend,
    xAxis: axis(format.moment, {
      min: charts.from,
      max: until,
      splitLine: { show: false },
      axisLabel: { showMaxLabel: false, showMinLabel: charts.from === 0 },
    }),
    dataZoom: [{ ...slider, filterMode: "none" }],
    tooltip: {
      trigger: "axis",
      formatter: (points) => lines(format.time(points[0].value[0]), points.map(describe)),
    },
  };
}

/** Only the first few of each kind get a line across the chart, and only the very first a label. */
function eventLines(events) {
  const seen = new Map();
  const data = [];
  for (const event of events) {
    const kind = event.type === "fault" ? event.text : event.type;
    const before = seen.get(kind) ?? 0;
    seen.set(kind, before + 1);
    if (before >= (event.type === "fault" ? 1 : 8)) continue;
    const color =
      event.type === "rail_restored" ? palette[2] : event.type === "fault" ? colors.bad : palette[6];
    const position = event.type === "fault" ? "insideEndBottom" : "insideMiddleBottom";
    data.push({
      xAxis: event.at,
      lineStyle: { color },
      label: { show: before === 0, position, color, formatter: () => kind.replace(/ of .*/, "") },
    });
  }
  return { symbol: "none", silent: true, precision: 3, data };
}

export function showThroughput(charts) {
  const rails = charts.rails.map(({ name }, rail) => ({
    name,
    type: "line",
    step: "middle",
    showSymbol: false,
    lineStyle: { width: 1.5 },
    areaStyle: { opacity: 0.12 },
    data: overTime(
      charts,
      charts.bytes[rail].map((bytes) => (8e9 * bytes) / charts.step),
    ),
  }));
  rails[0].markLine = eventLines(charts.events);
  const strip = (name, symbol, color, data) =>
    data.length > 0 && { name, type: "scatter", symbol, symbolSize: 8, color, yAxisIndex: 1, data };
  const events = (isFault) =>
    charts.events
      .filter(({ type }) => (type === "fault") === isFault)
      .map((event) => [
        event.at,
        isFault ? 1 : 0.95,
        `${event.text}${event.rank === null ? "" : `, at rank ${event.rank}`}${event.count > 1 ? `, and ${event.count - 1} more` : ""}`,
      ]);
  const losses = overTime(charts, charts.losses)
    .filter(([, lost]) => lost > 0)
    .map(([at, lost]) => [at, 0, `${format.countOf(lost, "frame")} lost`]);
  const strips = [
    strip("faults", "diamond", colors.bad, events(true)),
    strip("rail changes", "circle", palette[6], events(false)),
    strip("lost frames", "triangle", colors.bad, losses),
  ];

  const describe = ({ seriesName, value }) => value[2] ?? `${seriesName}: ${format.rate(value[1])}`;
  const box = section(
    "throughput",
    "Throughput by rail",
    note(
      `Payload that arrived, over all ranks, in steps of ${format.time(charts.step)}. Where frames overlap, their bytes are spread as evenly as their times allow.`,
    ),
  );
  addChart(
    box,
    {
      ...frame(charts, describe),
      yAxis: [axis(format.rate, { boundaryGap: [0, "12%"] }), { show: false, min: 0, max: 1 }],
      series: [...rails, ...strips.filter(Boolean)],
    },
    { group: "time" },
  );
}

export function showGauges(charts) {
  const describe = ({ seriesName, value }) => `${seriesName}: ${format.count(value[1])}`;
  const show = (id, title, caption, names) => {
    const series = names.map((name) => ({
      name,
      type: "line",
      step: "middle",
      showSymbol: false,
      lineStyle: { width: 1.5 },
      data: overTime(charts, charts.gauges[name]),
    }));
    addChart(
      halfSection(id, title, note(caption)),
      { ...frame(charts, describe), yAxis: axis(format.count, { minInterval: 1 }), series },
      { group: "time" },
    );
  };
  const names = Object.keys(charts.gauges);
  const limits = charts.rails
    .map(({ name, credits, ring_credits }) => `${credits} and ${ring_credits} on ${name}`)
    .join(", ");
  show(
    "credits",
    "Credits and ring credits",
    `The most that a sender holds of one peer's, in each step. It has ${limits}.`,
    names.slice(0, 2),
  );
  show("queues", "Queue depths", "The most at any one rank, in each step.", names.slice(2));
}
