function scaled(value, base, units, digits) {
  const power = Math.min(
    Math.max(Math.floor(Math.log(Math.abs(value)) / Math.log(base) + 1e-12), 0),
    units.length - 1,
  );
  return `${Number((value / base ** power).toPrecision(digits))} ${units[power]}`;
}

export const time = (nanoseconds, digits = 4) => scaled(nanoseconds, 1000, ["ns", "µs", "ms", "s"], digits);
/** With the digits that tell one moment from the next, however far a chart is zoomed. */
export const moment = (nanoseconds) => time(nanoseconds, 10);
export const size = (bytes) => scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB"], 4);
export const rate = (bitsPerSecond) =>
  scaled(bitsPerSecond, 1000, ["b/s", "kb/s", "Mb/s", "Gb/s", "Tb/s"], 4);
export const count = (value) =>
  value.toLocaleString("en-US", { maximumSignificantDigits: Number.isInteger(value) ? 21 : 4 });
export const countOf = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = (share) => `${Number((100 * share).toFixed(1))}%`;
export const factor = (value) => `${count(Number(value.toPrecision(3)))}×`;
export const error = (value) => `${value > 0 ? "+" : ""}${value.toFixed(1)}%`;

/** Names for the ranks, taken so many at a time. */
export const rankGroups = (ranks, group) =>
  Array.from({ length: Math.ceil(ranks / group) }, (_, row) => {
    const [first, last] = [row * group, Math.min(ranks, (row + 1) * group) - 1];
    return first === last ? `${first}` : `${first}–${last}`;
  });

/** For a number of a result, by its dotted path. */
export function formatFor(path) {
  if (/_ns(\.\w+)?$/.test(path)) return (nanoseconds) => time(nanoseconds);
  if (path.endsWith("_bps")) return rate;
  return path.endsWith("bytes") ? size : count;
}
