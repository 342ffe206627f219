// What the page knows, and the requests that keep it fresh. An age is counted from the start of its
// request on this browser's own clock, so a slow network or a dead daemon can only make it older.

/** @import {Caption, Point, View} from "./types.js" */
/** @typedef {Caption & {url?: string, taken: number}} Picture */

const requestLimit = 8000;

export const live = {
  /** @type {View | undefined} */
  view: undefined,
  answered: 0,
  /** Since when a view has been asked for in vain, and whether a request for it has failed. */
  unanswered: Infinity,
  hasFailed: false,
  /** What the daemon said instead of a view. */
  refusal: "",
  /** @type {Map<string, Picture>} */
  pictures: new Map(),
  pictureInterval: 0,
  /** @type {Map<string, number[]>} */
  levels: new Map(),
  levelsAnswered: 0,
  /** The flows whose history is wanted. @type {string[]} */
  plotted: [],
  /** @type {Map<string, Point[]>} */
  histories: new Map(),
};

/** A clock that is set back must not make things young, and one that stands still in sleep must not either. */
let elapsed = 0;
let lastSeen = { wall: Date.now(), steady: performance.now() };

/** @returns {number} milliseconds since the page was opened */
export function now() {
  const seen = { wall: Date.now(), steady: performance.now() };
  const steady = seen.steady - lastSeen.steady;
  const wall = seen.wall - lastSeen.wall;
  elapsed += wall > steady + 1000 ? wall : steady;
  lastSeen = seen;
  return elapsed;
}

/** @param {string} path @returns {Promise<Response>} */
function get(path) {
  return fetch(`live/${path}`, { cache: "no-store", signal: AbortSignal.timeout(requestLimit) });
}

/** @param {number} asked */
async function fetchView(asked) {
  live.hasFailed = live.unanswered < asked;
  live.unanswered = Math.min(live.unanswered, asked);
  const response = await get("view").catch(() => undefined);
  live.refusal = response && !response.ok ? (await response.text()).trim().slice(0, 300) : "";
  if (!response?.ok) {
    return;
  }
  const view = await response.json();
  // A wall screen has nobody to reload it after an upgrade.
  if (live.view && live.view.status.version !== view.status.version) {
    location.reload();
  }
  live.view = view;
  live.answered = asked;
  live.unanswered = Infinity;
  live.hasFailed = false;
}

/** @param {number} asked */
async function fetchLevels(asked) {
  const response = await get("levels");
  live.levels = new Map(Object.entries(await response.json()));
  live.levelsAnswered = asked;
}

async function fetchHistories() {
  /** @type {Map<string, Point[]>} */
  const histories = new Map();
  for (const name of live.plotted) {
    const response = await get(`history?flow=${encodeURIComponent(name)}`);
    histories.set(name, (await response.json()) ?? []);
  }
  live.histories = histories;
}

let newestSerial = 0;

/** @param {number} asked */
async function fetchPictures(asked) {
  const response = await get(`pictures?after=${newestSerial}`);
  const form = await response.formData();
  /** @type {{interval_ms: number, pictures: Caption[]}} */
  const captions = JSON.parse(String(form.get("captions")));
  /** @type {Map<string, Picture>} */
  const pictures = new Map();
  let isComplete = true;
  for (const caption of captions.pictures) {
    const held = live.pictures.get(caption.flow);
    const file = form.get(String(caption.serial));
    const picture = { ...caption, taken: asked - caption.age_ms, url: held?.serial === caption.serial ? held.url : undefined };
    if (!picture.url && file instanceof Blob) {
      picture.url = URL.createObjectURL(file);
    }
    isComplete &&= caption.serial === 0 || picture.url !== undefined;
    pictures.set(caption.flow, picture);
  }
  newestSerial = isComplete ? Math.max(0, ...captions.pictures.map((caption) => caption.serial)) : 0;
  for (const [flow, old] of live.pictures) {
    if (old.url && old.url !== pictures.get(flow)?.url) {
      setTimeout(URL.revokeObjectURL, 1000, old.url); // by then its successor is shown
    }
  }
  live.pictures = pictures;
  live.pictureInterval = captions.interval_ms;
}

/**
 * Has one request under way at most, and none while the page is hidden.
 * @param {(asked: number) => Promise<void>} request
 * @param {number} interval
 */
async function repeat(request, interval) {
  for (;;) {
    const asked = now();
    if (!document.hidden) {
      await request(asked).catch(() => {}); // the ages show it
    }
    await new Promise((resolve) => setTimeout(resolve, asked + interval - now()));
  }
}

export function start() {
  repeat(fetchView, 500);
  repeat(fetchPictures, 400);
  repeat(fetchLevels, 200);
  repeat(fetchHistories, 1000);
}
