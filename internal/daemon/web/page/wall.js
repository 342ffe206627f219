// Lays out the tiles: faults first, and as many as can be read without scrolling.

import { h, render } from "./dom.js";
import { alarmLevel, urgentOf } from "./groups.js";
import { hostFaults } from "./host.js";
import { alarms, linkTo, tile } from "./tile.js";
import { mark, plural } from "./words.js";

/** @import {Content} from "./dom.js" */
/** @import {Group} from "./groups.js" */
/** @import {Status} from "./types.js" */

/** With no more groups than this, the wide tiles have larger pictures. */
const few = 8;

/**
 * Gives the text of the alarms whose tiles have no room for it: one of each code, and the rest on request.
 * @param {Group[]} groups
 * @returns {Content}
 */
function digest(groups) {
  const flows = groups.flatMap((group) => group.flows);
  return [...new Set(groups.flatMap((group) => group.codes))].map((code) => {
    const affected = flows
      .map((flow) => ({ ...flow, alarms: flow.alarms.filter((alarm) => alarm.code === code) }))
      .filter((flow) => flow.alarms.length > 0);
    const [first, ...others] = affected;
    return h("details", { class: "digest", "data-key": code },
      h("summary", {}, mark(alarmLevel(code), `${code} on ${plural(affected.length, "flow")}`), " ", h("b", {}, first.name), " ", first.alarms[0].message),
      alarms(others, true));
  });
}

/** Chooses the fewest columns with which all tiles fit the window, or else the most that can be read. @param {HTMLElement} grid */
function fit(grid) {
  const rem = parseFloat(getComputedStyle(document.documentElement).fontSize);
  const narrowest = 12.3 * rem;
  const captionAndGap = (grid.querySelector(".fault, .warning") ? 6.3 : 5.3) * rem;
  const room = innerHeight - (grid.getBoundingClientRect().top + scrollY);
  const width = grid.clientWidth;
  const most = Math.max(1, Math.floor(width / narrowest));
  /** @param {number} columns @returns {number} */
  const height = (columns) => Math.ceil(grid.childElementCount / columns) * (((width / columns) * 9) / 16 + captionAndGap);
  let columns = 1;
  while (columns < most && height(columns) > room) {
    columns++;
  }
  grid.style.setProperty("--columns", String(columns));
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
    urgent.length > 0 && h("div", { id: "urgent", "data-key": "urgent", class: groups.length <= few && "roomy" }, urgent.map((group) => tile(group, isOutage, true))),
    digest(others),
    h("div", { id: "others", "data-key": "others" }, others.map((group) => tile(group, isOutage, false))),
    groups.length === 0 && h("p", {}, "This host has no flows."));
  fit(/** @type {HTMLElement} */ (wall.querySelector("#others")));
  // A tile that moves loses the focus.
  if (focused && document.activeElement === document.body) {
    focusTile(wall, focused);
  }
}
