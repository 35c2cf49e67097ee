import { addChart, axis, colors, legend, lines, palette } from "./chart.js";
import { halfSection, note, section } from "./dom.js";
import * as format from "./format.js";

export function showLatency(points, summary) {
  const box = halfSection(
    "latency",
    "Latency distribution",
    note("The share of messages that took no longer, from the send's post to the receive's completion."),
  );
  if (points.length === 0) return box.append(note("No message was delivered."));

  const [least, most] = [points[0][0], points.at(-1)[0]];
  const scale = least > 0 && most > 30 * least ? { type: "log" } : { min: 0 };
  const marks = ["p50", "p99"]
    .filter(() => summary)
    .map((name, position) => ({
      xAxis: summary[name],
      label: {
        position: position === 0 ? "insideMiddleTop" : "insideStartBottom",
        formatter: () => `${name} ${format.time(summary[name])}`,
      },
    }));
  addChart(box, {
    grid: { top: 16 },
    xAxis: axis(format.time, scale),
    yAxis: axis(format.percent, { max: 1 }),
    tooltip: {
      trigger: "axis",
      formatter: ([{ value }]) =>
        lines(`${Number((100 * value[1]).toFixed(4))}% within ${format.time(value[0])}`),
    },
    series: [
      {
        type: "line",
        step: "end",
        showSymbol: false,
        areaStyle: { opacity: 0.12 },
        data: [[least, 0], ...points],
        markLine: { symbol: "none", silent: true, lineStyle: { color: colors.muted }, data: marks },
      },
    ],
  });
}

export function showSlowdown(curves, isSimulated) {
  const box = halfSection(
    "slowdown",
    "Slowdown by size",
    note(
      "A message's latency over what it would take on an idle network. Sizes within a factor of two are one point.",
    ),
  );
  if (curves.length === 0)
    return box.append(
      note(isSimulated ? "No message could be compared." : "Only a simulation knows its idle network."),
    );

  const series = curves.flatMap(({ job, points }, curve) =>
    ["p50", "p99"].map((name, percentile) => ({
      name: `${job} ${name}`.trim(),
      type: "line",
      color: palette[curve],
      symbol: percentile === 0 ? "circle" : "emptyTriangle",
      symbolSize: 9,
      lineStyle: { type: percentile === 0 ? "solid" : "dashed" },
      data: points.map(([size, messages, ...slowdowns]) => [
        Math.max(size, 1),
        slowdowns[percentile],
        messages,
      ]),
    })),
  );
  const worst = Math.max(...series.flatMap(({ data }) => data.map(([, slowdown]) => slowdown)));
  const sizes = series.flatMap(({ data }) => data.map(([size]) => Math.log2(size)));
  addChart(box, {
    legend,
    xAxis: axis(format.size, {
      type: "log",
      logBase: 2,
      min: 2 ** Math.ceil(Math.min(...sizes) - 1),
      max: 2 ** Math.floor(Math.max(...sizes) + 1),
    }),
    yAxis: axis(format.factor, worst > 30 ? { type: "log" } : { min: 0 }),
    tooltip: {
      formatter: ({ seriesName, value: [size, slowdown, messages] }) =>
        lines(
          `${seriesName}: ${format.factor(slowdown)}`,
          `${format.countOf(messages, "message")} of about ${format.size(size)}`,
        ),
    },
    series,
  });
}

export function showMatrix({ ranks_in_a_row: group, cells }, ranks) {
  const names = format.rankGroups(ranks, group);
  const grouping = group > 1 ? ` Each row and column aggregates ${group} ranks.` : "";
  const side = (name) => ({
    type: "category",
    data: names,
    name,
    nameLocation: "middle",
    axisTick: { show: false },
    axisLabel: { hideOverlap: true },
  });
  const describe = ({ value: [to, from, bytes, messages] }) =>
    lines(`${names[from]} → ${names[to]}`, `${format.size(bytes)} in ${format.countOf(messages, "message")}`);
  const most = Math.max(1, ...cells.map((cell) => cell[2]));
  addChart(section("matrix", "Traffic between ranks", note(`Bytes of delivered messages.${grouping}`)), {
    grid: { top: 36 },
    xAxis: { ...side("receiver"), nameGap: 26 },
    yAxis: { ...side("sender"), inverse: true },
    visualMap: {
      dimension: 2,
      min: 0,
      max: most,
      orient: "horizontal",
      top: 0,
      right: 0,
      itemWidth: 10,
      text: [format.size(most), "0"],
      formatter: format.size,
      inRange: { color: [colors.faint, palette[0]] },
    },
    tooltip: { formatter: describe },
    series: [
      { type: "heatmap", progressive: 0, data: cells.map(([from, to, ...sums]) => [to, from, ...sums]) },
    ],
  });
}
