// A flow's legs side by side, with their timing.

import { h } from "./dom.js";
import { legStates } from "./groups.js";
import { count, destination, mark, microseconds } from "./words.js";

/** @import {Content} from "./dom.js" */
/** @import {TrackedFlow} from "./groups.js" */
/** @import {Leg, Range, Timing} from "./types.js" */

/** @param {string} [verdict] @returns {string | undefined} */
const spelt = (verdict) => verdict?.replace("_", " ");

/** @param {Range} [range] @returns {Content} */
const between = (range) => range && `${microseconds(range.min)} to ${microseconds(range.max)}`;

/** @param {number} [peak] @param {number} [limit] @returns {Content} */
const within = (peak, limit) => peak !== undefined && `${peak}${limit ? `, limit ${limit}` : ""}`;

/** @type {Object<string, (timing: Timing) => Content>} */
const timingRows = {
  "Timing": ({ verdict, reason }) => verdict && [spelt(verdict), reason && h("small", {}, reason)],
  "Declared": (timing) => spelt(timing.declared),
  "Cinst": (timing) => within(timing.cinst, timing.cmax),
  "VRX": (timing) => within(timing.vrx, timing.vrx_full),
  "First packet": (timing) => between(timing.first_packet_us),
  "Margin": (timing) => between(timing.margin_us),
  "RTP offset": (timing) => between(timing.rtp_offset_us),
  "Latency": (timing) => between(timing.latency_us),
  "TS-DF": (timing) => timing.ts_df_us !== undefined && microseconds(timing.ts_df_us),
  "Uncertainty": (timing) => timing.uncertainty_us > 0 && microseconds(timing.uncertainty_us),
};

/** @param {TrackedFlow} flow @returns {Content} */
export function legTable({ legs, trend }) {
  /** A row that no leg has is left out. @param {string} name @param {(leg: Leg) => Content} cell @returns {Content} */
  const row = (name, cell) => legs.some(cell) &&
    h("tr", { "data-key": name }, h("th", { scope: "row" }, name), legs.map((leg) => h("td", {}, cell(leg))));
  const heads = legs.map((leg, i) => {
    const { level, word } = legStates[trend.legs[i]];
    return h("th", { scope: "col" }, mark(level, `${leg.port} ${word}`.trim()));
  });
  return legs.length > 0 && h("table", { class: "legs" },
    h("tr", {}, h("th", { scope: "row" }, "Leg"), heads),
    row("Address", destination),
    row("Sender", (leg) => leg.source || "any"),
    row("Packets", (leg) => count(leg.received)),
    row("Lost", (leg) => count(leg.lost)),
    Object.entries(timingRows).map(([name, cell]) => row(name, (leg) => leg.timing && cell(leg.timing))));
}
