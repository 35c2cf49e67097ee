// The table of links.

import { palette } from "./chart.js";
import { controls, element, menu, note, section, table, unpack } from "./dom.js";
import * as format from "./format.js";

const mostRows = 50;
const names = [
  "rail",
  "name",
  "from",
  "to",
  "bytes",
  "busy",
  "queue",
  "drops",
  "trims",
  "marks",
  "paused",
  "wasDown",
  "slowedBy",
];
const columns = [
  { key: "busy", title: "Busy", spell: format.percent },
  { key: "drops", title: "Drops", spell: format.count },
  { key: "trims", title: "Trims", spell: format.count },
  { key: "paused", title: "Paused", spell: format.time },
  { key: "marks", title: "Marks", spell: format.count },
  { key: "queue", title: "Peak queue", spell: format.size },
  { key: "bytes", title: "Carried", spell: format.size },
];

/** With `busy` and `pausedShare` as shares of the time that traffic lasted. */
export const linksOf = ({ rows, duration }) =>
  unpack(rows, names).map((link) => ({
    ...link,
    busy: link.busy / duration,
    pausedShare: link.paused / duration,
  }));

const faultOf = (link) =>
  link.wasDown ? "went down" : link.slowedBy > 1 ? `slowed ${format.factor(link.slowedBy)}` : "";

export function describeLink(link) {
  const figures = columns
    .filter(({ key }) => link[key] > 0)
    .map(({ key, title, spell }) => `${title.toLowerCase()} ${spell(link[key])}`);
  return `${link.name}: ${[faultOf(link), ...figures].filter(Boolean).join(", ")}`;
}

export function showLinks(links, { count, duration }, rails) {
  if (links.length === 0) return;
  const shown = columns.filter(({ key }) => key === "bytes" || links.some((link) => link[key] > 0));
  const first = Math.max(
    0,
    shown.findIndex(({ key }) => key === "drops" || key === "trims"),
  );
  const caption = [
    count > mostRows && `The first ${mostRows} of ${format.count(count)} in use.`,
    shown[0].key === "busy" && `Busy is a share of the ${format.time(duration)} that traffic lasted.`,
    links.some(({ busy, name }) => busy === 0 && name.startsWith("rank ")) &&
      "Where a rail's links are not simulated, these are pairs of ranks.",
  ];
  const chooser = menu(
    "Sort by",
    shown.map(({ title }) => title),
    first,
    (position) => sortBy(position),
  );
  const box = section(
    "links",
    "Links",
    note(caption.filter(Boolean).join(" ")),
    controls(chooser),
    table([], []),
  );

  function sortBy(position) {
    chooser.querySelector("select").selectedIndex = position;
    const { key } = shown[position];
    const sorted = [...links].sort((one, other) => other[key] - one[key] || other.busy - one.busy);
    const whole = key === "busy" ? 1 : sorted[0][key] || 1;
    const bar = (link) =>
      element(
        "div",
        { className: "shares" },
        element("span", { style: `width: ${(100 * link[key]) / whole}%; background: ${palette[link.rail]}` }),
      );
    const row = (link) => [
      [
        rails.length > 1 && `${rails[link.rail].name}: `,
        link.name,
        faultOf(link) && element("strong", {}, ` ${faultOf(link)}`),
      ],
      ...shown.map((column) => column.spell(link[column.key])),
      bar(link),
    ];
    const heading = ({ title }, column) =>
      element(
        "button",
        { type: "button", onclick: () => sortBy(column) },
        title,
        column === position && " ▾",
      );
    // A narrow screen keeps the column that decides the order, and the first two others.
    const others = [...shown.keys()].filter((column) => column !== position);
    const minor = [...others.slice(2), shown.length].map((column) => column + 1);
    box.lastChild.replaceWith(
      table(["Link", ...shown.map(heading), ""], sorted.slice(0, mostRows).map(row), minor),
    );
  }
  sortBy(first);
}
