// A chart of lines over time. The charts of one group share a cursor.
import { div, el, hideTip, refill, showTip, span, swatch } from "./dom.js";
import { clock, quantity, SECOND } from "./format.js";
import { bounded, fractionAt, panned, timeAt, zoomed } from "./range.js";
import { boundsOf, goesOn, pointAt } from "./series.js";
import { drawTimeAxis, hatch, ink, inkAt, Surface, write } from "./surface.js";

/** @typedef {import("./range.js").Range} Range */
/** @typedef {{ts: bigint, dur: bigint, text: string}} Gap */
/** @typedef {{ts: bigint, name: string}} Mark */
/** @typedef {{range: Range, lines: import("./series.js").Line[], unit: string, gaps: Gap[], marks: Mark[], note?: string}} Plot */

const LEFT = 72;
const TOP = 16;
const BOTTOM = 22;
const LEAST_DRAG = 5;

export class ChartGroup {
  /** @type {Set<Chart>} */
  charts = new Set();
  /** @type {bigint | null} */
  cursor = null;
  /** Where a drag began.
   * @type {bigint | null} */
  anchor = null;

  /** @param {(range: Range) => void} zoom */
  constructor(zoom) {
    this.zoom = zoom;
  }

  /** @param {bigint | null} ts */
  point(ts) {
    this.cursor = ts;
    for (const chart of this.charts) chart.surface.paintSoon();
  }
}

/** Round values from `low` to `high` or just beyond.
 * @param {number} low @param {number} high @param {string} unit */
function valueTicks(low, high, unit) {
  const rough = (high - low || (unit === "ns/s" ? 3e7 : 3)) / 3;
  const base =
    unit.startsWith("bytes") && rough >= 1 ? 1024 ** Math.floor(Math.log(rough) / Math.log(1024)) : 1;
  const power = 10 ** Math.floor(Math.log10(rough / base));
  const step = base * power * ([1, 2, 5].find((digit) => digit * power * base >= rough) ?? 10);
  const first = Math.floor(low / step);
  const count = Math.max(Math.ceil(high / step) - first, 1);
  return Array.from({ length: (count <= 10 ? count : 1) + 1 }, (_, i) => (first + i) * step);
}

export class Chart {
  /** @type {Plot | null} */
  plot = null;
  legend = div("legend");

  /** @param {ChartGroup} group @param {number} height */
  constructor(group, height) {
    this.group = group;
    this.surface = new Surface(
      "Chart. Left and Right move the cursor, with Shift the range; plus and minus zoom.",
      () => height,
      (pen) => this.plot && this.draw(pen, this.plot),
    );
    this.element = el("div", {}, this.surface.element, this.legend);
    group.charts.add(this);
    this.listen();
  }

  /** @param {Plot} plot */
  show(plot) {
    this.plot = plot;
    this.surface.paint();
  }

  get box() {
    const { width, height } = this.surface;
    return { left: LEFT, top: TOP, width: width - LEFT - 4, height: height - TOP - BOTTOM };
  }

  /** @param {Range} range @param {bigint} ts */
  xOf(range, ts) {
    return LEFT + Math.max(-1, Math.min(2, fractionAt(range, ts))) * this.box.width;
  }

