import { element, halfSection, note, swatch, table } from "./dom.js";
import * as format from "./format.js";
import { causes, shareBar, sum } from "./shares.js";

// Only simulated switches have the other causes.
const alwaysListed = 5;

export function showBreakdown({ messages, total_ns: totals, summary }, diagram, sequence) {
  if (!summary) return;
  const means = causes.map(({ key }) => totals[key] / messages);
  const row = ({ label, color }, cause) => [
    [swatch(color), label],
    format.percent(means[cause] / sum(means)),
    format.time(means[cause]),
  ];
  halfSection(
    "breakdown",
    "Where the time went",
    element("p", {}, `${summary}.`),
    shareBar(means),
    table(
      ["Cause", "Share", "A message"],
      [
        ...causes.map(row).filter((_, cause) => cause < alwaysListed || means[cause] > 0),
        [`All, over ${format.countOf(messages, "message")}`, "", format.time(sum(means))],
      ],
    ),
  );

  const slowest = diagram.slowest.map((place) => sequence.messages[place]);
  const slow = ({ name, size, shares }) => [
    element("a", { href: "#sequence", onclick: () => sequence.choose(name) }, name),
    format.size(size),
    format.time(sum(shares)),
    shareBar(shares, sum(slowest[0].shares)),
  ];
  halfSection(
    "slowest",
    "The slowest messages",
    note("A name is sender:receiver:number. Choose one to see its frames."),
    table(["Message", "Size", "Latency", ""], slowest.map(slow)),
  );
}
