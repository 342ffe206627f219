// Lays out the tiles: faults first, and as many as can be read without scrolling.

import { h, render } from "./dom.js";
import { alarmLevel, urgentOf } from "./groups.js";
import { hostFaults } from "./host.js";
import { alarmList, alarmsOf, linkTo, tile } from "./tile.js";
import { mark, plural } from "./words.js";

/** @import {Content} from "./dom.js" */
/** @import {Group} from "./groups.js" */
/** @import {Status} from "./types.js" */

/** A tile any narrower cannot show its name beside its format. */
const narrowestRems = 12.3;

/**
 * Gives the text of the alarms whose tiles have no room for it: one of each code, and the rest on request.
 * @param {Group[]} groups
 * @returns {Content}
 */
function digest(groups) {
  const all = alarmsOf(groups.flatMap((group) => group.flows));
  return [...new Set(all.map((alarm) => alarm.code))].map((code) => {
    const [first, ...others] = all.filter((alarm) => alarm.code === code);
    const title = mark(alarmLevel(code), `${code} on ${plural(1 + others.length, "flow")}`);
    return h("details", { class: "digest", "data-key": code },
      h("summary", {}, title, " ", h("b", {}, first.flow), " ", first.message),
      alarmList(others));
  });
}

/**
 * Chooses the fewest columns with which some tiles fit a height, or else the most that can be read.
 * @param {number} tiles
 * @param {number} width
 * @param {number} room the height
 * @param {number} captionRems the height of a tile's text and gap
 * @returns {number}
 */
function columnsFor(tiles, width, room, captionRems) {
  const rem = parseFloat(getComputedStyle(document.documentElement).fontSize);
  const most = Math.floor(width / (narrowestRems * rem));
  /** @param {number} columns @returns {number} */
  const height = (columns) => Math.ceil(tiles / columns) * (((width / columns) * 9) / 16 + captionRems * rem);
  let columns = 1;
  while (columns < most && height(columns) > room) {
    columns++;
  }
  return columns;
}

/** A wide tile's picture keeps the size that it had while all was well. @param {HTMLElement} wall @param {number} groups */
function fit(wall, groups) {
  const grid = /** @type {HTMLElement} */ (wall.querySelector("#others"));
  /** @param {HTMLElement} element @returns {number} */
  const roomFrom = (element) => innerHeight - (element.getBoundingClientRect().top + scrollY);
  const width = grid.clientWidth;
  wall.style.setProperty("--picture", `${Math.floor(width / columnsFor(groups, width, roomFrom(wall), 5.3))}px`);
  const captionRems = grid.querySelector(".fault, .warning") ? 6.3 : 5.3;
  grid.style.setProperty("--columns", String(columnsFor(grid.childElementCount, width, roomFrom(grid), captionRems)));
}

/** @param {HTMLElement} wall @param {string | null | undefined} group */
export function focusTile(wall, group) {
  [...wall.querySelectorAll("a")].find((link) => link.getAttribute("href") === linkTo(group ?? ""))?.focus({ preventScroll: true });
}

/** @param {HTMLElement} wall @param {Status} status @param {Group[]} groups @param {boolean} isOutage */
export function drawWall(wall, status, groups, isOutage) {
  const troubles = hostFaults(status);
  const urgent = urgentOf(groups);
  const others = groups.filter((group) => !urgent.includes(group));
  const focused = document.activeElement?.closest(".tile")?.getAttribute("data-key");
  render(wall,
    troubles.length > 0 && h("ul", { class: "alarms of-host", "aria-label": "The host's alarms" },
      troubles.map(({ code, message }) => h("li", {}, mark("fault", code), " ", message))),
    urgent.length > 0 && h("div", { id: "urgent", "data-key": "urgent" }, urgent.map((group) => tile(group, isOutage, true))),
    digest(others),
    h("div", { id: "others", "data-key": "others" }, others.map((group) => tile(group, isOutage, false))),
    groups.length === 0 && h("p", {}, "This host has no flows."));
  fit(wall, groups.length);
  // A tile that moves loses the focus.
  if (focused && document.activeElement === document.body) {
    focusTile(wall, focused);
  }
}