  listen() {
    const { group, surface } = this;
    /** @param {MouseEvent} event @param {Range} range */
    const timeOf = (event, range) =>
      timeAt(range, Math.max(0, Math.min(1, (surface.pointOf(event).x - LEFT) / this.box.width)));
    surface.canvas.addEventListener("pointerdown", (event) => {
      if (this.plot === null || event.button !== 0) return;
      surface.canvas.setPointerCapture(event.pointerId);
      group.anchor = timeOf(event, this.plot.range);
    });
    surface.canvas.addEventListener("pointermove", (event) => {
      if (this.plot === null) return;
      group.point(timeOf(event, this.plot.range));
      this.tell(this.plot, event.clientX, event.clientY);
    });
    surface.canvas.addEventListener("pointerup", (event) => {
      const { anchor } = group;
      group.anchor = null;
      if (this.plot === null || anchor === null) return;
      const end = timeOf(event, this.plot.range);
      if (Math.abs(this.xOf(this.plot.range, end) - this.xOf(this.plot.range, anchor)) < LEAST_DRAG) return;
      group.point(null);
      group.zoom(anchor < end ? bounded(anchor, end - anchor) : bounded(end, anchor - end));
    });
    for (const name of ["pointerleave", "pointercancel", "blur"]) {
      surface.canvas.addEventListener(name, () => {
        if (name !== "blur") group.anchor = null;
        group.point(null);
      });
    }
    surface.canvas.addEventListener("dblclick", () => this.plot && group.zoom(zoomed(this.plot.range, 2)));
    surface.onKeys({
      ArrowLeft: (event) => this.nudge(-1, event.shiftKey),
      ArrowRight: (event) => this.nudge(1, event.shiftKey),
      "+": () => this.plot && group.zoom(zoomed(this.plot.range, 0.5, this.cursorFraction(this.plot.range))),
      "-": () => this.plot && group.zoom(zoomed(this.plot.range, 2)),
    });
  }

  /** @param {Range} range */
  cursorFraction(range) {
    return this.group.cursor === null ? 0.5 : fractionAt(range, this.group.cursor);
  }

  /** @param {number} direction @param {boolean} movesRange */
  nudge(direction, movesRange) {
    if (this.plot === null) return;
    const { range } = this.plot;
    if (movesRange) this.group.zoom(panned(range, direction / 4));
    else
      this.group.point(timeAt(range, Math.max(0, Math.min(1, this.cursorFraction(range) + direction / 50))));
  }

  /** Names the marks and gaps at the cursor.
   * @param {Plot} plot @param {number} x @param {number} y */
  tell({ range, marks, gaps }, x, y) {
    const at = this.xOf(range, this.group.cursor ?? 0n);
    const lines = [
      ...marks
        .filter((mark) => Math.abs(this.xOf(range, mark.ts) - at) < 5)
        .map((mark) => `Mark: ${mark.name}`),
      ...gaps
        .filter((gap) => at > this.xOf(range, gap.ts) - 2 && at < this.xOf(range, gap.ts + gap.dur) + 2)
        .map((gap) => gap.text),
    ];
    if (lines.length > 0) showTip(x, y, ...lines.slice(0, 6));
    else hideTip();
  }

  /** @param {CanvasRenderingContext2D} pen @param {Plot} plot */
  draw(pen, plot) {
    const { box } = this;
    const { low, high } = boundsOf(plot.lines, 0);
    const ticks = valueTicks(low, high, plot.unit);
    const span = ticks[ticks.length - 1] - ticks[0];
    /** @param {number} value */
    const yOf = (value) => box.top + box.height * (1 - (value - ticks[0]) / span);
    drawTimeAxis(pen, plot.range, box, box.top + box.height + 12);
    pen.textAlign = "right";
    for (const value of plot.lines.length > 0 ? ticks : []) {
      pen.fillStyle = ink("line");
      pen.fillRect(box.left, Math.round(yOf(value)), box.width, 1);
      pen.fillStyle = ink("faint");
      const text = quantity(value, plot.unit).replace(/\.0+(?!\d)|(\.\d*[1-9])0+(?!\d)/, "$1");
      write(pen, text, box.left - 6, yOf(value), box.left - 6);
    }
    pen.textAlign = "left";
    pen.save();
    pen.beginPath();
    pen.rect(box.left, 0, box.width, box.top + box.height + 2);
    pen.clip();
    this.drawGapsAndMarks(pen, plot);
    for (const [i, line] of plot.lines.entries()) this.drawLine(pen, plot, line, inkAt("series", i), yOf);
    pen.restore();
    if (plot.lines.length === 0) {
      pen.textAlign = "center";
      pen.fillStyle = ink("faint");
      pen.fillText("No samples in this range", box.left + box.width / 2, box.top + box.height / 2);
    }
    this.drawCursor(pen, plot);
    this.showValues(plot);
  }

