// A flow's thumbnail and meters.

import { h } from "./dom.js";
import { live, now } from "./live.js";
import { span } from "./words.js";

/** @import {Shape} from "./dom.js" */
/** @import {Group} from "./groups.js" */
/** @import {Flow} from "./types.js" */

/** A picture is old when it is this much older than the time between two. */
const grace = 1800;
const stillAfter = 3000;
const levelsLast = 1500;

/** @type {Object<string, string>} */
const stateWords = { lost: "No signal", failed: "Failed", disconnected: "Disconnected", waiting: "No signal yet" };

/** @param {Flow} flow @returns {boolean} whether its pictures come, and are all the same */
export const isFrozen = (flow) => flow.state === "receiving" && (live.pictures.get(flow.name)?.still_ms ?? 0) > stillAfter;

/** @param {Flow} flow @param {boolean} isOutage @returns {Shape} */
function picture(flow, isOutage) {
  const shot = live.pictures.get(flow.name);
  const attributes = { class: "picture", "data-key": flow.name };
  if (!shot?.url) {
    const problem = shot?.problem && `Cannot be shown: ${shot.problem}`;
    return h("div", attributes, h("div", { class: "slate" }, h("b", {}, stateWords[flow.state] ?? "No picture"), problem));
  }
  const age = now() - shot.taken;
  const isOld = isOutage || flow.state !== "receiving" || age > live.pictureInterval + grace;
  const image = h("img", { src: shot.url, alt: `${isOld ? "An old" : "The"} picture of ${flow.name}` });
  if (isOld) {
    const headline = (!isOutage && stateWords[flow.state]) || "Not live";
    const slate = h("div", { class: "slate" }, h("b", {}, headline), `picture ${span(age / 1000)} old`);
    return h("div", { ...attributes, class: "picture old" }, image, slate);
  }
  return h("div", attributes, image, h("div", { class: "badges" },
    h("span", { class: "age", title: "The picture's age" }, `${(age / 1000).toFixed(1)} s`),
    isFrozen(flow) && h("span", { class: "still" }, `Frozen ${span(shot.still_ms / 1000)}`),
    ["PQ", "HLG"].includes(shot.transfer) && h("span", { title: "Shown without tone mapping" }, shot.transfer)));
}

/** @param {Flow} flow @returns {number[]} the peak of each channel, or none if they are not fresh */
export function levelsOf(flow) {
  const isFresh = flow.state === "receiving" && now() - live.levelsAnswered < levelsLast;
  return (isFresh && live.levels.get(flow.name)) || [];
}

/** A meter spans 60 dB. Its zones end at these levels. */
const bottom = -60;
const zones = [{ name: "normal", top: -18 }, { name: "loud", top: -9 }, { name: "hot", top: 0 }];

/** @param {Flow} flow @param {boolean} isOutage @returns {Shape} */
function meter(flow, isOutage) {
  const levels = isOutage ? [] : levelsOf(flow);
  const channels = levels.length || Number(flow.format.split("/").at(-1)) || 1;
  const notPCM = flow.samples?.not_pcm ?? [];
  /** @param {number} channel @param {number} from @param {number} to @returns {string} */
  const bar = (channel, from, to) => (to > from ? `M${channel + 0.12} ${-to}h.76V${-from}h-.76z` : "");
  /** @param {(channel: number) => string} draw @returns {string} */
  const each = (draw) => Array.from({ length: channels }, (_, channel) => draw(channel)).join("");
  /** @param {number} channel @returns {number} */
  const levelOf = (channel) => (notPCM.includes(channel + 1) ? bottom : (levels[channel] ?? bottom));
  const label = `${flow.name}: ${levels.length ? `peaks ${levels.join(", ")} dBFS` : "no sound arrives"}`;
  const attributes = { viewBox: `0 0 ${channels} ${-bottom}`, preserveAspectRatio: "none", role: "img", "aria-label": label };
  return h("svg", { ...attributes, class: "meter", "data-key": flow.name, "--channels": channels },
    h("path", { class: "track", d: each((channel) => bar(channel, bottom, 0)) }),
    zones.map(({ name, top }, i) =>
      h("path", { class: name, d: each((channel) => bar(channel, zones[i - 1]?.top ?? bottom, Math.min(top, levelOf(channel)))) })),
    h("path", { class: "coded", d: notPCM.map((channel) => `M${channel - 0.5} 0V${-bottom}`).join("") }),
    h("path", { class: "scale", d: zones.slice(0, -1).map(({ top }) => `M0 ${-top}H${channels}`).join("") }));
}

/** @param {Group} group @param {boolean} isOutage @returns {Shape} */
export function screen(group, isOutage) {
  const videos = group.flows.filter((flow) => flow.media === "video");
  const sounds = group.flows.filter((flow) => flow.media === "audio");
  const meters = sounds.length > 0 && h("div", { class: "meters" }, sounds.map((flow) => meter(flow, isOutage)));
  if (videos.length > 0) {
    const pictures = videos.map((flow) => picture(flow, isOutage));
    return h("div", { class: "screen" }, h("div", { class: "pictures", "--across": Math.ceil(Math.sqrt(videos.length)) }, pictures), meters);
  }
  const state = group.flows.every((flow) => flow.state !== "receiving") && stateWords[group.flows[0].state];
  const headline = state || (!meters && "Ancillary data");
  return h("div", { class: "screen blind" }, meters, headline && h("div", { class: "slate" }, h("b", {}, headline)));
}
