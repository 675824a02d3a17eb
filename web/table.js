// The sortable table of functions. It grows as the reader scrolls.

import { changeCell, columnsOf, functionRow, selectOnClick, shareCell } from "./cells.js";
import { byId, element, fill, find, onKeys } from "./dom.js";
import { clamp, whenChanged } from "./util.js";

/**
 * @typedef {import("./main.js").Scene} Scene
 *
 * @typedef {object} Column
 * @property {string} title
 * @property {string} meaning
 * @property {(func: number) => number} value Sorted on, largest first.
 * @property {((func: number) => HTMLElement) | null} cell
 */

const ROWS_AT_A_TIME = 60;

/**
 * The first column is the one that is sorted on by default.
 *
 * @param {Scene} scene
 * @returns {Column[]}
 */
function describeColumns(scene) {
  const sums = columnsOf(scene).map((weights) => weights.sum || 1);
  /** @type {(title: string, meaning: string, side: number, of: "self" | "total") => Column} */
  const shares = (title, meaning, side, of) => {
    const value = (/** @type {number} */ func) => scene.totals[side][of][func] / sums[side];
    return { title, meaning, value, cell: (func) => shareCell(value(func)) };
  };
  /** @type {Column} Functions are numbered in the order of their names. */
  const name = { title: "Function", meaning: "By name", value: (func) => -func, cell: null };

  if (!scene.measure.sides) {
    const self = shares("Self", "In the function itself", 0, "self");
    return [self, shares("Total", "In the function and all that it calls", 0, "total"), name];
  }
  const before = shares("Before", "In the function itself, in the old profile", 0, "self");
  const after = shares("After", "In the function itself, in the new profile", 1, "self");
  /** @type {Column} */
  const change = {
    title: "Change",
    meaning: "A star marks a change beyond sampling noise",
    value: (func) => Math.abs(after.value(func) - before.value(func)),
    cell: (func) => changeCell(scene, before.value(func), after.value(func)),
  };
  return [change, before, after, name];
}

export class FunctionTable {
  /**
   * @param {import("./state.js").Store} store
   * @param {() => Scene} scene
   */
  constructor(store, scene) {
    this.store = store;
    this.scene = scene;
    this.viewport = byId("functions");
    this.head = find(this.viewport, "thead", HTMLTableSectionElement);
    this.body = find(this.viewport, "tbody", HTMLTableSectionElement);
    /** @type {Column[]} */
    this.columns = [];
    /** @type {number[]} */
    this.order = [];
    this.rebuildFor = whenChanged(() => this.rebuild());

    selectOnClick(this.body, store);
    onKeys(this.viewport, { ArrowUp: () => this.step(-1), ArrowDown: () => this.step(1) });
    this.viewport.addEventListener("scroll", () => {
      const { scrollTop, scrollHeight, clientHeight } = this.viewport;
      if (scrollTop + 2 * clientHeight > scrollHeight) this.addRows();
    });
  }

  /** @param {number} direction */
  step(direction) {
    if (!this.order.length) return;
    const now = this.order.indexOf(this.store.state.selected ?? -1);
    const next = clamp(now + direction, 0, this.order.length - 1);
    while (this.body.rows.length <= next) this.addRows();
    this.store.adjust({ selected: this.order[next] });
    this.body.rows[next].scrollIntoView({ block: "nearest" });
  }

  /**
   * @param {Column} column
   * @param {boolean} sorted
   */
  makeHeading({ title, meaning, cell }, sorted) {
    const { reversed } = this.store.state;
    const onclick = () => {
      this.store.go({ sort: title.toLowerCase(), reversed: sorted && !reversed });
      find(this.head, "[aria-sort] button", HTMLElement).focus();
    };
    const direction = Boolean(cell) === reversed ? "ascending" : "descending";
    return element("th", { className: cell ? "number" : "", ariaSort: sorted ? direction : null }, [
      element("button", { title: meaning, onclick }, [title]),
    ]);
  }

  rebuild() {
    const scene = this.scene();
    const { state, matches, totals, profile } = scene;
    this.columns = describeColumns(scene);
    const sorted =
      this.columns.find(({ title }) => title.toLowerCase() === state.sort) ?? this.columns[0];
    const values = Float64Array.from(profile.functions, (_, func) => sorted.value(func));
    const { total } = totals[totals.length - 1];

    this.order = [...profile.functions.keys()]
      .filter((func) => totals.some((side) => side.total[func]) && matches?.functions[func] !== 0)
      .sort((a, b) => values[b] - values[a] || total[b] - total[a]);
    if (state.reversed) this.order.reverse();
    const headings = this.columns.map((column) => this.makeHeading(column, column === sorted));
    fill(this.head, [element("tr", {}, headings)]);
    fill(this.body, []);
    this.addRows();
  }

  addRows() {
    const shown = this.body.rows.length;
    for (const func of this.order.slice(shown, shown + ROWS_AT_A_TIME)) {
      const cells = this.columns.flatMap(({ cell }) => (cell ? [cell(func)] : []));
      this.body.append(functionRow(this.scene(), func, cells));
    }
    this.markSelected();
  }

  markSelected() {
    const selected = String(this.store.state.selected);
    for (const row of this.body.rows) row.ariaSelected = String(row.dataset.function === selected);
  }

  render() {
    const { totals, matches, palette, state } = this.scene();
    this.rebuildFor(totals, matches, palette, state.sort, state.reversed);
    this.markSelected();
  }
}
