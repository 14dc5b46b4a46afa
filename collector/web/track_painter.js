// Draws a layout of tracks for any range, so that panning and zooming need not wait for the collector.
import { day, duration, LEAST_DATED, quantity } from "./format.js";
import { boundsOf, endOf } from "./series.js";
import { drawTimeAxis, FONT, hatch, ink, inkAt, write } from "./surface.js";
import { LANE } from "./tracks.js";

/** @typedef {import("./tracks.js").Stroke} Stroke */
/** @typedef {import("./tracks.js").Track} Track */

export const AXIS = 28;

/** Past so many flows in view, only those of the selected span are drawn. */
const MOST_FLOWS = 150;

/** @typedef {object} Scene
 * @property {import("./tracks.js").Layout} layout
 * @property {import("./range.js").Range} range
 * @property {number} width
 * @property {number} height
 * @property {number} gutter
 * @property {number} scroll
 * @property {bigint | null} selected
 * @property {import("./rpc.js").Row[]} path steps of `critical_path`
 */

/** The function from a stroke's time to its place.
 * @param {Scene} scene */
export function placer({ layout, range, width, gutter }) {
  const shift = Number(layout.origin - range.since);
  const scale = (width - gutter) / Number(range.until - range.since);
  /** @param {number} offset */
  return (offset) => Math.max(gutter - 4, Math.min(width + 4, gutter + (offset + shift) * scale));
}

/** How many of its spans were going on, on average.
 * @param {import("./rpc.js").Row} row */
const densityOf = (row) => Number(row.total_ns) / Number(row.dur || 1n);

/** @param {CanvasRenderingContext2D} pen @param {Scene} scene @param {Track} track */
function drawStrokes(pen, scene, track) {
  const xOf = placer(scene);
  const onPath = new Set([scene.selected, ...scene.path.map((step) => step.id)]);
  // The time under one name has no natural most, so its track is scaled to its own peak.
  const peak = track.strokes.reduce(
    (most, { row }) => Math.max(most, row.count > 1n ? densityOf(row) : 0),
    0,
  );
  const full = (track.kind === "name" && peak) || 1;
  for (const { row, from, to, y, hue } of track.strokes) {
    const x = xOf(from);
    const width = xOf(to) - x;
    if (x + width < scene.gutter || x > scene.width) continue;
    pen.globalAlpha = scene.path.length > 0 && (row.id === null || !onPath.has(row.id)) ? 0.5 : 1;
    if (track.kind === "events") {
      pen.fillStyle = ink("mark");
      pen.fillRect(x - 1, y + 2, Math.max(width, 2), LANE - 5);
      continue;
    }
    pen.fillStyle =
      row.count === null
        ? hatch(pen, `${ink("faint")}70`)
        : inkAt(width < 2 || row.count > 1n ? "dense" : "spans", hue);
    const isHeap = row.count > 1n && track.kind === "processes" && width > 60;
    if (isHeap) pen.fillStyle = ink("line");
    const share = row.count > 1n ? Math.min(densityOf(row) / full, 1) : 1;
    const height = (LANE - 1) * (0.2 + 0.8 * share);
    pen.fillRect(x, y + LANE - 1 - height, width > 3 ? width - 0.5 : Math.max(width, 1), height);
    const start = Math.max(x, scene.gutter) + 4;
    if (x + width - start > 18 && (row.count === 1n || isHeap)) {
      pen.fillStyle = ink("text");
      write(
        pen,
        isHeap ? `${row.count} more` : row.open ? `${row.name} (open)` : row.name,
        start,
        y + LANE / 2,
        x + width - start - 3,
      );
    }
  }
  pen.globalAlpha = 1;
}

/** @param {CanvasRenderingContext2D} pen @param {Scene} scene @param {Track} track @param {import("./tracks.js").Counter} counter */
function drawCounter(pen, scene, track, { line, unit }) {
  const xOf = placer(scene);
  const { low, high } = boundsOf([line], 0);
  const bottom = track.y + track.height - 2;
  for (const [i, { ts, value }] of line.points.entries()) {
    const x = Math.round(xOf(Number(ts - scene.layout.origin)));
    const width = Math.round(xOf(Number(endOf(line, i) - scene.layout.origin))) - x;
    const height = ((value - low) / (high - low || 1)) * (track.height - 8);
    pen.fillStyle = `${inkAt("series", 0)}30`;
    pen.fillRect(x, bottom - height, width, height);
    pen.fillStyle = inkAt("series", 0);
    pen.fillRect(x, bottom - height - 1, width, 1.5);
  }
  track.note = line.points.length > 0 ? `to ${quantity(high, unit)}` : "no samples";
}

