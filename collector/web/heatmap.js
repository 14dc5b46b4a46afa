// One counter on every host: a row for each host, time across, and the value as a colour.
import { div, fill, hideTip, showTip, span } from "./dom.js";
import { counted, quantity, time } from "./format.js";
import { fractionAt, timeAt } from "./range.js";
import { boundsOf, endOf, pointAt } from "./series.js";
import { drawTimeAxis, hatch, heat, ink, Surface, write } from "./surface.js";

/** @typedef {import("./series.js").Line} Line */

const MOST_ROWS = 250;
const TALLEST = 500;
const AXIS = 22;

export class Heatmap {
  /** Past MOST_ROWS, neighbours share a row, which shows the highest of them.
   * @type {Line[][]} */
  rows = [];
  /** @type {import("./range.js").Range} */
  range = { since: 0n, until: 1n };
  unit = "";
  left = 0;
  rowHeight = 0;
  /** The keyboard's place. */
  cursor = { row: 0, fraction: 0.99, isShown: false };
  legend = div("row small faint");

  /** @param {(host: string) => void} open */
  constructor(open) {
    this.surface = new Surface(
      "Heatmap of hosts over time. The arrow keys move, and Enter opens a host.",
      () => this.rows.length * this.rowHeight + AXIS,
      (pen) => this.draw(pen),
    );
    const { canvas } = this.surface;
    canvas.style.cursor = "pointer";
    /** @param {MouseEvent} event */
    const pointTo = (event) => {
      const { x, y } = this.surface.pointOf(event);
      const fraction = Math.max(0, (x - this.left) / (this.surface.width - this.left));
      this.cursor = { row: Math.floor(y / this.rowHeight), fraction, isShown: false };
    };
    const openHost = () => {
      const cell = this.cell();
      if (cell) open(cell.line.name);
    };
    canvas.addEventListener("pointermove", (event) => {
      pointTo(event);
      this.tell();
    });
    canvas.addEventListener("click", (event) => {
      pointTo(event);
      openHost();
    });
    this.surface.onKeys({
      ArrowUp: () => this.move(-1, 0),
      ArrowDown: () => this.move(1, 0),
      ArrowLeft: () => this.move(0, -0.02),
      ArrowRight: () => this.move(0, 0.02),
      Enter: openHost,
    });
  }

  /** @param {Line[]} lines one for each host, in order @param {import("./range.js").Range} range @param {string} unit */
  show(lines, range, unit) {
    const each = Math.ceil(lines.length / MOST_ROWS);
    this.rows = [];
    for (let i = 0; i < lines.length; i += each) this.rows.push(lines.slice(i, i + each));
    this.rowHeight = Math.min(Math.floor(TALLEST / Math.max(this.rows.length, 1)), 32);
    this.range = range;
    this.unit = unit;
    this.surface.paint();
  }

  /** @param {number} rows @param {number} fraction */
  move(rows, fraction) {
    this.cursor = {
      row: Math.max(0, Math.min(this.rows.length - 1, this.cursor.row + rows)),
      fraction: Math.max(0.01, Math.min(0.99, this.cursor.fraction + fraction)),
      isShown: true,
    };
    this.surface.paint();
    this.tell();
  }

  /** What is at the cursor. */
  cell() {
    const ts = timeAt(this.range, this.cursor.fraction);
    const cells = (this.rows[this.cursor.row] ?? []).map((line) => ({ line, ts, point: pointAt(line, ts) }));
    return cells.sort(
      (a, b) => (b.point?.value ?? -Number.MAX_VALUE) - (a.point?.value ?? -Number.MAX_VALUE),
    )[0];
  }

  get cursorPoint() {
    const x = this.left + this.cursor.fraction * (this.surface.width - this.left);
    return { x, y: (this.cursor.row + 0.5) * this.rowHeight };
  }

  tell() {
    const cell = this.cell();
    if (!cell) return hideTip();
    showTip(
      ...this.surface.inWindow(this.cursorPoint.x, this.cursorPoint.y),
      cell.line.name,
      cell.point ? quantity(cell.point.value, this.unit) : "No data",
      span("faint", time(cell.point?.ts ?? cell.ts, 0)),
    );
  }

  /** @param {CanvasRenderingContext2D} pen */
  draw(pen) {
    const every = Math.ceil(20 / this.rowHeight);
    const labelled = [...this.rows.entries()].filter(([row]) => row % every === 0);
    const widest = Math.max(0, ...labelled.map(([, [line]]) => pen.measureText(line.name).width));
    this.left = Math.ceil(Math.min(widest, 200, this.surface.width / 4)) + 12;
    const box = {
      left: this.left,
      top: 0,
      width: this.surface.width - this.left,
      height: this.surface.height - AXIS,
    };
    drawTimeAxis(pen, this.range, { ...box, top: box.height, height: 4 }, box.height + 13);
    pen.fillStyle = ink("text");
    for (const [row, [line]] of labelled) {
      write(pen, line.name, 0, row * this.rowHeight + Math.max(this.rowHeight / 2, 7), this.left - 10);
    }
    const bounds = boundsOf(this.rows.flat());
    const gap = this.rowHeight >= 10 ? 2 : 0;
    const stripes = hatch(pen, ink("line"));
    for (const [row, lines] of this.rows.entries()) {
      pen.fillStyle = stripes;
      pen.fillRect(box.left, row * this.rowHeight, box.width, this.rowHeight - gap);
      for (const { from, to, value } of this.cellsOf(lines, box.width)) {
        pen.fillStyle = heat((value - bounds.low) / (bounds.high - bounds.low || 1));
        pen.fillRect(box.left + from, row * this.rowHeight, to - from, this.rowHeight - gap);
      }
    }
    if (this.cursor.isShown) {
      pen.strokeStyle = ink("text");
      pen.lineWidth = 2;
      pen.strokeRect(
        this.cursorPoint.x - 5,
        this.cursor.row * this.rowHeight - 1,
        10,
        this.rowHeight + 2 - gap,
      );
    }
    this.showLegend(bounds);
  }

  /** The highest come last, and so lie on top.
   * @param {Line[]} lines @param {number} width */
  cellsOf(lines, width) {
    /** @param {bigint} ts */
    const xOf = (ts) => Math.round(Math.max(0, Math.min(1, fractionAt(this.range, ts))) * width);
    const cells = lines.flatMap((line) =>
      line.points.map(({ ts, value }, i) => ({ from: xOf(ts), to: xOf(endOf(line, i)), value })),
    );
    return lines.length > 1 ? cells.sort((a, b) => a.value - b.value) : cells;
  }

  /** @param {{low: number, high: number}} bounds */
  showLegend({ low, high }) {
    const bar = span("ramp");
    bar.style.background = `linear-gradient(to right, ${ink("heat").split(/\s+/).join(", ")})`;
    const each = this.rows[0]?.length ?? 1;
    fill(
      this.legend,
      each > 1 && span("", `Each row is the highest of ${counted(each, "host")}.`),
      span("grow"),
      span("key", quantity(low, this.unit), bar, quantity(high, this.unit)),
      span("key", span("swatch hatch"), "no data"),
    );
  }
}
