// The tile map and its history. The SQL tables `tiles` and `tile_history` have decided each
// tile's state, shade and words; this only lays them out.
import { hideTip, showTip, span } from "./dom.js";
import { clock } from "./format.js";
import { channelsOf, hatch, heat, ink, Surface, write } from "./surface.js";

/** @typedef {import("./rpc.js").Row} Row */

const HISTORY_ROW = 5;
const HISTORY_LEFT = 96;
const MOST_MAP_HEIGHT = 420;

/** @param {CanvasRenderingContext2D} pen @param {string} state @param {string} colour
 * @param {number} x @param {number} y @param {number} width @param {number} height */
function paintTile(pen, state, colour, x, y, width, height, isInHistory = false) {
  if (state === "background") return;
  if (state === "zero") {
    pen.strokeStyle = ink(isInHistory ? "line" : "faint");
    pen.lineWidth = 1;
    pen.strokeRect(x + 0.5, y + 0.5, Math.max(width - 1, 0), height - 1);
    return;
  }
  pen.fillStyle = state === "unused" ? ink("line") : state === "absent" ? hatch(pen, ink("line")) : colour;
  pen.fillRect(x, y, width, height);
  if (state === "over") {
    const arm = Math.min(width, height) / 4;
    pen.fillStyle = "#fff";
    pen.fillRect(x + width / 2 - arm, y + height / 2 - 1, 2 * arm, 2);
    pen.fillRect(x + width / 2 - 1, y + height / 2 - arm, 2, 2 * arm);
  }
}

/** @param {Row} row of `tiles` */
const colourOf = (row) => row.colour ?? heat(row.shade ?? 0);

/** A row of the legend, painted as its tiles are.
 * @param {Row} entry */
export function legendKey(entry) {
  const canvas = Object.assign(document.createElement("canvas"), { width: 14, height: 14 });
  paintTile(
    /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d")),
    entry.state,
    colourOf(entry),
    0,
    0,
    14,
    14,
  );
  return span("key", canvas, entry.label);
}

export class TileMap {
  /** @type {Row[]} */
  tiles = [];
  selected = 0;
  /** From one tile to the next. */
  pitch = 1;
  across = 1;

  /** @param {(tile: string) => void} choose */
  constructor(choose) {
    this.surface = new Surface(
      "Tile map. The arrow keys choose a tile.",
      (width) => this.layOut(width),
      (pen) => this.draw(pen),
    );
    /** @param {MouseEvent} event */
    const tileAt = (event) => {
      const { x, y } = this.surface.pointOf(event);
      const column = Math.floor((x - this.gap / 2) / this.pitch);
      return column >= 0 && column < this.across
        ? this.tiles[Math.floor(y / this.pitch) * this.across + column]
        : undefined;
    };
    /** @param {number} by */
    const move = (by) => {
      if (this.tiles[this.selected + by] === undefined) return;
      this.selected += by;
      choose(this.tiles[this.selected].tile);
    };
    this.surface.canvas.addEventListener("pointermove", (event) => {
      const tile = tileAt(event);
      if (tile) showTip(event.clientX, event.clientY, tile.tile, tile.text);
      else hideTip();
    });
    this.surface.canvas.addEventListener("click", (event) => {
      const tile = tileAt(event);
      if (tile) choose(tile.tile);
    });
    this.surface.onKeys({
      ArrowLeft: () => move(-1),
      ArrowRight: () => move(1),
      ArrowUp: () => move(-this.across),
      ArrowDown: () => move(this.across),
    });
  }

  get gap() {
    return this.pitch >= 24 ? 8 : this.pitch >= 12 ? 4 : 1;
  }

  /** The largest tiles that all fit, in rows of a round length.
   * @param {number} width */
  layOut(width) {
    for (this.pitch = 56; ; this.pitch -= 2) {
      const fitting = Math.max(Math.floor((width - this.gap) / this.pitch), 1);
      this.across = fitting > 8 && fitting < this.tiles.length ? fitting - (fitting % 4) : fitting;
      const height = Math.ceil(this.tiles.length / this.across) * this.pitch + this.gap;
      if (height <= MOST_MAP_HEIGHT || this.pitch <= 4) return height;
    }
  }