  /** @param {CanvasRenderingContext2D} pen @param {Plot} plot */
  drawGapsAndMarks(pen, { range, gaps, marks }) {
    const { box } = this;
    pen.fillStyle = gaps.length > 0 ? hatch(pen, `${ink("bad")}70`) : "";
    for (const gap of gaps) {
      const x = this.xOf(range, gap.ts);
      pen.fillRect(x, box.top, Math.max(this.xOf(range, gap.ts + gap.dur) - x, 3), box.height);
    }
    pen.fillStyle = ink("mark");
    for (const [i, mark] of marks.entries()) {
      const x = Math.round(this.xOf(range, mark.ts));
      const next = i + 1 < marks.length ? this.xOf(range, marks[i + 1].ts) : box.left + box.width;
      pen.fillRect(x, 0, 1, box.top + box.height);
      if (next - x > 40) write(pen, mark.name, x + 4, 7, next - x - 8);
    }
  }

  /** @param {CanvasRenderingContext2D} pen @param {Plot} plot @param {import("./series.js").Line} line
   * @param {string} colour @param {(value: number) => number} yOf */
  drawLine(pen, { range, gaps }, line, colour, yOf) {
    /** Whether point `i` goes on from the one before.
     * @param {number} i */
    const joins = (i) => {
      if (!goesOn(line, i - 1)) return false;
      const [from, to] = [line.points[i - 1].ts, line.points[i].ts];
      return to - from <= line.cadences[i - 1] || !gaps.some((gap) => gap.ts < to && gap.ts + gap.dur > from);
    };
    pen.beginPath();
    for (const [i, point] of line.points.entries()) {
      const [x, y] = [this.xOf(range, point.ts), yOf(point.value)];
      if (joins(i)) pen.lineTo(x, y);
      else pen.moveTo(x, y);
      if (!joins(i) && !joins(i + 1)) pen.rect(x - 1, y - 1, 2, 2);
    }
    pen.strokeStyle = colour;
    pen.lineWidth = 1.5;
    pen.lineJoin = "round";
    pen.stroke();
  }

  /** @param {CanvasRenderingContext2D} pen @param {Plot} plot */
  drawCursor(pen, { range }) {
    const { box, group } = this;
    if (group.cursor === null) return;
    const x = Math.round(this.xOf(range, group.cursor));
    pen.fillStyle = `${ink("accent")}30`;
    if (group.anchor !== null) pen.fillRect(x, box.top, this.xOf(range, group.anchor) - x, box.height);
    const text = clock(group.cursor, range.until - range.since < 60n * SECOND ? 3 : 0);
    const width = pen.measureText(text).width + 10;
    const left = Math.min(x - width / 2, this.surface.width - width);
    pen.fillStyle = ink("text");
    pen.fillRect(x, box.top, 1, box.height + 4);
    pen.fillRect(left, box.top + box.height + 3, width, 18);
    pen.fillStyle = ink("card");
    pen.textAlign = "left";
    pen.fillText(text, left + 5, box.top + box.height + 12);
  }

  /** At the cursor, or else the last.
   * @param {Plot} plot */
  showValues({ lines, unit, note }) {
    const { cursor } = this.group;
    const keys = lines.map((line, i) => {
      const point = cursor === null ? line.points.at(-1) : pointAt(line, cursor);
      const name = line.name && el("span", { class: "clip", title: line.name }, line.name);
      return span(
        "key",
        swatch(inkAt("series", i)),
        name,
        el("b", {}, point ? quantity(point.value, unit) : "–"),
      );
    });
    refill(this.legend, ...keys, note && span("key faint", note));
  }
}
