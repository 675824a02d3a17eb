// All that the reader has chosen. It lives in the address, so a link or a reload keeps the view.

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {readonly [from: number, to: number]} Range
 *
 * @typedef {object} State Never changed in place, so parts can be compared by identity.
 * @property {number} event
 * @property {import("./profile.js").View} view
 * @property {readonly number[]} threads The chosen ones. None means all.
 * @property {Range | null} range The time that is counted.
 * @property {Range | null} window The time that the timeline shows.
 * @property {readonly number[]} zoom The functions from the root to the box that fills the width.
 * @property {boolean} inverted
 * @property {string} search
 * @property {number | null} selected A function.
 * @property {string} sort A column of the table.
 * @property {boolean} reversed
 * @property {"auto" | "light" | "dark"} theme
 * @property {"flame" | "timeline"} layout
 */

export const LAYOUTS = /** @type {const} */ (["flame", "timeline"]);
const THEMES = /** @type {const} */ (["auto", "light", "dark"]);

/** Browsers refuse to change the address at the rate of a drag. */
const ADDRESS_DELAY_MS = 150;

/** @param {Profile} profile */
export function viewsOf(profile) {
  /** @type {import("./profile.js").View[]} */
  const all = ["cpu", "off-cpu", "wall"];
  return profile.hasWaits && !profile.sides ? all : [profile.view];
}

/**
 * An address may have been typed or meant for another profile, so what does not fit is dropped.
 *
 * @param {Profile} profile
 * @param {string} fragment
 * @returns {State}
 */
function parseState(profile, fragment) {
  const given = new URLSearchParams(fragment);
  /** @type {<T>(key: string, choices: readonly T[], otherwise: T) => T} */
  const choice = (key, choices, otherwise) =>
    choices.find((value) => String(value) === given.get(key)) ?? otherwise;
  /** @type {(key: string, limit: number) => number[]} */
  const numbers = (key, limit) =>
    (given.get(key)?.match(/\d+/g) ?? []).map(Number).filter((number) => number < limit);
  /** @type {(key: string) => Range | null} */
  const range = (key) => {
    const [from, to] = numbers(key, profile.duration + 1);
    return profile.hasTimeline && from < to ? [from, to] : null;
  };

  return {
    event: choice("event", profile.sampledEvents, profile.event),
    view: choice("view", viewsOf(profile), profile.view),
    threads: numbers("threads", profile.threads.length),
    range: range("range"),
    window: range("window"),
    zoom: numbers("zoom", profile.functions.length),
    inverted: given.get("inverted") === "true",
    search: given.get("search") ?? "",
    selected: numbers("selected", profile.functions.length)[0] ?? null,
    sort: given.get("sort") ?? "",
    reversed: given.get("reversed") === "true",
    theme: choice("theme", THEMES, "auto"),
    layout: choice("layout", LAYOUTS, profile.layout),
  };
}

/** @param {State} state */
function spell(state) {
  return Object.entries(state).map(([key, value]) => [key, [value].flat().join("_")]);
}

export class Store {
  /**
   * @param {Profile} profile
   * @param {() => void} changed
   */
  constructor(profile, changed) {
    this.changed = changed;
    this.defaults = Object.fromEntries(spell(parseState(profile, "")));
    this.state = parseState(profile, location.hash.slice(1));
    this.timer = 0;
    addEventListener("hashchange", () => {
      clearTimeout(this.timer);
      this.state = parseState(profile, location.hash.slice(1));
      changed();
    });
  }

  /** A step that the browser's Back button undoes. @param {Partial<State>} changes */
  go(changes) {
    this.adjust(changes);
    clearTimeout(this.timer);
    if (this.fragment() !== (location.hash || "#")) history.pushState(null, "", this.fragment());
  }

  /** A change too small to be a step of its own. @param {Partial<State>} changes */
  adjust(changes) {
    this.preview(changes);
    this.timer = setTimeout(
      () => history.replaceState(null, "", this.fragment()),
      ADDRESS_DELAY_MS,
    );
  }

  /** A change in the middle of a gesture. @param {Partial<State>} changes */
  preview(changes) {
    clearTimeout(this.timer);
    this.state = { ...this.state, ...changes };
    this.changed();
  }

  fragment() {
    const chosen = spell(this.state).filter(([key, text]) => text !== this.defaults[key]);
    return `#${new URLSearchParams(chosen)}`;
  }
}
