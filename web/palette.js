// The style sheet's colours, for the canvases.

/** @typedef {import("./profile.js").Func} Func */

/** @type {import("./profile.js").Kind[]} */
export const KINDS = ["program", "library", "kernel", "jit", "other"];
export const KIND_NAMES = {
  program: "program",
  library: "library",
  kernel: "kernel",
  jit: "JIT",
  other: "other",
};

const INLINED_PALENESS = 0.55;
const SHADES = 7;

/**
 * @param {string} colour
 * @param {string} other
 * @param {number} amount Of the other, from 0 to 1.
 */
function mix(colour, other, amount) {
  const channels = [1, 3, 5].map((at) => {
    const [a, b] = [colour, other].map((hex) => parseInt(hex.slice(at, at + 2), 16));
    return Math.round(a + (b - a) * amount).toString(16).padStart(2, "0");
  });
  return `#${channels.join("")}`;
}

/** @param {string} name */
function hashOf(name) {
  let hash = 0;
  for (let i = 0; i < name.length; i++) hash = (Math.imul(hash, 31) + name.charCodeAt(i)) >>> 0;
  return hash;
}

/** The colours of the theme that was in force when it was made. */
export class Palette {
  constructor() {
    this.style = getComputedStyle(document.documentElement);
    /** @type {Map<string, string>} */
    this.known = new Map();
    /** @type {Map<Func, string>} */
    this.functions = new Map();
    this.font = `11px ${this.get("sans")}`;
  }

  /**
   * @param {string} name Of a custom property.
   * @param {number} amount Of another that is mixed in, from 0 to 1.
   * @returns {string}
   */
  get(name, amount = 0, other = "paper") {
    const key = `${name} ${amount} ${other}`;
    let colour = this.known.get(key);
    if (!colour) {
      colour = amount
        ? mix(this.get(name), this.get(other), amount)
        : this.style.getPropertyValue(`--${name}`).trim();
      this.known.set(key, colour);
    }
    return colour;
  }

  /**
   * One of a few shades, always the same for a label, so that neighbours stand apart.
   *
   * @param {string} name
   * @param {string} label
   */
  shade(name, label) {
    return this.get(name, (hashOf(label) % SHADES) / (SHADES - 1), `${name}-end`);
  }

  /** A colour that lets what is below show through. @param {string} name */
  veil(name) {
    return `${this.get(name)}aa`;
  }

  /** @param {Func} func */
  ofFunction(func) {
    let colour = this.functions.get(func);
    if (!colour) {
      const { kind, name, inlined } = func;
      colour = inlined ? this.get(kind, INLINED_PALENESS, "pale") : this.shade(kind, name);
      this.functions.set(func, colour);
    }
    return colour;
  }

  /** For a legend: inlined code is a pale form of the code that holds it. */
  ofInlined() {
    const [a, b] = ["program", "library"].map((kind) => this.get(kind, INLINED_PALENESS, "pale"));
    return `linear-gradient(135deg, ${a} 50%, ${b} 50%)`;
  }

  /**
   * The larger the change for the size of the share, the stronger the colour.
   *
   * @param {number} before
   * @param {number} after
   */
  ofChange(before, after) {
    const strength = Math.sqrt(Math.abs(after - before) / (after + before));
    return this.get(after > before ? "more" : "less", Math.round(8 * (1 - strength)) / 10, "pale");
  }
}
