import { addChart, axis, colors, lines, palette } from "./chart.js";
import { halfSection, note, section, showScenario, showVerdict, table } from "./dom.js";
import * as format from "./format.js";

const mostRows = 20;

function showEffects({ best, without, value, maximize }, spell) {
  const loss = (key) => (without[key] - value) * (maximize ? -1 : 1);
  const keys = Object.keys(best).sort((one, other) =>
    without[one] === null || without[other] === null
      ? (without[other] === null) - (without[one] === null)
      : loss(other) - loss(one),
  );
  const row = (key) => [
    key,
    best[key],
    without[key] === null ? "it fails" : spell(without[key]),
    without[key] === null || value === 0
      ? ""
      : format.error((100 * (without[key] - value)) / Math.abs(value)),
  ];
  section(
    "effects",
    "Which keys mattered",
    note("Each row is the winner with that one key left as the scenario has it, on the same fresh seeds."),
    table(["Key", "Best", "Without it", "Change"], keys.map(row)),
  );
}

/** A key that matters shows as a slope in the best of the points at each of its values. */
function showTried({ axes, tried, best }, position, spell) {
  const { key, values } = axes[position];
  const points = tried.filter(({ mean }) => mean !== null);
  const isWinner = (point) => best && axes.every((each, place) => best[each.key] === point.values[place]);
  const series = (chosen, color, symbolSize) => ({
    type: "scatter",
    color,
    symbolSize,
    data: chosen.map((point) => ({ value: [values.indexOf(point.values[position]), point.mean], point })),
  });
  const means = points.map(({ mean }) => mean);
  const isSteep = Math.min(...means) > 0 && Math.max(...means) > 30 * Math.min(...means);
  const describe = ({ data: { point } }) =>
    lines(
      axes.map((each, place) => `${each.key} = ${point.values[place]}`),
      `${spell(point.mean)}, from ${format.countOf(point.runs, "run")}`,
    );
  addChart(halfSection(`along-${position}`, `By ${key}`), {
    xAxis: { type: "category", data: values, axisLabel: { hideOverlap: true } },
    yAxis: axis(spell, isSteep ? { type: "log" } : { scale: true }),
    tooltip: { formatter: describe },
    series: [series(points, colors.muted, 6), series(points.filter(isWinner), palette[5], 12)],
  });
}

export function showTuning({ result, scenario }) {
  const spell = format.formatFor(result.objective);
  const { best, confirm } = result;
  showVerdict({
    name: result.scenario,
    passed: result.passed,
    sentence: `A search for the ${result.maximize ? "highest" : "lowest"} ${result.objective}.${best && result.baseline !== null && !result.has_gain ? " It found no gain that the seeds cannot explain." : ""}`,
    diagnosis: [...(result.unmet ?? []), ...result.rejected],
    figures: [
      best && ["Best, on fresh seeds", spell(result.value)],
      result.baseline !== null && ["Baseline", spell(result.baseline)],
      confirm?.values.length > 0 && [
        `On ${confirm.backend}`,
        `${spell(confirm.value)} against ${spell(confirm.baseline)}`,
      ],
      ["Runs", format.count(result.runs)],
      ["Points in the grid", format.count(result.grid_points)],
    ],
    notes: result.notes,
  });
  if (best) showEffects(result, spell);
  if (result.tried.some(({ mean }) => mean !== null))
    for (const position of result.axes.keys()) showTried(result, position, spell);
  const row = ({ values, mean, runs }) => [
    ...values,
    mean === null ? "failed" : spell(mean),
    format.count(runs),
  ];
  section(
    "tried",
    "The leaders of the search",
    table(
      [...result.axes.map(({ key }) => key), result.objective, "Runs"],
      result.tried.slice(0, mostRows).map(row),
    ),
  );
  if (best)
    showScenario(scenario, "This runs the winner, from the folder of this report:", "twinrail run best.json");
  else showScenario(scenario, "With its own values.");
}
