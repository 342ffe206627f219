// Small plots of a flow's last minutes.

import { h } from "./dom.js";
import { count, rough } from "./words.js";

/** @import {Shape} from "./dom.js" */
/** @import {Flow, Point} from "./types.js" */
/** @typedef {{name: string, style: string, value: (point: Point) => number}} Series */

const seconds = 300;
const height = 100;

/**
 * @param {string} title
 * @param {Point[]} points
 * @param {Series[]} series
 * @param {boolean} isCount a count is drawn as spikes and summed; a rate as a line, with its last value
 * @returns {Shape}
 */
function plot(title, points, series, isCount) {
  const last = points.at(-1);
  const peak = Math.max(0, ...series.flatMap(({ value }) => points.map(value)));
  /** @param {Point} point @returns {string} */
  const x = (point) => (seconds - 1 - ((last?.time_ms ?? 0) - point.time_ms) / 1000).toFixed(1);
  /** @param {number} value @returns {string} */
  const y = (value) => (height - (value / (peak || 1)) * height * 0.9).toFixed(1);
  /** @param {Series} one @returns {string} */
  const path = ({ value }) => isCount
    ? points.filter(value).map((point) => `M${x(point)} ${height}V${Math.min(Number(y(value(point))), height * 0.9)}`).join("")
    : points.map((point, i) => `${i ? "L" : "M"}${x(point)} ${y(value(point))}`).join("");
  /** @param {Series} one @returns {string} */
  const figure = ({ value }) => (isCount ? count(points.reduce((sum, point) => sum + value(point), 0)) : rough(last ? value(last) : 0));
  const attributes = { viewBox: `0 0 ${seconds} ${height}`, preserveAspectRatio: "none", role: "img" };
  return h("figure", { class: "plot" },
    h("figcaption", {}, h("b", {}, title), series.map((one) => h("span", { class: `legend ${one.style}` }, `${one.name} ${figure(one)}`))),
    h("svg", { ...attributes, "aria-label": `${title} in the last 5 minutes: at most ${rough(peak)}` },
      h("path", { class: "minutes", d: [60, 120, 180, 240].map((at) => `M${at} 0V${height}`).join("") }),
      series.map((one) => h("path", { class: one.style, d: path(one) }))),
    h("div", { class: "axis" }, h("span", {}, "5 min ago"), h("span", {}, `peak ${rough(peak)}`), h("span", {}, "now")));
}

/** @param {Flow} flow @param {Point[]} points @returns {Shape} */
export function plots(flow, points) {
  const styles = ["first", "second"];
  const unit = { video: "Pictures", audio: "Samples" }[flow.media] ?? "Grains";
  /** @param {"packets" | "leg_lost"} field @returns {Series[]} */
  const byLeg = (field) => flow.legs.map((leg, i) => ({ name: leg.port, style: styles[i], value: (point) => point[field][i] }));
  /** @type {Series} */
  const everyLeg = { name: flow.legs.length === 2 ? "both" : "lost", style: "bad", value: (point) => point.lost };
  return h("div", { class: "plots" },
    plot("Packets/s", points, byLeg("packets"), false),
    plot("Packets lost", points, [...(flow.legs.length === 2 ? byLeg("leg_lost") : []), everyLeg], true),
    plot(`${unit}/s`, points, [{ name: "whole", style: "first", value: (point) => point.good }], false),
    plot(`${unit} spoilt`, points, [{ name: "in all", style: "bad", value: (point) => point.bad }], true));
}
