// Figures and names as an engineer reads them.

import { h } from "./dom.js";

/** @import {Content, Shape} from "./dom.js" */
/** @import {Flow, Kind, Leg} from "./types.js" */
/** @typedef {"ok" | "warning" | "fault" | "idle"} Level */

/** Each level has a shape, so that none depends on its colour. */
const signs = { ok: "✓", warning: "▲", fault: "✕", idle: "○" };

/** @param {Level} level @param {Content[]} text @returns {Shape} */
export function mark(level, ...text) {
  return h("span", { class: `mark ${level}` }, h("span", { class: "sign", role: "img", "aria-label": level }, signs[level]), text);
}

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const brief = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} value @returns {string} */
export const count = (value) => whole.format(value);

/** @param {number} value @returns {string} */
export const rough = (value) => brief.format(value);

/** @param {number} value @param {string} noun @returns {string} */
export const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {number} seconds @returns {string} */
export function span(seconds) {
  if (seconds < 120) {
    return `${Math.floor(seconds)} s`;
  }
  return seconds < 7200 ? `${Math.floor(seconds / 60)} min` : `${Math.floor(seconds / 3600)} h`;
}

/** @param {number} value @returns {string} */
export function microseconds(value) {
  const size = Math.abs(value);
  if (size < 1e3) {
    return `${value.toFixed(1)} µs`;
  }
  return size < 1e6 ? `${(value / 1e3).toFixed(2)} ms` : `${(value / 1e6).toFixed(3)} s`;
}

/** @param {string} time in RFC 3339 and UTC @returns {string} */
export const timeOfDay = (time) => time.slice(11, 19);

/** The date is left out for the day of now. @param {string} time @param {string} now @returns {string} */
export function moment(time, now) {
  return time.slice(0, 10) === now.slice(0, 10) ? timeOfDay(time) : `${time.slice(5, 10)} ${time.slice(11, 16)}`;
}

/** @param {Flow} flow @returns {string} */
export function shortFormat(flow) {
  if (flow.media === "audio") {
    const [rate, channels] = flow.format.split("/").slice(-2);
    return channels ? `${channels} ch ${Number(rate) / 1000} kHz` : "";
  }
  const timing = flow.format.replace("ancillary data ", "").split(" ")[0];
  return timing.replace(/^(1280x(?=720\D)|1920x(?=1080\D)|3840x(?=2160\D)|7680x(?=4320\D))/, "");
}

/** @param {Leg} leg @returns {string} */
export const destination = (leg) => `${leg.group}:${leg.udp_port}`;

/** @param {Kind} kind @returns {string} */
export function kindNumber(kind) {
  return [kind.did, kind.sdid].map((byte) => byte.toString(16).toUpperCase().padStart(2, "0")).join("/");
}

/** @param {[string, Content][]} rows those with no content are left out @returns {Shape} */
export function facts(rows) {
  const shown = rows.filter(([, value]) => value);
  return h("dl", {}, shown.map(([name, value]) => [h("dt", { "data-key": name }, name), h("dd", { "data-key": name }, value)]));
}
