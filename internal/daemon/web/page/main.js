// Puts the page together, five times a second.

import { detail } from "./detail.js";
import { h, render } from "./dom.js";
import { groupsOf, needsAttention } from "./groups.js";
import { host, hostFaults } from "./host.js";
import { live, now, start } from "./live.js";
import { linkTo, tile } from "./tile.js";
import { mark, plural, span, timeOfDay } from "./words.js";

/** @import {Content} from "./dom.js" */
/** @import {Group} from "./groups.js" */
/** @import {View} from "./types.js" */
/** @import {Level} from "./words.js" */

/** The daemon is taken to be gone after this long without an answer, or with only an old status. */
const patience = 2000;

/** @param {string} id @returns {HTMLElement} */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const dialog = /** @type {HTMLDialogElement} */ (element("detail"));

/** @returns {string} why nothing on the page is live, or "" */
function outage() {
  const silence = now() - live.answered;
  if (silence > patience) {
    const cause = live.refusal ? `ingestd answers only "${live.refusal.trim()}".` : "ingestd does not answer: it has stopped, or the network is down.";
    return live.view ? `${cause} Nothing here is live.` : cause;
  }
  return live.view && live.view.age_ms > patience ? "ingestd answers, but its status has stopped. Nothing here is live." : "";
}

/** @param {Group[]} groups @param {number} hostTroubles @returns {[Level, string][]} */
function tally(groups, hostTroubles) {
  /** @param {Level} level @returns {number} */
  const at = (level) => groups.filter((group) => group.level === level).length;
  /** @type {[Level, number, string][]} */
  const all = [
    ["fault", hostTroubles, plural(hostTroubles, "host alarm")],
    ["fault", at("fault"), plural(at("fault"), "fault")],
    ["warning", at("warning"), plural(at("warning"), "warning")],
    ["ok", at("ok"), at("ok") === groups.length && groups.length > 1 ? `All ${groups.length} OK` : `${at("ok")} OK`],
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

/** Gives the fewest columns with which all the quiet tiles fit the window, or else the most that can be read. @param {HTMLElement} grid */
function fit(grid) {
  const narrowest = innerWidth < 600 ? 165 : 178;
  const widest = 960;
  const captionAndGap = 66;
  const room = innerHeight - (grid.getBoundingClientRect().top + scrollY);
  const width = grid.clientWidth;
  const most = Math.max(1, Math.floor(width / narrowest));
  /** @param {number} columns @returns {number} */
  const height = (columns) => Math.ceil(grid.childElementCount / columns) * (((width / columns) * 9) / 16 + captionAndGap);
  let columns = Math.min(most, Math.ceil(width / widest));
  while (columns < most && height(columns) > room) {
    columns++;
  }
  grid.style.setProperty("--columns", String(columns));
}

/** @param {View} view @param {Group[]} groups @param {boolean} isOutage */
function drawWall(view, groups, isOutage) {
  const troubles = hostFaults(view.status);
  const urgent = groups.filter((group) => needsAttention(group.place));
  const quiet = groups.filter((group) => !needsAttention(group.place));
  const focused = document.activeElement?.closest(".tile") && document.activeElement.getAttribute("href");
  render(element("wall"),
    troubles.length > 0 && h("ul", { class: "alarms of-host", "aria-label": "The host's alarms" },
      troubles.map(({ code, message }) => h("li", {}, mark("fault", code), " ", message))),
    urgent.length > 0 && h("section", { id: "urgent", "data-key": "urgent", "aria-label": "Groups with alarms" }, urgent.map((group) => tile(group, isOutage))),
    h("section", { id: "quiet", "data-key": "quiet", "aria-label": "Groups without alarms" }, quiet.map((group) => tile(group, isOutage))),
    groups.length === 0 && h("p", {}, "This host has no flows."));
  fit(element("quiet"));
  // A tile that moves loses the focus.
  if (focused && document.activeElement === document.body) {
    focusTile(focused);
  }
}

/** @param {string} link */
function focusTile(link) {
  [...element("wall").querySelectorAll("a")].find((anchor) => anchor.getAttribute("href") === link)?.focus({ preventScroll: true });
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
  focusTile(linkTo(name ?? ""));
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
  drawWall(view, groups, trouble !== "");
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

dialog.addEventListener("cancel", closeDetail);
addEventListener("hashchange", drawOrGiveUp);
addEventListener("visibilitychange", drawOrGiveUp);
start();
setInterval(() => document.hidden || drawOrGiveUp(), 200);
