// Everything about the flows of one group.

import { h } from "./dom.js";
import { flowLevel } from "./groups.js";
import { legTable } from "./legs.js";
import { live, now } from "./live.js";
import { plots } from "./plot.js";
import { levelsOf, screen } from "./screen.js";
import { alarms } from "./tile.js";
import { count, facts, kindNumber, mark, microseconds, moment } from "./words.js";

/** @import {Content, Shape} from "./dom.js" */
/** @import {Group, TrackedFlow} from "./groups.js" */
/** @import {Flow, Status} from "./types.js" */

/** The daemon gives this level to all that is quieter. */
const silence = -100;

let copied = { id: "", at: -Infinity };

/** The clipboard's API is only for HTTPS and localhost. If this fails too, the id is left selected. @param {string} id */
function copy(id) {
  getSelection()?.selectAllChildren(/** @type {Element} */ (document.getElementById(`id-${id}`)));
  if (document.execCommand("copy")) {
    copied = { id, at: now() };
  }
}

/** @param {Flow} flow @returns {Content} */
function identity(flow) {
  const wasCopied = copied.id === flow.id && now() - copied.at < 2000;
  const attributes = { type: "button", "aria-label": `Copy the MXL id of ${flow.name}`, onclick: () => copy(flow.id) };
  return flow.id && [h("code", { id: `id-${flow.id}` }, flow.id), " ", h("button", attributes, wasCopied ? "Copied" : "Copy")];
}

/** @param {Flow} flow @returns {[string, Content][]} */
function clock({ clock, skew_ms: skew, legs }) {
  const isKnown = clock.source !== "none";
  const match = clock.reference_matches;
  return [
    ["Skew", skew !== undefined && legs.length === 2 && `${microseconds(Math.abs(skew) * 1000)}${skew ? `, ${legs[skew > 0 ? 1 : 0].port} is later` : ""}`],
    ["Delay", isKnown && `${microseconds(clock.arrival_delay_ms * 1000)} after its index`],
    ["Timed by", isKnown && (clock.source === "rtp" ? "RTP timestamps" : `arrival: RTP time is off by ${microseconds(clock.offset_ms * 1000)}`)],
    ["Reference", clock.reference && [clock.reference, " ", match !== undefined && mark(match ? "ok" : "warning", match ? "matches PTP" : "differs from PTP")]],
  ];
}

/** @param {Flow} flow @returns {[string, Content][]} */
function counters({ grains, samples, packets, anc }) {
  /** @param {[string, number][]} counts @returns {string} */
  const list = (counts) => counts.map(([name, value]) => `${count(value)}\u00a0${name}`).join(", ");
  return [
    samples
      ? ["Samples", list([["received", samples.received], ["silenced", samples.silenced], ["slipped", samples.slipped]])]
      : ["Grains", list([["complete", grains.complete], ["damaged", grains.damaged], ["missed", grains.missed], ["concealed", grains.concealed]])],
    ["Dropped", list(Object.entries(packets.dropped ?? {}))],
    ["Channels", samples?.channel_order],
    ["Not PCM", samples?.not_pcm?.join(", ")],
    ["Carries", anc?.kinds.map((kind) => `${kind.name ?? "unknown"} (${kindNumber(kind)}): ${count(kind.packets)}`).join(", ")],
  ];
}

/** @param {Flow} flow @returns {Content} */
function peaks(flow) {
  const levels = levelsOf(flow);
  return levels.length > 0 && `${levels.map((level) => (level > silence ? level : "silent")).join(", ")} dBFS`;
}

/** @param {TrackedFlow} flow @param {Status} status @returns {Shape} */
function flowSection(flow, status) {
  const copies = flow.replication?.targets.map((target) => `${target.address || target.target_info}: ${target.state}`);
  return h("section", { class: "flow", "data-key": flow.name },
    h("h3", {}, mark(flowLevel(flow), flow.name), h("span", {}, [flow.state, flow.format].filter(Boolean).join(" · "))),
    alarms([flow]),
    h("div", {}, facts([
      ["MXL id", identity(flow)],
      ["Unprotected", flow.missing_leg !== undefined && `the SDP has no leg ${flow.missing_leg}`],
      ["Switched", flow.connection && `${moment(flow.connection.time, status.time)} UTC by ${flow.connection.by}`],
      ...clock(flow),
      ["Peaks", peaks(flow)],
      ...counters(flow),
      ["Copied to", copies?.join(", ")],
    ]), legTable(flow)),
    plots(flow, live.histories.get(flow.name) ?? []));
}

/**
 * @param {string} name
 * @param {Group | undefined} group
 * @param {Status} status
 * @param {string} outage
 * @param {() => void} close
 * @returns {Content}
 */
export function detail(name, group, status, outage, close) {
  return [
    h("header", {},
      h("h2", { id: "detail-title", tabindex: -1, autofocus: true }, name),
      h("button", { type: "button", onclick: close }, "Close"),
      outage && h("p", { class: "outage" }, outage)),
    group ? screen(group, outage !== "") : h("p", {}, "This host has no such group now."),
    group?.flows.map((flow) => flowSection(flow, status)),
  ];
}
