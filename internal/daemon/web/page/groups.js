// Gathers flows into groups, and judges them.

import { now } from "./live.js";

/** @import {Flow, FlowTrend, View} from "./types.js" */
/** @import {Level} from "./words.js" */
/** @typedef {Flow & {trend: FlowTrend}} TrackedFlow */
/** @typedef {{name: string, flows: TrackedFlow[], level: Level, codes: string[], cleared: string[]}} Group cleared has the alarms that it had a moment ago */

/** @type {Level[]} */
const worstFirst = ["fault", "warning", "ok", "idle"];

/** With these alarms the flow's content is still whole. Any other, also one of a later release, is a fault. */
const warnings = new Set(["leg_down", "leg_loss", "excess_skew", "clock_offset", "sender_timing", "not_pcm", "target_down", "target_slow"]);

/** A tile stays among the faults for this long after its alarms have cleared, so that one that flaps does not jump about. */
const holdTime = 5000;
const mostWide = 6;

/** @type {Map<string, {codes: string[], at: number}>} */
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
const needsAttention = (level) => level === "fault" || level === "warning";

/**
 * Chooses the groups that get a wide tile. When a link takes a leg from 40 feeds, their pictures must stay in sight.
 * @param {Group[]} groups
 * @returns {Group[]}
 */
export function urgentOf(groups) {
  const faulty = groups.filter((group) => group.level === "fault");
  const alarmed = groups.filter((group) => needsAttention(group.level));
  const lately = [...alarmed, ...groups.filter((group) => group.cleared.length > 0)];
  return [lately, alarmed, faulty].find((choice) => choice.length <= mostWide) ?? [];
}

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
    const codes = [...new Set(flows.flatMap((flow) => flow.alarms.map((alarm) => alarm.code)))];
    const last = codes.length > 0 ? { codes, at: now() } : before.get(name);
    if (last && now() - last.at < holdTime) {
      held.set(name, last);
    }
    return { name, flows, level, codes, cleared: needsAttention(level) ? [] : (held.get(name)?.codes ?? []) };
  });
  /** @param {Group} group @returns {number} */
  const rank = (group) => Math.min(worstFirst.indexOf(group.level), worstFirst.indexOf("ok"));
  return groups.sort((a, b) => rank(a) - rank(b));
}
