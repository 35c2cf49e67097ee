// The sequence diagram's data and controls.

import { addChart, draw } from "./chart.js";
import { controls, element, note, section, unpack } from "./dom.js";
import * as format from "./format.js";
import { diagramOption, mostRowsAtOnce } from "./sequence_chart.js";
import { describeShares, sum } from "./shares.js";

const columns = {
  frames: [
    "from",
    "to",
    "rail",
    "kind",
    "size",
    "sent",
    "queued",
    "landed",
    "fate",
    "isResend",
    "number",
    "message",
  ],
  messages: ["name", "from", "to", "tag", "size", "posted", "askedFor", "completed", "shares", "frames"],
  marks: ["type", "rank", "peer", "at", "text", "isOfFrame", "message"],
  computations: ["rank", "from", "until"],
};
const framesAtFirstSight = 90;

function contentsOf(diagram, rails) {
  const all = Object.fromEntries(
    Object.entries(columns).map(([list, names]) => [list, unpack(diagram[list], names)]),
  );
  for (const mark of all.marks) mark.message = all.messages[mark.message];
  for (const frame of all.frames)
    Object.assign(frame, { rail: rails[frame.rail].name, message: all.messages[frame.message] });
  all.frames.sort((one, other) => one.sent - other.sent);
  return all;
}

/** A message's own frames, with the reports and marks that passed between its two ranks meanwhile. */
function storyOf(message, all) {
  const own = all.frames.filter((frame) => frame.message === message);
  const from = message.posted ?? own[0]?.sent;
  const until = Math.max(message.completed ?? Infinity, own.at(-1)?.sent ?? from);
  const isParty = (...ranks) => ranks.every((rank) => rank === message.from || rank === message.to);
  const isMeanwhile = (at) => from <= at && at <= until;
  return {
    messages: [message],
    frames: all.frames.filter(
      (frame) =>
        frame.message === message ||
        (!frame.message && isParty(frame.from, frame.to) && isMeanwhile(frame.sent)),
    ),
    marks: all.marks.filter((mark) =>
      mark.isOfFrame ? mark.message === message : isParty(mark.rank, mark.peer) && isMeanwhile(mark.at),
    ),
    computations: all.computations.filter(
      (spell) => isParty(spell.rank) && spell.until > from && spell.from < until,
    ),
  };
}

/** Everything between two ranks, or to and from one. */
function trafficOf([rank, peer], all) {
  const passes = (one, other) =>
    (one === rank && (peer ?? other) === other) || (other === rank && (peer ?? one) === one);
  return {
    messages: all.messages.filter((message) => passes(message.from, message.to)),
    frames: all.frames.filter((frame) => passes(frame.from, frame.to)),
    marks: all.marks.filter(
      (mark) =>
        passes(mark.rank, mark.peer) ||
        mark.rank === null ||
        (!mark.isOfFrame && mark.rank === mark.peer && (mark.rank === rank || mark.rank === peer)),
    ),
    computations: all.computations.filter((spell) => spell.rank === rank || spell.rank === peer),
  };
}

/** Times to zoom to at first, if there are too many frames to tell apart. */
function firstSight(frames, trouble) {
  if (frames.length <= 2 * framesAtFirstSight) return null;
  const middle = Math.max(
    0,
    frames.findIndex((frame) => frame.sent >= trouble.at),
  );
  const first = Math.max(0, Math.min(middle - framesAtFirstSight / 3, frames.length - framesAtFirstSight));
  const seen = frames.slice(first, first + framesAtFirstSight);
  return [seen[0].sent, Math.max(...seen.map((frame) => frame.landed ?? frame.sent))];
}

/** All but the questions and answers that go on long after a stall. */
function untilQuiet(frames) {
  const last = frames.findLast((frame) => frame.message || frame.landed === null);
  const until = last && frames[0].sent + 1.5 * ((last.landed ?? last.sent) - frames[0].sent);
  return until > frames[0]?.sent && until < frames.at(-1).sent ? [frames[0].sent, until] : null;
}

