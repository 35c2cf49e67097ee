// A picture of the nodes, switches and cables that were used.

import { colors, palette } from "./chart.js";
import { controls, element, note, section, svg, swatch } from "./dom.js";
import { describeLink } from "./links.js";

const mostLabels = Math.min(innerWidth, 1240) / 36;

// The first that fits either direction is a cable's state.
const states = [
  { name: "dead", color: colors.bad, width: 4, dash: "7 5", fits: (link) => link.wasDown },
  { name: "slowed", color: palette[3], width: 4, fits: (link) => link.slowedBy > 1 },
  { name: "dropped or trimmed", color: palette[5], width: 2.5, fits: (link) => link.drops + link.trims > 0 },
  {
    name: "paused 5% of the time or more",
    color: palette[7],
    width: 2,
    fits: (link) => link.pausedShare >= 0.05,
  },
  { name: "busy 80% or more", color: palette[0], width: 2, fits: (link) => link.busy >= 0.8 },
  { name: "other, darker if busier", color: colors.muted, width: 1, fits: () => true },
];

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    if (!groups.has(keyOf(item))) groups.set(keyOf(item), []);
    groups.get(keyOf(item)).push(item);
  }
  return groups;
}

/** A node is at level 0. */
function vertexNamed(name) {
  const numbers = name.match(/\d+/g).map(Number);
  const [level, index] = name.startsWith("node") ? [0, numbers[0]] : numbers;
  return { name, level, index };
}

/** Gives each vertex its place in percent. Levels are rows, or rings where cables join switches of one level. */
function place(levels, isRound) {
  for (const [position, vertices] of levels.entries()) {
    const height = position / Math.max(1, levels.length - 1);
    for (const [index, vertex] of vertices.entries()) {
      const along = (index + 0.5) / vertices.length;
      const radius = 44 - 12 * height;
      vertex.x = isRound ? 50 + radius * Math.sin(2 * Math.PI * along) : 1 + 98 * along;
      vertex.y = isRound ? 50 - radius * Math.cos(2 * Math.PI * along) : 90 - 80 * height;
    }
  }
}

/** Both directions, and any cables side by side, make one line. The gravest come last, to be on top. */
function lineShapes(links, vertices) {
  const cables = groupBy(links, ({ from, to }) => [from, to].sort().join());
  const gravity = (directions) => states.findIndex(({ fits }) => directions.some(fits));
  const thinning = Math.min(1, Math.max(0.3, 300 / cables.size));
  return [...cables.values()]
    .sort((one, other) => gravity(other) - gravity(one))
    .map((directions) => {
      const state = states[gravity(directions)];
      const [from, to] = [directions[0].from, directions[0].to].map((name) => vertices.get(name));
      const busiest = Math.max(...directions.map(({ busy }) => busy));
      const attributes = {
        x1: `${from.x}%`,
        y1: `${from.y}%`,
        x2: `${to.x}%`,
        y2: `${to.y}%`,
        stroke: state.color,
        "stroke-width": state.width * (gravity(directions) < 2 ? 1 : thinning),
        "stroke-dasharray": state.dash ?? "none",
        opacity: state === states.at(-1) ? 0.2 + 0.7 * busiest : 1,
        "data-state": state.name,
      };
      return svg("line", attributes, svg("title", {}, directions.map(describeLink).join("\n")));
    });
}

function vertexShapes(vertices) {
  const isCrowded = vertices.length > mostLabels;
  return vertices.flatMap(({ name, level, index, x, y }) => {
    const radius = Math.max(1, Math.min(level > 0 ? 6 : 4, 200 / vertices.length));
    const dot = svg("circle", { cx: `${x}%`, cy: `${y}%`, r: radius }, svg("title", {}, name));
    const label = svg(
      "text",
      { x: `${x}%`, y: `${y}%`, dy: y > 50 && level === 0 ? 19 : -11 },
      level > 0 ? `${level}.${index}` : `${index}`,
    );
    return isCrowded ? [dot] : [dot, label];
  });
}

function pictureOf(links, title) {
  const vertices = new Map(
    links.flatMap(({ from, to }) => [from, to]).map((name) => [name, vertexNamed(name)]),
  );
  const inOrder = [...vertices.values()].sort(
    (one, other) => one.level - other.level || one.index - other.index,
  );
  const levels = [...groupBy(inOrder, ({ level }) => level).values()];
  const isRound = links.some(({ from, to }) => vertices.get(from).level === vertices.get(to).level);
  place(levels, isRound);
  const attributes = {
    class: "topology",
    height: isRound ? 420 : 60 + 90 * levels.length,
    role: "img",
    "aria-label": title,
  };
  return svg("svg", attributes, lineShapes(links, vertices), levels.flatMap(vertexShapes));
}

export function showTopology(links, { count }, rails) {
  const byRail = groupBy(
    links.filter(({ from }) => from),
    ({ rail }) => rails[rail].name,
  );
  if (byRail.size === 0) return;
  const box = section(
    "topology",
    "Topology",
    note(
      "The links that were used. A switch is labelled LEVEL.INDEX, and a node by its number. Point at a line for its figures.",
      links.length < count && ` Only the ${links.length} worst and busiest of ${count} links are drawn.`,
    ),
  );
  for (const [rail, own] of byRail)
    box.append(
      ...(rails.length > 1 ? [element("h3", {}, rail)] : []),
      pictureOf(own, `The topology of ${rail}`),
    );
  const drawn = new Set([...box.querySelectorAll("line")].map((line) => line.dataset.state));
  box.append(
    controls(
      states
        .filter(({ name }) => drawn.has(name))
        .map(({ name, color }) => element("span", { className: "note" }, swatch(color), name)),
    ),
  );
}
