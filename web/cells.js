// The cells and rows that the table of functions and the details share.

import { element, quiet, swatch } from "./dom.js";
import { formatChange, formatShare, shortName } from "./format.js";
import { beyondNoise } from "./measure.js";

/** @typedef {import("./main.js").Scene} Scene */

/** The measures that get a column each. @param {Scene} scene */
export function columnsOf({ measure }) {
  return measure.sides ?? [measure.weights];
}

/** @param {number} share */
export function shareCell(share) {
  const cell = element("td", { className: "number" }, [share > 0 && formatShare(share)]);
  cell.style.setProperty("--share", `${100 * share}%`);
  return cell;
}

/**
 * @param {Scene} scene
 * @param {number} before
 * @param {number} after
 */
export function changeCell({ profile }, before, after) {
  const real = beyondNoise(profile, before, after);
  const direction = after > before ? "more" : "less";
  return element(
    "td",
    {
      className: `number ${real ? direction : "quiet"}`,
      title: `${real ? "Beyond" : "Within"} sampling noise`,
    },
    [formatChange(after - before) + (real ? "*" : "\u2007")],
  );
}

/**
 * A row that selects its function when clicked.
 *
 * @param {Scene} scene
 * @param {number} index
 * @param {HTMLElement[]} cells
 */
export function functionRow({ profile, palette }, index, cells) {
  const func = profile.functions[index];
  const className = func.inlined ? "name inlined" : "name";
  const name = element("td", { className, title: func.name }, [
    swatch(palette.ofFunction(func)),
    shortName(func.name),
    quiet(func.module),
  ]);
  const row = element("tr", {}, [...cells, name]);
  row.dataset.function = String(index);
  return row;
}

/**
 * @param {HTMLElement} container
 * @param {import("./state.js").Store} store
 */
export function selectOnClick(container, store) {
  container.addEventListener("click", ({ target }) => {
    const row = target instanceof Element ? target.closest("tr") : null;
    if (row?.dataset.function) store.go({ selected: Number(row.dataset.function) });
  });
}
