// The host: its links, cores, clock, budget and events.

import { h } from "./dom.js";
import { alarmLevel } from "./groups.js";
import { count, mark, microseconds, moment, plural } from "./words.js";

/** @import {Content, Shape} from "./dom.js" */
/** @import {Core, HostEvent, Memseg, Port, Status, View} from "./types.js" */
/** @import {Level} from "./words.js" */

/** A budget or a core that is this full is a warning. */
const nearlyFull = 0.8;
const namedSubjects = 4;

/** @param {string} title @param {Content[]} content @returns {Shape} */
const section = (title, ...content) => h("section", { "data-key": title }, h("h2", {}, title), content);

/** @param {Content} left @param {Content} right @param {Content[]} below @returns {Shape} */
const row = (left, right, ...below) => h("div", { class: "row" }, h("span", {}, left), h("span", {}, right), below);

/** @param {Content} text @returns {Content} */
const note = (text) => text && h("small", {}, text);

/** @param {string} label @param {number} share @returns {Shape} */
function bar(label, share) {
  const attributes = { role: "meter", "aria-label": label, "aria-valuenow": Math.round(share * 100), "--share": Math.min(1, share) };
  return h("div", { ...attributes, class: share < nearlyFull ? "bar" : "bar full" });
}

/** @param {Port} port @returns {Shape} */
function link(port) {
  const troubles = [port.rx_missed > 0 && `${count(port.rx_missed)} missed`, port.rx_errors > 0 && plural(port.rx_errors, "error")];
  return row(mark(port.link ? "ok" : "fault", `${port.name} ${port.link ? "up" : "down"}`), plural(port.groups, "multicast"),
    note([port.device, ...troubles].filter(Boolean).join(" · ")));
}

/** @param {Core} core @returns {Shape} */
function load(core) {
  const name = `Core ${core.cpu}`;
  const figure = core.stalled ? mark("fault", "stalled") : `${plural(core.flows, "flow")} · ${Math.round(core.load * 100)}%`;
  return row(name, figure, bar(`The load of ${name}`, core.load));
}

/** @param {Port} port @returns {Content} */
function ptp({ name, ptp }) {
  if (!ptp) {
    return false;
  }
  const others = ptp.other_domains?.length ? `also heard: domain ${ptp.other_domains.join(", ")}` : "";
  if (ptp.state === "none") {
    return row(mark("fault", `${name}: no PTP`), `domain ${ptp.domain}`, note(others));
  }
  const quality = [`domain ${ptp.domain}`, `class ${ptp.clock_class}`, ptp.traceable && "traceable", others];
  return row(mark(ptp.state === "locked" ? "ok" : "warning", `${name} ${ptp.state}`), microseconds(ptp.offset_us),
    note(ptp.grandmaster), note(quality.filter(Boolean).join(" · ")));
}

/** @param {Status} status @returns {Content} */
function clock({ ports, flows }) {
  const timed = flows.filter((flow) => flow.state === "receiving" && flow.clock.source !== "none");
  const agreeing = timed.filter((flow) => flow.clock.source === "rtp").length;
  return [
    ports.some((port) => port.ptp) ? ports.map(ptp) : row(mark("idle", "PTP is not watched"), ""),
    timed.length > 0 && row(mark(agreeing === timed.length ? "ok" : "warning", "Flows on this clock"), `${agreeing} of ${timed.length}`),
  ];
}

/** @param {Memseg} memseg @returns {Content} */
function budget(memseg) {
  const used = memseg.limit - memseg.free;
  const others = Object.entries({ "VFIO maps": memseg.vfio_maps, "DMA entries": memseg.dma_entries, "Locked memory": memseg.locked_memory });
  return [
    row("Memseg lists", `${used} of ${memseg.limit}`, bar("Memseg lists in use", used / memseg.limit || 0),
      note(`${memseg.flows} for flows · ${memseg.eal} for DPDK · ${memseg.free} free`)),
    others.filter(([, usage]) => usage.used > 0 && usage.limit > 0).map(([name, usage]) =>
      row(name, `${Math.round((usage.used / usage.limit) * 100)}%`, bar(name, usage.used / usage.limit))),
  ];
}

/** @param {Status} status @returns {Content} */
function config({ last_reload: reload, nmos, time }) {
  /** @type {Object<string, Level>} */
  const nmosLevels = { registered: "ok", off: "idle" };
  return [
    reload
      ? row(mark(reload.ok ? "ok" : "fault", reload.ok ? "Reloaded" : "Reload rejected"), moment(reload.time, time), note(reload.error))
      : row(mark("idle", "No reload since the start"), ""),
    nmos && row(mark(nmosLevels[nmos.state] ?? "warning", "NMOS registry"), nmos.state, note(nmos.registry)),
  ];
}

/** @param {HostEvent} event @param {string} now @returns {Shape} */
function entry(event, now) {
  const more = event.subjects.length - namedSubjects;
  const subjects = event.subjects.slice(0, namedSubjects).join(", ") + (more > 0 ? ` and ${more} more` : "");
  const text = event.text + (event.count > 1 ? ` ×${event.count}` : "");
  return h("li", {}, h("time", { datetime: event.time }, moment(event.time, now)),
    h("span", { title: event.subjects.join(", ") }, event.fault ? mark(alarmLevel(event.text), text) : text, note(subjects)));
}

/** @param {View} view @returns {Content} */
export function host({ status, trend }) {
  return [
    section("Links", status.ports.map(link)),
    section("Core load", status.cores.map(load)),
    section("Clock", clock(status)),
    section("Budget", budget(status.memseg)),
    section("Config", config(status), note(`ingestd ${status.version} · ${status.domain}`)),
    section("Events, UTC", h("ol", { class: "events", tabindex: 0, "aria-label": "Recent events" }, trend.events.map((event) => entry(event, status.time)))),
  ];
}

/** @param {Status} status @returns {{code: string, message: string}[]} the host's alarms, and the faults that have none */
export function hostFaults(status) {
  return [
    ...status.ports.filter((port) => !port.link).map((port) => ({ code: "link down", message: `The port ${port.name} has no link.` })),
    ...status.cores.filter((core) => core.stalled).map((core) => ({ code: "stalled", message: `The polling thread on core ${core.cpu} does not respond.` })),
    ...status.alarms,
  ];
}
