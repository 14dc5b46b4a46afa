// A canvas that keeps up with its size and the theme, and the time axis that all canvases share.
import { div, el, hideTip, visible } from "./dom.js";
import { clock, DAY, dateOf, day, floorTo, LEAST_DATED, MINUTE, SECOND } from "./format.js";
import { fractionAt, stepFor } from "./range.js";

export const FONT = '12px system-ui, "Liberation Sans", sans-serif';

const SHADES = 100;

/** @type {Map<string, string>} */
const inks = new Map();

/** A variable of style.css.
 * @param {string} name */
export function ink(name) {
  if (!inks.has(name)) {
    inks.set(name, getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim());
  }
  return inks.get(name) ?? "";
}

/** One of a variable that lists colours.
 * @param {string} name @param {number} index */
export function inkAt(name, index) {
  const colours = ink(name).split(/\s+/);
  return colours[index % colours.length];
}

/** The theme's colour for a shade from 0 to 1.
 * @param {number} shade */
export function heat(shade) {
  const step = Math.round(shade * SHADES);
  const key = `heat ${step}`;
  if (!inks.has(key)) {
    const stops = ink("heat").split(/\s+/).map(channelsOf);
    const place = (step / SHADES) * (stops.length - 1);
    const index = Math.min(Math.floor(place), stops.length - 2);
    const mixed = stops[index].map((from, i) =>
      Math.round(from + (stops[index + 1][i] - from) * (place - index)),
    );
    inks.set(key, `rgb(${mixed.join(" ")})`);
  }
  return ink(key);
}

/** @param {string} colour "#rrggbb" */
export const channelsOf = (colour) => [1, 3, 5].map((at) => Number.parseInt(colour.slice(at, at + 2), 16));

/** @param {string} theme */
export function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
  inks.clear();
  for (const canvas of document.querySelectorAll("canvas")) canvas.dispatchEvent(new Event("repaint"));
}

export class Surface {
  width = 0;
  height = 0;
  isDue = false;

  /** @param {string} label says what it shows, and its keys
   * @param {(width: number) => number} measure gives its height
   * @param {(pen: CanvasRenderingContext2D) => void} draw */
  constructor(label, measure, draw) {
    this.canvas = el("canvas", { tabindex: "0", role: "application", "aria-label": label });
    this.element = div("surface", this.canvas);
    this.pen = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    this.measure = measure;
    this.draw = draw;
    new ResizeObserver(() => this.element.clientWidth !== this.width && this.paintSoon()).observe(
      this.element,
    );
    this.canvas.addEventListener("repaint", () => this.paint());
    this.canvas.addEventListener("pointerleave", hideTip);
    this.canvas.addEventListener("blur", hideTip);
  }

  paint() {
    this.isDue = false;
    this.width = this.element.clientWidth;
    if (this.width === 0) return;
    this.height = this.measure(this.width);
    this.canvas.style.height = `${this.height}px`;
    this.canvas.width = Math.round(this.width * devicePixelRatio);
    this.canvas.height = Math.round(this.height * devicePixelRatio);
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.pen.font = FONT;
    this.pen.textBaseline = "middle";
    this.draw(this.pen);
  }

  paintSoon() {
    if (!this.isDue) requestAnimationFrame(() => this.isDue && this.paint());
    this.isDue = true;
  }

  /** @param {MouseEvent} event */
  pointOf(event) {
    const box = this.canvas.getBoundingClientRect();
    return { x: event.clientX - box.left, y: event.clientY - box.top };
  }

  /** The same point in the window.
   * @param {number} x @param {number} y @returns {[number, number]} */
  inWindow(x, y) {
    const box = this.canvas.getBoundingClientRect();
    return [box.left + x, box.top + y];
  }

  /** @param {Record<string, (event: KeyboardEvent) => void>} keys */
  onKeys(keys) {
    this.canvas.addEventListener("keydown", (event) => {
      if (Object.hasOwn(keys, event.key) && !event.ctrlKey && !event.metaKey && !event.altKey) {
        event.preventDefault();
        keys[event.key](event);
      }
    });
  }
}

/** Draws as much of a text as fits.
 * @param {CanvasRenderingContext2D} pen @param {string} text @param {number} x @param {number} y @param {number} room */
export function write(pen, text, x, y, room) {
  if (room <= 0) return;
  let shown = visible(text.slice(0, 300));
  for (let width = pen.measureText(shown).width, keep = shown.length; width > room; ) {
    keep = Math.min(keep - 1, Math.floor((keep * room) / width));
    if (keep < 1) return;
    shown = `${shown.slice(0, keep)}…`;
    width = pen.measureText(shown).width;
  }
  pen.fillText(shown, x, y);
}

/** The stripes that stand for no data.
 * @param {CanvasRenderingContext2D} pen @param {string} colour */
export function hatch(pen, colour) {
  const tile = el("canvas", { width: "6", height: "6" });
  const stripe = /** @type {CanvasRenderingContext2D} */ (tile.getContext("2d"));
  stripe.fillStyle = colour;
  for (let i = 0; i < 6; i++) stripe.fillRect(i, 5 - i, 1, 1);
  return /** @type {CanvasPattern} */ (pen.createPattern(tile, "repeat"));
}

/** @typedef {{left: number, top: number, width: number, height: number}} Box */

/** @param {bigint} ts @param {bigint} step */
function tickText(ts, step) {
  if (step < SECOND) return clock(ts, 10 - String(step).length);
  if (ts < LEAST_DATED || step < MINUTE) return clock(ts);
  return step >= DAY || clock(ts) === "00:00:00" ? day(ts) : clock(ts).slice(0, 5);
}

/** Lines through the box at round local times, with their labels at `labelY`.
 * @param {CanvasRenderingContext2D} pen @param {import("./range.js").Range} range @param {Box} box @param {number} labelY */
export function drawTimeAxis(pen, range, box, labelY) {
  const room = pen.measureText(tickText(range.since, stepFor(range, box.width / 70))).width + 30;
  const step = stepFor(range, box.width / Math.max(room, 70));
  const zone =
    range.since < LEAST_DATED ? 0n : BigInt(Math.round(dateOf(range.since).getTimezoneOffset())) * MINUTE;
  pen.textAlign = "center";
  for (let ts = floorTo(range.since - zone, step) + zone; ts <= range.until; ts += step) {
    const x = Math.round(box.left + fractionAt(range, ts) * box.width);
    const text = tickText(ts, step);
    const half = pen.measureText(text).width / 2;
    if (x < box.left) continue;
    pen.fillStyle = ink("line");
    pen.fillRect(x, box.top, 1, box.height);
    pen.fillStyle = ink("faint");
    if (x - half >= box.left - (labelY > box.top ? 30 : 0) && x + half <= box.left + box.width + 4)
      pen.fillText(text, x, labelY);
  }
  pen.textAlign = "left";
}
