// Small plots of a flow's last minutes.

import { h } from "./dom.js";
import { count, rough } from "./words.js";

/** @import {Shape} from "./dom.js" */
/** @import {Flow, Point} from "./types.js" */
/** @typedef {{name: string, style: string, value: (point: Point) => number}} Series */

const width = 300;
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
  const end = last?.time_ms ?? 0;
  const minutes = Math.max(1, Math.ceil((end - (points[0]?.time_ms ?? 0)) / 60e3));
  const peak = Math.max(0, ...series.flatMap(({ value }) => points.map(value)));
  /** @param {Point} point @returns {string} */
  const x = (point) => ((width - 2) * (1 - (end - point.time_ms) / (minutes * 60e3))).toFixed(1);
  /** @param {number} value @returns {string} */
  const y = (value) => (height - (value / (peak || 1)) * height * 0.9).toFixed(1);
  /** @param {Series} one @returns {string} */
  const path = ({ value }) => isCount
    ? points.filter(value).map((point) => `M${x(point)} ${height}V${Math.min(Number(y(value(point))), height * 0.9)}`).join("")
    : points.map((point, i) => `${i ? "L" : "M"}${x(point)} ${y(value(point))}`).join("");
  /** @param {Series} one @returns {string} */
  const figure = ({ value }) => (isCount ? count(points.reduce((sum, point) => sum + value(point), 0)) : rough(last ? value(last) : 0));
  const attributes = { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none", role: "img" };
  return h("figure", { class: "plot" },
    h("figcaption", {}, h("b", {}, title), h("span", {}, `peak ${rough(peak)}, last ${minutes} min`)),
    h("svg", { ...attributes, "aria-label": `${title} in the last ${minutes} min: at most ${rough(peak)}` },
      h("path", { class: "minutes", d: Array.from({ length: minutes }, (_, i) => `M${(i * width) / minutes} 0V${height}`).join("") }),
      series.map((one) => h("path", { class: one.style, d: path(one) }))),
    h("div", { class: "legends" }, series.map((one) => h("span", { class: `legend ${one.style}` }, `${one.name} ${figure(one)}`))));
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
    plot(flow.media === "audio" ? "Samples silenced" : `${unit} bad`, points, [{ name: "in all", style: "bad", value: (point) => point.bad }], true));
}
