// Puts the page together, five times a second.

import { detail } from "./detail.js";
import { h, render } from "./dom.js";
import { groupsOf } from "./groups.js";
import { host, hostFaults } from "./host.js";
import { live, now, start } from "./live.js";
import { isFrozen } from "./screen.js";
import { drawWall, focusTile } from "./wall.js";
import { mark, plural, span, timeOfDay } from "./words.js";

/** @import {Content} from "./dom.js" */
/** @import {Group} from "./groups.js" */
/** @import {View} from "./types.js" */
/** @import {Level} from "./words.js" */

/** The daemon is taken to be gone after this long without an answer, or with only an old status. */
const patience = 1800;
const drawInterval = 200;

/** @param {string} id @returns {HTMLElement} */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const dialog = /** @type {HTMLDialogElement} */ (element("detail"));

/** @returns {string} why nothing on the page is live, or "" */
function outage() {
  if (live.hasFailed || now() - live.unanswered > patience) {
    const cause = live.refusal ? `ingestd answers only "${live.refusal}".` : "ingestd does not answer: it has stopped, or the network is down.";
    return live.view ? `${cause} Nothing here is live.` : cause;
  }
  return live.view && live.view.age_ms > patience ? "ingestd answers, but its status has stopped. Nothing here is live." : "";
}

/** @param {Group[]} groups @param {number} hostTroubles @returns {[Level, string][]} */
function tally(groups, hostTroubles) {
  /** @param {Level} level @returns {number} */
  const at = (level) => groups.filter((group) => group.level === level).length;
  const frozen = groups.filter((group) => group.flows.some(isFrozen)).length;
  /** @type {[Level, number, string][]} */
  const all = [
    ["fault", hostTroubles, plural(hostTroubles, "host alarm")],
    ["fault", at("fault"), plural(at("fault"), "fault")],
    ["warning", at("warning"), plural(at("warning"), "warning")],
    ["ok", at("ok"), at("ok") === groups.length && groups.length > 1 ? `All ${groups.length} OK` : `${at("ok")} OK`],
    ["idle", frozen, `${frozen} frozen`],
    ["idle", at("idle"), `${at("idle")} idle`],
  ];
  return all.filter(([, number]) => number > 0).map(([level, , text]) => [level, text]);
}

/** @param {View} view @param {[Level, string][]} verdicts @returns {Content} */
function bar(view, verdicts) {
  return [
    h("h1", {}, h("span", {}, "ingestd "), view.host),
    h("p", { class: "verdicts" }, verdicts.map(([level, text]) => mark(level, text))),
    h("button", { type: "button", class: "to-host", onclick: () => element("host").focus() }, "Host"),
    h("time", { datetime: view.status.time }, `${timeOfDay(view.status.time)} UTC`),
  ];
}

/** @returns {string | null} */
const chosenGroup = () => new URLSearchParams(location.hash.slice(1)).get("group");

/** @param {View} view @param {Group[]} groups @param {string} trouble */
function drawDetail(view, groups, trouble) {
  const name = chosenGroup();
  const group = groups.find((group) => group.name === name);
  live.plotted = group?.flows.map((flow) => flow.name) ?? [];
  render(dialog, name !== null && detail(name, group, view.status, trouble, closeDetail));
  if (name === null) {
    dialog.close();
  } else if (!dialog.open) {
    dialog.showModal();
  }
}

function closeDetail() {
  const name = chosenGroup();
  history.replaceState(null, "", location.pathname);
  draw();
  focusTile(element("wall"), name);
}

function draw() {
  const { view } = live;
  const trouble = outage();
  document.body.classList.toggle("gone", trouble !== "");
  render(element("outage"), trouble && h("p", { class: "outage" }, trouble));
  if (!view) {
    return;
  }
  const groups = groupsOf(view);
  /** @type {[Level, string][]} */
  const verdicts = trouble
    ? [["fault", `No status for ${span((now() - live.answered + view.age_ms) / 1000)}`]]
    : tally(groups, hostFaults(view.status).length);
  document.title = [verdicts[0]?.[1], view.host, "ingestd"].filter(Boolean).join(" · ");
  render(element("bar"), bar(view, verdicts));
  render(element("host"), host(view));
  drawWall(element("wall"), view.status, groups, trouble !== "");
  drawDetail(view, groups, trouble);
}

// An update that fails must not leave the last one standing as if it were live.
function drawOrGiveUp() {
  try {
    draw();
  } catch (error) {
    document.body.classList.add("gone");
    render(element("outage"), h("p", { class: "outage" }, `This page has failed, and nothing here is live: ${error}`));
    throw error;
  }
}

// A slow browser draws less often, and so has time left for the answers.
function keepDrawing() {
  requestAnimationFrame(() => {
    const begun = now();
    setTimeout(() => setTimeout(keepDrawing, Math.min(1000, Math.max(drawInterval, 2 * (now() - begun)))));
    drawOrGiveUp();
  });
}

dialog.addEventListener("cancel", closeDetail);
addEventListener("hashchange", drawOrGiveUp);
// A hidden page asks for nothing, so its tab must not go on saying that all is well.
addEventListener("visibilitychange", () => {
  document.title = [live.view?.host, "ingestd"].filter(Boolean).join(" · ");
});
start();
keepDrawing();
