// The timeline's canvas: panning, zooming and choosing, by pointer and by keyboard.
import { div, hideTip, showTip, span } from "./dom.js";
import { clock, counted, duration, greatest, quantity } from "./format.js";
import { bounded, fractionAt, panned, timeAt, zoomed } from "./range.js";
import { pointAt } from "./series.js";
import { Surface } from "./surface.js";
import { AXIS, paintTracks, placer } from "./track_painter.js";
import { LANE } from "./tracks.js";

/** @typedef {import("./range.js").Range} Range */
/** @typedef {import("./tracks.js").Stroke} Stroke */

const LEAST_DRAG = 4;

/** A range with a margin around something.
 * @param {bigint} ts @param {bigint} dur */
export function framing(ts, dur) {
  const margin = greatest(dur / 4n, 10n);
  return bounded(ts - margin, dur + 2n * margin);
}

export class TrackCanvas {
  /** @type {import("./tracks.js").Layout} */
  layout = { origin: 0n, tracks: [], flows: [], byId: new Map(), height: 0 };
  /** @type {Range} */
  range = { since: 0n, until: 1n };
  /** @type {bigint | null} */
  selected = null;
  /** @type {import("./rpc.js").Row[]} */
  path = [];
  /** @type {{x: number, y: number, range: Range, scroll: number, hasMoved: boolean} | null} */
  drag = null;

  /** @param {(range: Range) => void} moved @param {(stroke: Stroke | undefined) => void} choose */
  constructor(moved, choose) {
    this.moved = moved;
    this.choose = choose;
    this.element = div("card tracks grow");
    this.surface = new Surface(
      "Timeline. W and S zoom, A and D pan, N and P choose a span, J and K one on another track, and F frames it.",
      () => this.element.clientHeight,
      (pen) => paintTracks(pen, this.scene),
    );
    this.element.append(this.surface.element);
    this.element.addEventListener("scroll", () => this.surface.paintSoon());
    new ResizeObserver(() => this.surface.paintSoon()).observe(this.element);
    this.listenToPointer(this.surface.canvas);
    this.listenToKeys();
  }

  get gutter() {
    return Math.min(190, Math.round(this.surface.width / 4));
  }

  /** @returns {import("./track_painter.js").Scene} */
  get scene() {
    const { layout, range, selected, path, gutter, surface } = this;
    return {
      layout,
      range,
      selected,
      path,
      gutter,
      width: surface.width,
      height: surface.height,
      scroll: this.element.scrollTop,
    };
  }

  /** @param {import("./tracks.js").Layout} layout */
  show(layout) {
    this.layout = layout;
    this.surface.element.style.height = `${layout.height + AXIS}px`;
    this.surface.paint();
  }

  /** @param {Range} range */
  moveTo(range) {
    this.range = range;
    hideTip();
    this.surface.paintSoon();
    this.moved(range);
  }

  /** @param {number} x */
  fractionOf(x) {
    return Math.max(0, (x - this.gutter) / (this.surface.width - this.gutter));
  }

  /** @param {MouseEvent} event */
  find(event) {
    const { x, y: shownY } = this.surface.pointOf(event);
    const y = shownY - AXIS + this.element.scrollTop;
    const xOf = placer(this.scene);
    const track =
      x < this.gutter || shownY < AXIS
        ? undefined
        : this.layout.tracks.find((each) => y < each.y + each.height);
    /** @param {Stroke} stroke */
    const distance = (stroke) => Math.max(xOf(stroke.from) - x, x - xOf(stroke.to), 0);
    const near = track?.strokes.filter(
      (stroke) => y >= stroke.y && y < stroke.y + LANE && distance(stroke) < 3,
    );
    return { x, track, stroke: near?.sort((a, b) => distance(a) - distance(b) || b.from - a.from)[0] };
  }

  /** @param {PointerEvent} event */
  tell(event) {
    const { x, track, stroke } = this.find(event);
    const point = track?.counter && pointAt(track.counter.line, timeAt(this.range, this.fractionOf(x)));
    /** @param {import("./dom.js").Child[]} lines */
    const show = (...lines) => showTip(event.clientX, event.clientY, ...lines);
    const row = stroke?.row;
    this.surface.canvas.style.cursor = row ? "pointer" : "";
    if (point && track?.counter)
      show(track.title, quantity(point.value, track.counter.unit), span("faint", clock(point.ts, 3)));
    else if (row === undefined) hideTip();
    else if (row.count === null) show("The schedule was recorded here", "Click to zoom in on it");
    else if (row.count > 1n)
      show(`${counted(row.count)} in ${duration(row.dur)}`, `The longest: ${row.name}`, "Click to zoom in");
    else
      show(
        row.name,
        row.track !== "events" && (row.open ? "Still open" : duration(row.dur)),
        span("faint", clock(row.ts, 9)),
      );
  }