function fateOf({ shares, posted, completed }, knownUntil) {
  if (shares) return `took ${format.time(sum(shares))}: ${describeShares(shares)}`;
  if (completed === null)
    return knownUntil === null
      ? "was not delivered"
      : `was still under way at ${format.time(knownUntil)}, and this report reads no further`;
  return posted === null ? "began earlier" : "is warm-up, paces the pattern, or ends outside this part";
}

function describe(message, framesDrawn, knownUntil) {
  const { name, size, tag, frames } = message;
  const cut =
    framesDrawn < frames
      ? ` Only ${format.count(framesDrawn)} of its ${format.count(frames)} frames are drawn.`
      : "";
  return `Message ${name}, of ${format.size(size)} with tag ${tag}, ${fateOf(message, knownUntil)}.${cut}`;
}

function extentOf(diagram) {
  if (diagram.frames.length === diagram.frames_in_all)
    return `All ${format.countOf(diagram.frames_in_all, "frame")}.`;
  const parts = diagram.parts
    .map(([from, until]) => `${format.time(from)} to ${format.time(until)}`)
    .join(" and ");
  return `Only ${format.count(diagram.frames.length)} of ${format.count(diagram.frames_in_all)} frames: those from ${parts}, and the slowest messages'. "twinrail report DIR --from T" shows another part.`;
}

/** With `isWhole`, it begins with all that happened in view, however crowded. */
export function showSequence(diagram, rails, isWhole = false) {
  const all = contentsOf(diagram, rails);
  const status = element("p", { role: "status" });
  const filter = element("input", {
    type: "search",
    size: 14,
    placeholder: all.messages[0]?.name ?? "0:1:0",
    oninput: () => update(),
  });
  const box = section(
    "sequence",
    "Frames between ranks",
    note(
      `${extentOf(diagram)} Pinch, or scroll with Ctrl, to zoom. Drag to move, and click a frame for its message.`,
    ),
    controls(
      element("label", {}, "Message, pair or rank ", filter),
      element("button", { type: "button", onclick: () => choose("", true) }, "Show all"),
    ),
    status,
  );
  const ranks = new Set(all.frames.flatMap((frame) => [frame.from, frame.to])).size;
  const chart = addChart(box, null, { height: Math.min(560, 300 + 20 * ranks) });

  // Among many ranks, the trouble of one would be lost in the traffic of the others.
  const opening = !isWhole && diagram.trouble.what && ranks > mostRowsAtOnce ? `${diagram.trouble.rank}` : "";
  filter.value = opening;

  function update(zoomsOut = false) {
    const wanted = filter.value.replaceAll(" ", "");
    const message = all.messages.find(({ name }) => name === wanted);
    const ranksWanted = wanted
      .match(/^(\d+)(?::(\d+))?:?$/)
      ?.slice(1)
      .filter(Boolean)
      .map(Number);
    const shown = message ? storyOf(message, all) : ranksWanted ? trafficOf(ranksWanted, all) : all;
    const isUnknown = wanted !== "" && (shown === all || shown.frames.length + shown.messages.length === 0);
    status.textContent = message
      ? describe(message, shown.frames.filter((frame) => frame.message).length, diagram.known_until)
      : isUnknown
        ? `Nothing here is ${wanted}. Write sender:receiver:number, two ranks, or one.`
        : "";
    const parts = isUnknown ? all : shown;
    const lively = untilQuiet(parts.frames);
    const frames = parts.frames.filter((frame) => !lively || frame.sent <= lively[1]);
    const zoom = (!isWhole && firstSight(frames, diagram.trouble)) || lively;
    if (wanted === opening && !zoomsOut && zoom && diagram.trouble.what)
      status.textContent = `The view is of ${diagram.trouble.what}.`;
    draw(chart, diagramOption(parts, message || zoomsOut ? null : zoom, diagram.trouble.rank));
  }
  function choose(name, zoomsOut) {
    filter.value = name;
    update(zoomsOut);
  }

  chart.on("click", ({ data }) => data?.message && choose(data.message));
  update();
  return { messages: all.messages, choose };
}