  /** @param {CanvasRenderingContext2D} pen */
  draw(pen) {
    const { pitch, gap } = this;
    const size = pitch - gap;
    for (const [i, tile] of this.tiles.entries()) {
      const x = (i % this.across) * pitch + gap;
      const y = Math.floor(i / this.across) * pitch + gap;
      paintTile(pen, tile.state, colourOf(tile), x, y, size, size);
      pen.fillStyle = ink("text");
      if (tile.separator) pen.fillRect(x - gap / 2 - 1, y - gap / 2, 2, pitch);
      if (tile.link) pen.fillRect(x + size, y + size / 2 - size / 12, gap, Math.max(size / 6, 1));
      if (tile.shade !== null && gap > 1) {
        pen.strokeStyle = `${ink("faint")}50`;
        pen.lineWidth = 1;
        pen.strokeRect(x + 0.5, y + 0.5, size - 1, size - 1);
      }
      if (i === this.selected && this.tiles.length > 1) {
        pen.strokeStyle = ink("accent");
        pen.lineWidth = 2;
        pen.strokeRect(x - 2, y - 2, size + 4, size + 4);
      }
    }
  }
}

/** @param {string | null} colour the stream's own @param {number} shade */
function shaded(colour, shade) {
  return colour === null
    ? heat(shade)
    : `rgb(${channelsOf(colour)
        .map((full) => Math.floor(full * shade))
        .join(" ")})`;
}

export class TileHistory {
  /** Oldest first.
   * @type {Row[]} */
  frames = [];
  /** @type {string[]} */
  names = [];
  /** @type {string | null} */
  colour = null;
  /** @type {bigint | null} */
  at = null;

  /** @param {(ts: bigint, tile: string | undefined) => void} choose @param {(frames: number) => void} step */
  constructor(choose, step) {
    this.surface = new Surface(
      "History, with a row for each frame. Up and Down step.",
      () => this.frames.length * this.rowHeight + 14,
      (pen) => this.draw(pen),
    );
    /** @param {MouseEvent} event */
    const cellAt = (event) => {
      const { x, y } = this.surface.pointOf(event);
      return {
        frame: this.frames[Math.floor((y - 7) / this.rowHeight)],
        tile: this.names[Math.floor((x - HISTORY_LEFT) / this.tileWidth)],
      };
    };
    this.surface.canvas.style.cursor = "pointer";
    this.surface.canvas.addEventListener("pointermove", (event) => {
      const { frame, tile } = cellAt(event);
      if (frame) showTip(event.clientX, event.clientY, clock(frame.ts, 3), frame.event, tile);
      else hideTip();
    });
    this.surface.canvas.addEventListener("click", (event) => {
      const { frame, tile } = cellAt(event);
      if (frame) choose(frame.ts, tile);
    });
    this.surface.onKeys({ ArrowUp: () => step(-1), ArrowDown: () => step(1) });
  }

  get rowHeight() {
    return Math.max(Math.min(Math.floor(400 / Math.max(this.frames.length, 1)), 16), HISTORY_ROW);
  }

  get tileWidth() {
    const events = this.frames.some((frame) => frame.event) ? 120 : 0;
    return (this.surface.width - HISTORY_LEFT - events) / Math.max(this.names.length, 1);
  }

  /** @param {CanvasRenderingContext2D} pen */
  draw(pen) {
    const { rowHeight, tileWidth } = this;
    const right = HISTORY_LEFT + this.names.length * tileWidth;
    const current = this.frames.findIndex((frame) => frame.ts === this.at);
    const every = Math.ceil(24 / rowHeight);
    for (const [row, frame] of this.frames.entries()) {
      const y = row * rowHeight + 7;
      for (const [i, shade] of JSON.parse(frame.shades).entries()) {
        const x = Math.round(HISTORY_LEFT + i * tileWidth);
        const width = Math.round(HISTORY_LEFT + (i + 1) * tileWidth) - x - (tileWidth >= 8 ? 1 : 0);
        const isUsed = typeof shade === "number";
        if (width > 0)
          paintTile(
            pen,
            isUsed ? "used" : shade,
            shaded(this.colour, isUsed ? shade : 1),
            x,
            y,
            width,
            rowHeight,
            true,
          );
      }
      if ((row - current) % every === 0) {
        pen.fillStyle = ink(row === current ? "accent" : "faint");
        write(pen, clock(frame.ts, 3), 0, y + rowHeight / 2, HISTORY_LEFT - 8);
        write(pen, frame.event ?? "", right + 8, y + rowHeight / 2, this.surface.width - right - 8);
      }
    }
    pen.strokeStyle = ink("accent");
    pen.lineWidth = 2;
    if (current >= 0)
      pen.strokeRect(HISTORY_LEFT - 2, current * rowHeight + 6, right - HISTORY_LEFT + 3, rowHeight + 2);
  }
}