  /** @param {HTMLCanvasElement} canvas */
  listenToPointer(canvas) {
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      canvas.setPointerCapture(event.pointerId);
      this.drag = {
        x: event.clientX,
        y: event.clientY,
        range: this.range,
        scroll: this.element.scrollTop,
        hasMoved: false,
      };
    });
    canvas.addEventListener("pointermove", (event) => {
      const { drag } = this;
      if (drag === null) return this.tell(event);
      drag.hasMoved ||= Math.hypot(event.clientX - drag.x, event.clientY - drag.y) >= LEAST_DRAG;
      if (!drag.hasMoved) return;
      this.element.scrollTop = drag.scroll + drag.y - event.clientY;
      this.moveTo(panned(drag.range, (drag.x - event.clientX) / (this.surface.width - this.gutter)));
    });
    canvas.addEventListener("pointercancel", () => {
      this.drag = null;
    });
    canvas.addEventListener("pointerup", (event) => {
      const wasClick = this.drag?.hasMoved === false;
      this.drag = null;
      if (!wasClick) return;
      const { x, stroke } = this.find(event);
      if (stroke && stroke.row.count !== 1n) this.moveTo(zoomed(this.range, 0.1, this.fractionOf(x)));
      else this.choose(stroke);
    });
    canvas.addEventListener("dblclick", (event) => {
      const row = this.find(event).stroke?.row;
      if (row?.count === 1n) this.moveTo(framing(row.ts, row.dur));
    });
    canvas.addEventListener("wheel", (event) => this.turnWheel(event), { passive: false });
  }

  /** The wheel zooms unless there is something to scroll, when that takes Ctrl.
   * @param {WheelEvent} event */
  turnWheel(event) {
    const sideways = event.shiftKey
      ? event.deltaX || event.deltaY
      : Math.abs(event.deltaX) > Math.abs(event.deltaY) && event.deltaX;
    const canScroll = this.element.scrollHeight > this.element.clientHeight;
    if (!sideways && canScroll && !event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const factor = Math.exp(Math.max(-120, Math.min(120, event.deltaY)) / 250);
    this.moveTo(
      sideways
        ? panned(this.range, sideways / this.surface.width)
        : zoomed(this.range, factor, this.fractionOf(this.surface.pointOf(event).x)),
    );
  }

  get selectedStroke() {
    return this.selected === null ? undefined : this.layout.byId.get(this.selected);
  }

  listenToKeys() {
    /** Around the selected span, if that is in view.
     * @param {number} factor */
    const zoom = (factor) => () => {
      const row = this.selectedStroke?.row;
      const pivot = row ? fractionAt(this.range, row.ts + row.dur / 2n) : 0.5;
      this.moveTo(zoomed(this.range, factor, pivot >= 0 && pivot <= 1 ? pivot : 0.5));
    };
    /** @param {number} fraction */
    const pan = (fraction) => () => this.moveTo(panned(this.range, fraction));
    this.surface.onKeys({
      w: zoom(0.5),
      "+": zoom(0.5),
      s: zoom(2),
      "-": zoom(2),
      a: pan(-0.2),
      ArrowLeft: pan(-0.2),
      d: pan(0.2),
      ArrowRight: pan(0.2),
      n: () => this.step(1, 0),
      p: () => this.step(-1, 0),
      j: () => this.step(0, 1),
      k: () => this.step(0, -1),
      f: () =>
        this.selectedStroke && this.moveTo(framing(this.selectedStroke.row.ts, this.selectedStroke.row.dur)),
      Escape: () => this.choose(undefined),
    });
  }

  /** Chooses the next span in view, along its track or across tracks.
   * @param {number} along @param {number} across */
  step(along, across) {
    const xOf = placer(this.scene);
    const rows = this.layout.tracks
      .map((track) =>
        track.strokes.filter(
          (each) =>
            each.row.id !== null && xOf(each.to) >= this.gutter && xOf(each.from) <= this.surface.width,
        ),
      )
      .filter((strokes) => strokes.length > 0)
      .map((strokes) => strokes.sort((a, b) => a.from - b.from || a.y - b.y));
    const from = this.selectedStroke;
    const index = from ? rows.findIndex((strokes) => strokes.includes(from)) : -1;
    /** @type {Stroke | undefined} */
    let next = rows[0]?.[0];
    if (from && index >= 0 && along !== 0) next = rows[index][rows[index].indexOf(from) + along];
    else if (from && index >= 0)
      next = rows[index + across]?.find((each, i, all) => each.to >= from.from || i + 1 === all.length);
    if (next === undefined) return;
    this.reveal(next);
    this.choose(next);
  }

  /** @param {Stroke} stroke */
  reveal({ y }) {
    const { element } = this;
    element.scrollTop = Math.min(
      Math.max(element.scrollTop, y + AXIS + 2 * LANE - element.clientHeight),
      y - LANE,
    );
  }
}
