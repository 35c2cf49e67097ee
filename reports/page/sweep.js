import { addChart, axis, colors, draw, legend, lines, palette } from "./chart.js";
import { controls, menu, note, section, showScenario, showVerdict, table } from "./dom.js";
import * as format from "./format.js";

const mostCurves = 16;
const mostRows = 500;
const formats = {
  count: format.count,
  size: format.size,
  time: (seconds) => format.time(1e9 * seconds),
  rate: (bytes) => format.rate(8 * bytes),
};

/** Whether its values grow by factors rather than by steps. */
function isLogarithmic(positions) {
  const sorted = [...(positions?.numbers ?? [])].sort((a, b) => a - b);
  const factors = sorted.slice(1).map((value, below) => value / sorted[below]);
  return (
    sorted[0] > 0 &&
    factors.length >= 2 &&
    factors.filter((factor) => factor >= 1.99).length >= 0.75 * factors.length
  );
}

function xAxisFor({ key, values, positions }) {
  if (!positions)
    return {
      type: "category",
      data: values,
      name: key,
      nameLocation: "middle",
      nameGap: 28,
      axisLabel: { hideOverlap: true },
    };
  const isSize = positions.unit === "size" || /size$|limit$/.test(key);
  const formatValue = isSize && positions.unit === "count" ? format.size : formats[positions.unit];
  const atValues = { customValues: positions.numbers };
  const scale = isLogarithmic(positions) ? { type: "log", min: "dataMin", max: "dataMax" } : { scale: true };
  return axis(formatValue, {
    name: key,
    ...scale,
    axisLabel: atValues,
    axisTick: atValues,
    splitLine: { show: false },
  });
}

/** A band along a curve; or where the values have no order, a bar at each. */
function intervalSeries(name, color, points, isOrdered, offset) {
  const isKnown = (point) => point && point.mean !== null && point.margin !== null;
  const known = points.filter(isKnown);
  const renderItem = ({ dataIndex }, api) => {
    const ends =
      (sign) =>
      ({ x, mean, margin }) =>
        api.coord([x, Math.max(mean + sign * margin, mean / 1000)]);
    if (isOrdered) {
      // Each point draws the band as far as the next, so that it has the gaps of the line.
      const pair = [known[dataIndex], points[points.indexOf(known[dataIndex]) + 1]];
      if (!pair.every(isKnown)) return null;
      const outline = [...pair.map(ends(1)), ...pair.map(ends(-1)).reverse()];
      return { type: "polygon", shape: { points: outline }, style: { fill: color, opacity: 0.18 } };
    }
    const [[x, y1], [, y2]] = [1, -1].map((sign) => ends(sign)(known[dataIndex]));
    return {
      type: "rect",
      shape: { x: x + offset - 4, y: y1, width: 8, height: y2 - y1 },
      style: { fill: color, opacity: 0.3 },
    };
  };
  const data = known.map(({ x, mean, margin }) => [x, Math.max(mean - margin, mean / 1000), mean + margin]);
  return {
    name,
    type: "custom",
    color,
    silent: true,
    clip: true,
    encode: { x: 0, y: [1, 2] },
    renderItem,
    data,
  };
}

/** `view` says which key makes the curves, and at which of their values the rest are held. */
function optionFor(result, column, along, view) {
  const { axes } = result;
  const { values, positions } = axes[along];
  const formatValue = format.formatFor(result.columns[column]);
  const isHeld = (point) =>
    axes.every(
      (other, key) =>
        key === along || key === view.curves || point.values[key] === other.values[view.held[key]],
    );
  const chosen = result.points.filter(isHeld);
  const names = axes[view.curves]?.values.slice(0, mostCurves) ?? [result.columns[column]];
  const places = new Map(values.map((value, place) => [value, positions?.numbers[place] ?? place]));

  const series = names.flatMap((name, curve) => {
    const points = chosen
      .filter((point) => view.curves === undefined || point.values[view.curves] === name)
      .map((point) => ({
        x: places.get(point.values[along]),
        mean: point.mean[column],
        margin: point.ci95[column],
        point,
      }))
      .sort((one, other) => one.x - other.x);
    const color = palette[curve % palette.length];
    const offset = positions ? 0 : 12 * (curve - (names.length - 1) / 2);
    // A point without a mean breaks the line. One with some failed runs is hollow.
    const data = points.map(({ x, mean, margin, point }) => ({
      value: [x, mean],
      margin,
      point,
      ...(point.failed > 0 && { symbol: "emptyCircle" }),
    }));
    return [
      {
        name,
        type: "line",
        color,
        data,
        symbol: "circle",
        symbolSize: points.length > 60 ? 3 : 7,
        symbolOffset: [offset, 0],
        showAllSymbol: true,
        lineStyle: { width: positions ? 2 : 0, type: curve < palette.length ? "solid" : "dashed" },
      },
      intervalSeries(name, color, points, Boolean(positions), offset),
    ];
  });

  const failed = chosen
    .filter((point) => point.passed === 0 && point.failed > 0)
    .map((point) => ({ value: [places.get(point.values[along]), 0.03], point }));
  if (failed.length > 0)
    series.push({
      name: "all runs failed",
      type: "scatter",
      symbol: "triangle",
      symbolSize: 11,
      color: colors.bad,
      yAxisIndex: 1,
      data: failed,
    });

  const means = chosen.map((point) => point.mean[column]).filter((mean) => mean !== null);
  const isSteep =
    isLogarithmic(positions) && Math.min(...means) > 0 && Math.max(...means) > 30 * Math.min(...means);
  const describe = ({ data: { value, margin, point } }) =>
    lines(
      axes.map(({ key }, position) => `${key} = ${point.values[position]}`),
      point.passed > 0 && `${formatValue(value[1])}${margin === null ? "" : ` ± ${formatValue(margin)}`}`,
      `${format.countOf(point.passed, "run")}${point.failed > 0 ? `, without ${point.failed} that failed` : ""}`,
    );
  return {
    legend,
    xAxis: xAxisFor(axes[along]),
    yAxis: [axis(formatValue, { type: isSteep ? "log" : "value" }), { show: false, min: 0, max: 1 }],
    tooltip: { formatter: describe },
    series,
  };
}

