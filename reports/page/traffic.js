import { addChart, axis, colors, lines, palette } from "./chart.js";
import { element, halfSection, note, section, table } from "./dom.js";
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

export function showMatrix({ ranks_in_a_row: group, cells }, ranks) {
  const names = Array.from({ length: Math.ceil(ranks / group) }, (_, row) => {
    const [first, last] = [row * group, Math.min(ranks, (row + 1) * group) - 1];
    return first === last ? `${first}` : `${first}–${last}`;
  });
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
  addChart(halfSection("matrix", "Traffic between ranks", note(`Bytes of delivered messages.${grouping}`)), {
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
      inRange: { color: ["#d5e8f5", "#003f66"] },
    },
    tooltip: { formatter: describe },
    series: [
      { type: "heatmap", progressive: 0, data: cells.map(([from, to, ...sums]) => [to, from, ...sums]) },
    ],
  });
}

export function showLinks({ links: { count, duration, busiest }, rails }) {
  const weight = (link) =>
    busiest[0].busy > 0 ? link.busy / Math.max(duration, busiest[0].busy) : link.bytes / busiest[0].bytes;
  const bar = (link) =>
    element(
      "div",
      { className: "shares" },
      element("span", { style: `width: ${100 * weight(link)}%; background: ${palette[link.rail]}` }),
    );
  const hasQueues = busiest.some((link) => link.peak_queue_bytes + link.drops > 0);
  const rows = busiest.map((link) => [
    rails[link.rail].name,
    link.name,
    format.size(link.bytes),
    link.busy > 0 ? format.percent(link.busy / Math.max(duration, link.busy)) : "",
    bar(link),
    ...(hasQueues ? [format.size(link.peak_queue_bytes), format.count(link.drops)] : []),
  ]);
  section(
    "links",
    "The busiest links",
    note(
      `${busiest.length} of ${format.count(count)} in use. Where a rail's links are not simulated, these are pairs of ranks.`,
    ),
    table(
      [
        "Rail",
        "Link",
        "Carried",
        busiest[0]?.busy > 0 ? "Busy" : "",
        "",
        ...(hasQueues ? ["Peak queue", "Drops"] : []),
      ],
      rows,
    ),
  );
}
