// A group's tile on the wall.

import { h } from "./dom.js";
import { alarmLevel, legStates } from "./groups.js";
import { screen } from "./screen.js";
import { destination, kindNumber, mark, shortFormat, span } from "./words.js";

/** @import {Content, Shape} from "./dom.js" */
/** @import {Alarm, Flow} from "./types.js" */
/** @import {Group} from "./groups.js" */

/** A tile says for this many seconds that it had damage, for whoever looked away. */
const damageShown = 300;

/** @type {Object<string, string>} */
const shortKinds = { "time code": "TC", captions: "CC", "CEA-608 captions": "608", "payload ID": "VPID", "SCTE 104": "104", "OP-47 multipacket": "OP-47" };

/** @param {string} group @returns {string} */
export const linkTo = (group) => `#group=${encodeURIComponent(group)}`;

/** Each leg is as well as it is for the worst of the group's flows. @param {Group} group @returns {Content} */
function legs(group) {
  const worstFirst = Object.keys(legStates);
  const all = group.flows.flatMap((flow) => flow.legs.map((leg, i) => {
    const sharesPort = flow.legs.length === 2 && flow.legs[0].port === flow.legs[1].port;
    return { name: sharesPort ? `${leg.port} ${i + 1}` : leg.port, state: flow.trend.legs[i] };
  }));
  const marks = [...new Set(all.map((leg) => leg.name))].map((name) => {
    const state = worstFirst.find((state) => all.some((leg) => leg.name === name && leg.state === state)) ?? "waiting";
    return mark(legStates[state].level, `${name} ${legStates[state].word}`.trim());
  });
  const missing = group.flows.find((flow) => flow.missing_leg)?.missing_leg;
  return [marks, missing !== undefined && mark("warning", `no leg ${missing}`)];
}

/** A kind that has stopped coming is struck out. @param {Group} group @returns {Content} */
function kinds(group) {
  return group.flows.flatMap((flow) => (flow.anc?.kinds ?? []).map((kind, i) => {
    const name = kind.name ?? kindNumber(kind);
    const arrives = flow.state === "receiving" && flow.trend.kinds?.[i];
    return h(arrives ? "span" : "s", { class: "kind", title: arrives ? name : `${name}: none lately` }, shortKinds[name] ?? name);
  }));
}

/** @typedef {Alarm & {flow: string}} OwnedAlarm */

/** @param {Flow[]} flows @returns {OwnedAlarm[]} */
export const alarmsOf = (flows) => flows.flatMap((flow) => flow.alarms.map((alarm) => ({ ...alarm, flow: flow.name })));

/** @param {OwnedAlarm} alarm @param {boolean} named whether to say whose it is @returns {Content} */
export function alarmText({ code, flow, message }, named) {
  return [mark(alarmLevel(code), code), " ", named && h("b", {}, `${flow} `), message];
}

/** @param {OwnedAlarm[]} all @returns {Shape} */
export const alarmList = (all) => h("ul", { class: "alarms" }, all.map((alarm) => h("li", {}, alarmText(alarm, true))));

/**
 * Folds away the alarms that differ from an earlier one only in their figures, such as those of a dead camera's sound and data.
 * @param {Flow[]} flows
 * @returns {Content}
 */
export function alarms(flows) {
  /** @type {Map<string, OwnedAlarm[]>} */
  const byWords = new Map();
  for (const alarm of alarmsOf(flows)) {
    const words = alarm.code + alarm.message.replace(/\d+/g, "");
    byWords.set(words, [...(byWords.get(words) ?? []), alarm]);
  }
  return byWords.size > 0 && h("ul", { class: "alarms" }, [...byWords.values()].map(([first, ...alike]) =>
    h("li", {}, alarmText(first, flows.length > 1), alike.length > 0 &&
      h("details", {}, h("summary", {}, `Also ${alike.map((alarm) => alarm.flow).join(", ")}`), alarmList(alike)))));
}

/** @param {Group} group @returns {Content} */
function recentDamage(group) {
  const ago = Math.min(...group.flows.map((flow) => flow.trend.last_damage_s ?? Infinity));
  return group.level === "ok" && ago < damageShown && h("span", { class: "damage" }, `Damage ${span(ago)} ago`);
}

/** @param {Group} group @param {boolean} isOutage @param {boolean} isWide whether it has room for the text of its alarms @returns {Shape} */
export function tile(group, isOutage, isWide) {
  const main = group.flows[0];
  const leg = main.legs[0];
  const source = leg ? destination(leg) : "no source";
  const codes = !isWide && group.codes.map((code) => mark(alarmLevel(code), code));
  return h("article", { class: `tile ${group.level}`, "data-key": group.name },
    h("div", { class: "view" }, screen(group, isOutage), recentDamage(group)),
    h("div", { class: "caption" },
      h("h2", {}, h("a", { href: linkTo(group.name), title: group.name }, mark(group.level, h("span", { class: "name" }, group.name)))),
      h("span", { class: "format" }, shortFormat(main)),
      h("span", { class: "source" }, source, leg?.source && h("span", { class: "sender" }, ` from ${leg.source}`)),
      h("span", { class: "health" }, legs(group), codes, h("span", { class: "kinds" }, kinds(group)))),
    isWide && alarms(group.flows),
    isWide && group.cleared.length > 0 && h("p", { class: "alarms" }, `Just cleared: ${group.cleared.join(", ")}`));
}