/** Returns a function that draws it for a column. */
function addCurves(result, along) {
  const { axes } = result;
  const others = [...axes.keys()].filter((key) => key !== along);
  const view = {
    curves:
      [...others]
        .sort((a, b) => axes[a].values.length - axes[b].values.length)
        .find((key) => axes[key].values.length > 1) ?? others[0],
    held: axes.map(() => 0),
  };
  const menus = controls();
  const chart = addChart(section(`along-${along}`, `By ${axes[along].key}`, menus), null, { height: 340 });

  function redraw(column) {
    const choose = (change) => (position) => {
      change(position);
      redraw(column);
    };
    const hold = (key) =>
      menu(
        `${axes[key].key} =`,
        axes[key].values,
        view.held[key],
        choose((position) => {
          view.held[key] = position;
        }),
      );
    const curves = menu(
      "A curve for each",
      others.map((key) => axes[key].key),
      others.indexOf(view.curves),
      choose((position) => {
        view.curves = others[position];
      }),
    );
    menus.replaceChildren(
      ...(others.length > 0 ? [curves] : []),
      ...others.filter((key) => key !== view.curves).map(hold),
    );
    if (axes[view.curves]?.values.length > mostCurves)
      menus.append(note(`Only the first ${mostCurves} are drawn.`));
    draw(chart, optionFor(result, column, along, view));
  }
  return redraw;
}

function tableFor({ axes, columns, points, best }, column) {
  const isBest = (point) => best && axes.every(({ key }, position) => best[key] === point.values[position]);
  const spell = (value) =>
    value === null || value === undefined ? "" : format.formatFor(columns[column])(value);
  const row = (point) => [
    ...point.values,
    `${isBest(point) ? "★ " : ""}${spell(point.mean[column])}`,
    spell(point.ci95[column]),
    format.count(point.passed),
    format.count(point.failed),
  ];
  return table(
    [...axes.map(({ key }) => key), columns[column] ?? "", "±", "Passed", "Failed"],
    points.slice(0, mostRows).map(row),
    [axes.length + 1, axes.length + 2],
  );
}

export function showSweep({ result, remarks, scenario }) {
  const missing = result.planned_runs - result.runs;
  showVerdict({
    name: result.scenario,
    passed: result.passed,
    sentence: `A sweep on ${result.backend}. Lines are means, hollow where some runs failed, and bands their 95% confidence intervals${result.seeds > 1 ? "" : ", which need more than one seed"}.`,
    diagnosis: [
      result.failed_runs > 0 &&
        `${format.countOf(result.failed_runs, "run")} failed, and the means are without them. results.csv has each one's diagnosis.`,
      missing > 0 &&
        `${format.count(missing)} of the runs have not been made; resume the sweep, or merge the other shards.`,
    ].filter(Boolean),
    figures: [
      ["Runs", format.count(result.runs)],
      ["Points", format.count(result.planned_runs / result.seeds)],
      ["Seeds", format.count(result.seeds)],
    ],
    notes: remarks,
  });

  const hasNumbers = result.columns.length > 0;
  if (hasNumbers)
    document
      .querySelector("header")
      .append(controls(menu("Show", result.columns, 0, (column) => show(column))));
  const charts = hasNumbers ? result.axes.map((_, along) => addCurves(result, along)) : [];
  const cut = result.points.length > mostRows && note(`The first ${mostRows}; means.csv has all.`);
  const means = section(
    "means",
    "Means",
    result.best && note("★ has the highest goodput."),
    cut,
    table([], []),
  );
  function show(column) {
    for (const redraw of charts) redraw(column);
    means.lastChild.replaceWith(tableFor(result, column));
  }
  show(0);
  showScenario(scenario, "That of the first point.");
}
