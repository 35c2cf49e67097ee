// How the sequence diagram is drawn: a row for each rank, and time from left to right.

import { axis, colors, legend, lines, palette, slider } from "./chart.js";
import * as format from "./format.js";

export const mostRowsAtOnce = 24;
const cross = "path://M1 0L4 3L7 0L8 1L5 4L8 7L7 8L4 5L1 8L0 7L3 4L0 1Z";

// The first that fits is a frame's style. Later series are drawn on top, so they are listed in reverse.
const frameStyles = [
  {
    name: "lost",
    color: colors.bad,
    width: 2.5,
    fits: ({ fate }) => fate === "lost" || fate === "corrupted",
  },
  { name: "resent", color: palette[1], width: 2.5, fits: ({ isResend }) => isResend },
  { name: "credit return", color: palette[2], width: 2, fits: ({ kind }) => kind === "credit" },
  {
    name: "ask, answer",
    color: palette[3],
    dash: [5, 3],
    fits: ({ kind }) => kind === "ask" || kind === "answer",
  },
  { name: "ack", color: colors.muted, dash: [3, 3], fits: ({ kind }) => kind === "ack" || kind === "report" },
  { name: "clear to send", color: palette[4], width: 1.5, fits: ({ kind }) => kind === "clear_to_send" },
  { name: "data", color: palette[0], fits: () => true },
];
const markStyles = [
  { name: "timeout", symbol: "triangle", color: palette[5], types: ["timeout"] },
  { name: "fault", symbol: "diamond", color: colors.bad, types: ["fault"] },
  { name: "refused", symbol: cross, color: palette[3], types: ["duplicate", "bad_checksum"] },
  {
    name: "rail change",
    symbol: "circle",
    color: palette[6],
    types: ["failover", "rail_restored", "peer_failed", "single_copy_refused"],
  },
];

/** An arrow; or for a frame that never arrives, a line that stops short at a cross. */
function frameShape(style, api) {
  const [x1, y1] = api.coord([api.value(0), api.value(2)]);
  const [x2, farY] = api.coord([api.value(1), api.value(3)]);
  const stopsShort = api.value(4) === 1;
  const y2 = stopsShort ? y1 + 0.6 * (farY - y1) : farY;
  const angle = Math.atan2(y2 - y1, x2 - x1);
  const barb = (turn, length) => [x2 - length * Math.cos(angle + turn), y2 - length * Math.sin(angle + turn)];
  const tip = [x2, y2];
  const end =
    stopsShort && style.name === "lost"
      ? [1, 5, 3, 7].flatMap((eighth) => [barb((eighth * Math.PI) / 4, 7), tip])
      : stopsShort
        ? []
        : [barb(0.4, 7), tip, barb(-0.4, 7)];
  return {
    type: "polyline",
    shape: { points: [[x1, y1], tip, ...end] },
    style: { stroke: style.color, lineWidth: style.width ?? 1, lineDash: style.dash, fill: null },
  };
}

function describeFrame(frame) {
  return [
    `${frame.isResend ? "resent " : ""}${frame.kind}${frame.number === null ? "" : ` #${frame.number}`}, ${frame.from} → ${frame.to} on ${frame.rail}`,
    frame.size > 0 && format.size(frame.size),
    `sent at ${format.moment(frame.sent)}; ${frame.fate}${frame.landed === null ? "" : ` after ${format.time(frame.landed - frame.sent)}`}`,
    frame.queued > 0 && `it had waited ${format.time(frame.queued)} for the link`,
    frame.message && `message ${frame.message.name}`,
  ];
}

function frameSeries(frames, rowOf) {
  // A lost frame is drawn as steep as those like it that arrived.
  const likeness = ({ size, rail }) => `${size > 0} ${rail}`;
  const fastest = new Map();
  for (const frame of frames.filter(({ landed }) => landed !== null)) {
    fastest.set(
      likeness(frame),
      Math.min(frame.landed - frame.sent, fastest.get(likeness(frame)) ?? Infinity),
    );
  }
  const item = (frame) => ({
    value: [
      frame.sent,
      frame.landed ?? frame.sent + 0.6 * (fastest.get(likeness(frame)) ?? 0),
      rowOf(frame.from),
      rowOf(frame.to),
      frame.landed === null ? 1 : 0,
    ],
    message: frame.message?.name,
    describe: () => describeFrame(frame),
  });
  return frameStyles
    .map((style) => ({
      name: style.name,
      type: "custom",
      color: style.color,
      clip: true,
      progressive: 0,
      encode: { x: [0, 1], y: [2, 3] },
      renderItem: (_, api) => frameShape(style, api),
      data: frames.filter((frame) => frameStyles.find(({ fits }) => fits(frame)) === style).map(item),
    }))
    .reverse();
}

