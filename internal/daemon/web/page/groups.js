// Gathers flows into groups, and judges them.

import { now } from "./live.js";

/** @import {Flow, FlowTrend, View} from "./types.js" */
/** @import {Level} from "./words.js" */
/** @typedef {Flow & {trend: FlowTrend}} TrackedFlow */
/** @typedef {{name: string, flows: TrackedFlow[], level: Level, place: Level}} Group */

/** @type {Level[]} */
const worstFirst = ["fault", "warning", "ok", "idle"];

/** With these alarms the flow's content is still whole. Any other, also one of a later release, is a fault. */
const warnings = new Set(["leg_down", "leg_loss", "excess_skew", "clock_offset", "sender_timing", "not_pcm", "target_down"]);

/** A tile keeps its place for this long after its alarm has cleared, so that one that flaps can be read. */
const holdTime = 5000;

/** @type {Map<string, {level: Level, at: number}>} */
let held = new Map();

/** @param {Level[]} levels @returns {Level} */
export const worst = (levels) => worstFirst.find((level) => levels.includes(level)) ?? "idle";

/** @param {string} code @returns {Level} */
export const alarmLevel = (code) => (warnings.has(code) ? "warning" : "fault");

/** @param {Flow} flow @returns {Level} */
export function flowLevel(flow) {
  /** @type {Object<string, Level>} */
  const byState = { receiving: "ok", lost: "fault", failed: "fault" };
  return worst([byState[flow.state] ?? "idle", ...flow.alarms.map((alarm) => alarmLevel(alarm.code))]);
}

/** @type {Object<string, {level: Level, word: string}>} */
export const legStates = {
  no_link: { level: "fault", word: "no link" },
  silent: { level: "fault", word: "silent" },
  unusable: { level: "fault", word: "unusable" },
  losing: { level: "warning", word: "loss" },
  ok: { level: "ok", word: "" },
  waiting: { level: "idle", word: "" },
};

/** @param {Level} level @returns {boolean} */
export const needsAttention = (level) => level === "fault" || level === "warning";

/** @param {View} view @returns {Group[]} faults first, and otherwise in the config's order */
export function groupsOf(view) {
  /** @type {Map<string, TrackedFlow[]>} */
  const members = new Map();
  view.status.flows.forEach((flow, i) => {
    const name = flow.group || flow.name;
    members.set(name, [...(members.get(name) ?? []), { ...flow, trend: view.trend.flows[i] }]);
  });
  const media = ["video", "audio", "data"];
  const before = held;
  held = new Map();
  const groups = [...members].map(([name, flows]) => {
    flows.sort((a, b) => media.indexOf(a.media) - media.indexOf(b.media));
    const level = worst(flows.map(flowLevel));
    const last = before.get(name);
    const holds = last && now() - last.at < holdTime && needsAttention(last.level) && worst([level, last.level]) !== level;
    held.set(name, holds ? last : { level, at: now() });
    return { name, flows, level, place: holds ? last.level : level };
  });
  /** @param {Group} group @returns {number} */
  const rank = (group) => Math.min(worstFirst.indexOf(group.place), worstFirst.indexOf("ok"));
  return groups.sort((a, b) => rank(a) - rank(b));
}