/** @param {CanvasRenderingContext2D} pen @param {Scene} scene */
function drawFlows(pen, scene) {
  const xOf = placer(scene);
  const inView = scene.layout.flows.filter(
    (flow) => xOf(flow.to) > scene.gutter && xOf(flow.from) < scene.width,
  );
  for (const flow of inView) {
    const isOwn = flow.tail.row.id === scene.selected || flow.head.row.id === scene.selected;
    if (!isOwn && inView.length > MOST_FLOWS) continue;
    const [x0, y0, x1, y1] = [xOf(flow.from), flow.tail.y + LANE / 2, xOf(flow.to), flow.head.y + LANE / 2];
    const bend = Math.min(Math.max(Math.abs(x1 - x0) / 2, 12), 60);
    pen.strokeStyle = pen.fillStyle = isOwn ? ink("accent") : `${ink("faint")}90`;
    pen.lineWidth = isOwn ? 2 : 1;
    pen.beginPath();
    pen.moveTo(x0, y0);
    pen.bezierCurveTo(x0 + bend, y0, x1 - bend - 5, y1, x1 - 5, y1);
    pen.stroke();
    pen.beginPath();
    pen.moveTo(x1, y1);
    pen.lineTo(x1 - 6, y1 - 3.5);
    pen.lineTo(x1 - 6, y1 + 3.5);
    pen.fill();
  }
}

/** @param {CanvasRenderingContext2D} pen @param {Scene} scene */
function drawEmphasis(pen, scene) {
  const xOf = placer(scene);
  const { byId, origin } = scene.layout;
  pen.fillStyle = ink("bad");
  for (const step of scene.path) {
    const stroke = byId.get(step.id);
    const x = xOf(Number(step.ts - origin));
    if (stroke)
      pen.fillRect(x, stroke.y + LANE - 4, Math.max(xOf(Number(step.ts + step.dur - origin)) - x, 2), 3);
  }
  const selected = scene.selected === null ? undefined : byId.get(scene.selected);
  if (selected) {
    pen.strokeStyle = ink("text");
    pen.lineWidth = 2;
    pen.strokeRect(
      xOf(selected.from) - 1,
      selected.y - 1,
      xOf(selected.to) - xOf(selected.from) + 2,
      LANE + 1,
    );
  }
}

/** @param {CanvasRenderingContext2D} pen @param {Scene} scene @param {Track} track */
function drawTitle(pen, { width, gutter }, track) {
  const isHost = track.kind === "host";
  const y = track.y + 13;
  pen.fillStyle = ink(isHost ? "sunken" : "card");
  pen.fillRect(0, track.y, isHost ? width : gutter, track.height);
  pen.fillStyle = ink("line");
  pen.fillRect(0, track.y + track.height - 1, isHost ? width : gutter, 1);
  if (!isHost) pen.fillRect(gutter - 1, track.y, 1, track.height);
  pen.fillStyle = ink("faint");
  const isBeside = track.kind === "thread" || track.kind === "async";
  const noteWidth = isBeside ? pen.measureText(track.note).width + 6 : 0;
  if (isBeside) pen.fillText(track.note, gutter - 2 - noteWidth, y);
  else pen.fillText(track.note, isHost ? gutter + 8 : 12, isHost ? y : y + 15);
  pen.font = isHost ? `600 ${FONT}` : FONT;
  pen.fillStyle = ink("text");
  write(pen, track.title, 12, y, (isHost && !track.note ? width : gutter) - 20 - noteWidth);
  pen.font = FONT;
}

/** @param {CanvasRenderingContext2D} pen @param {Scene} scene */
export function paintTracks(pen, scene) {
  const { layout, range, width, height, gutter, scroll } = scene;
  const box = { left: gutter, top: AXIS - 5, width: width - gutter, height };
  drawTimeAxis(pen, range, box, 12);
  pen.fillStyle = ink("line");
  pen.fillRect(0, AXIS - 1, width, 1);
  pen.fillStyle = ink("faint");
  write(
    pen,
    [range.since >= LEAST_DATED && day(range.since), duration(range.until - range.since)]
      .filter(Boolean)
      .join(" · "),
    12,
    13,
    gutter - 14,
  );
  pen.beginPath();
  pen.rect(0, AXIS, width, height);
  pen.clip();
  pen.translate(0, AXIS - scroll);
  const shown = layout.tracks.filter((track) => track.y < scroll + height && track.y + track.height > scroll);
  for (const track of shown) {
    if (track.counter) drawCounter(pen, scene, track, track.counter);
    else drawStrokes(pen, scene, track);
    if (track.kind === "host") drawTitle(pen, scene, track);
  }
  drawEmphasis(pen, scene);
  pen.save();
  pen.beginPath();
  pen.rect(gutter, scroll, width, height);
  pen.clip();
  drawFlows(pen, scene);
  pen.restore();
  for (const track of shown) if (track.kind !== "host") drawTitle(pen, scene, track);
}