function computationSeries(computations, rowOf) {
  const renderItem = (_, api) => {
    const [[x, y], [end]] = [0, 1].map((column) => api.coord([api.value(column), api.value(2)]));
    return {
      type: "rect",
      shape: { x, y: y - 4, width: Math.max(1, end - x), height: 8 },
      style: { fill: colors.line },
    };
  };
  const item = ({ rank, from, until }) => ({
    value: [from, until, rowOf(rank)],
    describe: () => [`rank ${rank} computes for ${format.time(until - from)}`],
  });
  return {
    name: "computing",
    type: "custom",
    color: colors.line,
    clip: true,
    progressive: 0,
    encode: { x: [0, 1], y: 2 },
    renderItem,
    data: computations.map(item),
  };
}

function pointSeries({ messages, marks }, rowOf) {
  const point = (at, rank, text, message) => ({
    // A fault of a link is no rank's, and is drawn between the first two.
    value: [at, rank === null ? 0.5 : rowOf(rank)],
    message,
    describe: () => [text, `${rank === null ? "" : `rank ${rank}, `}at ${format.moment(at)}`],
  });
  const scatter = (name, symbol, symbolSize, color, data) => ({
    name,
    type: "scatter",
    symbol,
    symbolSize,
    color,
    itemStyle: { opacity: 1 },
    progressive: 0,
    z: 3,
    data,
  });
  // Those of every message would hide the frames.
  const called = messages.length <= 200 ? messages : messages.filter((message) => message.completed === null);
  const calls = (key, end, what) =>
    called
      .filter((message) => message[key] !== null)
      .map((message) => point(message[key], message[end], `${what} ${message.name}`, message.name));
  return [
    scatter("posted", "emptyCircle", 7, palette[0], [
      ...calls("posted", "from", "send of"),
      ...calls("askedFor", "to", "receive for"),
    ]),
    scatter("completed", "circle", 7, palette[0], calls("completed", "to", "completion of")),
    ...markStyles.map(({ name, symbol, color, types }) =>
      scatter(
        name,
        symbol,
        12,
        color,
        marks.filter(({ type }) => types.includes(type)).map((mark) => point(mark.at, mark.rank, mark.text)),
      ),
    ),
  ];
}

/** `zoom` is a pair of times, or null for all. If not all rows fit, those around `rankInView` are shown. */
export function diagramOption(parts, zoom, rankInView) {
  const involved = [...parts.frames, ...parts.messages].flatMap(({ from, to }) => [from, to]);
  const ranks = [
    ...new Set([...involved, ...[...parts.marks, ...parts.computations].map(({ rank }) => rank)]),
  ]
    .filter((rank) => rank !== null)
    .sort((a, b) => a - b);
  const rows = new Map(ranks.map((rank, row) => [rank, row]));
  const rowOf = (rank) => rows.get(rank);
  const series = [
    computationSeries(parts.computations, rowOf),
    ...frameSeries(parts.frames, rowOf),
    ...pointSeries(parts, rowOf),
  ].filter(({ data }) => data.length > 0);

  const times = { filterMode: "weakFilter", ...(zoom && { startValue: zoom[0], endValue: zoom[1] }) };
  const dataZoom = [
    { type: "inside", ...times },
    { ...slider, ...times },
  ];
  if (ranks.length > mostRowsAtOnce) {
    const first = Math.max(
      0,
      Math.min((rowOf(rankInView) ?? 0) - mostRowsAtOnce / 2, ranks.length - mostRowsAtOnce),
    );
    dataZoom.push({
      ...slider,
      yAxisIndex: 0,
      height: undefined,
      bottom: 64,
      width: 16,
      right: 4,
      filterMode: "weakFilter",
      startValue: first,
      endValue: first + mostRowsAtOnce - 1,
    });
  }
  const padded =
    (sign) =>
    ({ min, max }) =>
      (sign < 0 ? min : max) + sign * 0.01 * (max - min || 100);
  return {
    legend,
    grid: { right: ranks.length > mostRowsAtOnce ? 36 : 16 },
    xAxis: axis(format.moment, {
      min: padded(-1),
      max: padded(1),
      axisLine: { show: false },
      splitLine: { lineStyle: { color: colors.line } },
      axisLabel: { showMinLabel: false, showMaxLabel: false },
    }),
    yAxis: axis((row) => (row in ranks ? `rank ${ranks[row]}` : ""), {
      min: -0.15,
      max: ranks.length - 0.85,
      inverse: true,
      minInterval: 1,
      maxInterval: ranks.length > mostRowsAtOnce ? undefined : 1,
      splitNumber: mostRowsAtOnce,
      axisLine: { show: false },
      axisTick: { show: false },
      splitLine: { showMinLine: false, showMaxLine: false, lineStyle: { color: colors.muted } },
    }),
    dataZoom,
    tooltip: { formatter: ({ data }) => lines(data.describe()) },
    series,
  };
}
