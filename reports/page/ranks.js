// Which ranks suffered.

import { addChart, axis, colors, draw, legend, lines, palette } from "./chart.js";
import { controls, halfSection, menu, note, unpack } from "./dom.js";
import * as format from "./format.js";

const sides = ["sender", "receiver"];
const columns = ["delivered", "mean", "longest", "resends", "undelivered"];

/** `seriesOf` takes the figures of each rank. */
function showByRank(box, byRank, ranks, yAxis, seriesOf) {
  const group = byRank.ranks_in_a_column;
  const names = format.rankGroups(ranks, group);
  if (group > 1) box.append(note(`Each column aggregates ${group} ranks.`));
  box.append(controls(menu("By", sides, 0, (side) => redraw(sides[side]))));
  const chart = addChart(box, null);
  const describe = ({ seriesName, value }) =>
    value !== undefined && `${seriesName}: ${yAxis.axisLabel.formatter(value)}`;
  function redraw(side) {
    draw(chart, {
      legend,
      xAxis: { type: "category", data: names, name: side, nameLocation: "middle", nameGap: 26 },
      yAxis,
      tooltip: {
        trigger: "axis",
        formatter: (points) => lines(`${side} ${points[0].name}`, points.map(describe)),
      },
      series: seriesOf(unpack(byRank[side], columns)),
    });
  }
  redraw(sides[0]);
}

export function showRanks(byRank, ranks) {
  const latencies = halfSection(
    "rank-latency",
    "Latency by rank",
    note("Of the messages that were delivered."),
  );
  showByRank(latencies, byRank, ranks, axis(format.time), (figures) => {
    const data = (key) => figures.map((rank) => (rank.delivered > 0 ? rank[key] : "-"));
    return [
      { name: "mean", type: "bar", barMaxWidth: 40, color: palette[0], data: data("mean") },
      {
        name: "longest",
        type: "scatter",
        symbolSize: ranks > 64 ? 3 : 7,
        color: palette[5],
        data: data("longest"),
      },
    ];
  });

  const resends = halfSection("rank-resends", "Resends by rank");
  const all = unpack(byRank.sender, columns);
  const kinds = [
    { key: "resends", name: "frames resent", color: palette[1] },
    { key: "undelivered", name: "messages not delivered", color: colors.bad },
  ].filter(({ key }) => all.some((rank) => rank[key] > 0));
  if (kinds.length === 0) return resends.append(note("No frame of these messages was resent."));
  resends.append(note("A frame counts for its message's two ranks."));
  showByRank(resends, byRank, ranks, axis(format.count, { minInterval: 1 }), (figures) =>
    kinds.map(({ key, name, color }) => ({
      name,
      color,
      type: "bar",
      barMaxWidth: 40,
      data: figures.map((rank) => rank[key]),
    })),
  );
}
