import { colors, palette } from "./chart.js";
import { element } from "./dom.js";
import * as format from "./format.js";

/** In the order of a message's shares. */
export const causes = [
  { key: "match", label: "waiting for a match", color: palette[1] },
  { key: "credits", label: "waiting for credits", color: palette[2] },
  { key: "buffer", label: "waiting for a buffer", color: palette[3] },
  { key: "wire", label: "on the wire", color: palette[0] },
  { key: "recovery", label: "in recovery", color: colors.bad },
  { key: "queueing", label: "in switches' queues", color: palette[4] },
  { key: "pause", label: "held by pauses", color: palette[7] },
];

export const sum = (shares) => shares.reduce((total, share) => total + share, 0);

export function shareBar(shares, whole = sum(shares)) {
  const part = ({ label, color }, cause) =>
    element("span", {
      title: `${format.time(shares[cause])} ${label}`,
      style: `flex: ${shares[cause] / (whole || 1)}; background: ${color}`,
    });
  return element("div", { className: "shares" }, causes.map(part));
}

export function describeShares(shares) {
  return causes
    .flatMap(({ label }, cause) => (shares[cause] > 0 ? [`${format.time(shares[cause])} ${label}`] : []))
    .join(", ");
}
