// One frame of a space as a map of tiles, and the frames around it. Playing and stepping move
// through what is stored, and never hold up the program that made the frames.
import { button, div, el, facts, fill, named, notice, offer, refill, select, span } from "./dom.js";
import { counted, time } from "./format.js";
import { hostField, hostIn, hostNames, noHosts, unknownHost } from "./hosts.js";
import { change, integerIn } from "./place.js";
import { REFRESH_MS } from "./range.js";
import { query } from "./rpc.js";
import { shortName, streamsOf } from "./series.js";
import { legendKey, TileHistory, TileMap } from "./tile_canvases.js";

/** @typedef {import("./rpc.js").Row} Row */

const FRAMES = 80;
const FRAMES_AHEAD = 20;
const LIVE_MS = 1000;
const SPEEDS = [1, 4, 16];

const HISTORY = "SELECT * FROM tile_history(?1, ?2, ?3, ?4, ?5)";

/** @returns {import("./place.js").View} */
export function tilesView() {
  /** @type {{host: string, counter: string, at: bigint, isLive: boolean} | null} */
  let shown = null;
  /** The frame that was last asked for, which may not be shown yet.
   * @type {bigint | null} */
  let wanted = null;
  let isPlaying = false;
  let timer = 0;

  const field = hostField("Host", (host) => change({ host, at: null, tile: null }));
  const space = select((counter) => change({ counter, at: null, tile: null }));
  const stream = select((counter) => change({ counter }));
  const speed = select(() => {}, { "aria-label": "Frames a second" });
  offer(
    speed,
    SPEEDS.map((count) => ({ value: String(count), text: `${count}/s` })),
    "4",
  );
  const play = button("Pause", toggle);
  const live = button("Live", () => goTo(null));
  const title = div("row");
  const about = div("faint small");
  const legend = div("legend");
  const tileCard = div("card stack tight");
  const summaryCard = div("card stack tight");
  const map = new TileMap((tile) => change({ tile }, { replace: true }));
  const past = new TileHistory((ts, tile) => goTo(ts, tile), step);
  const noFrames = div("card faint", "No frame of this counter is stored from then. Live shows the newest.");
  const body = div(
    "beside",
    div(
      "stack grow",
      div("card stack tight", title, about, map.surface.element, legend),
      div("card stack tight", el("h2", {}, "History"), past.surface.element),
    ),
    el("aside", { class: "stack" }, tileCard, summaryCard),
  );

  /** Pauses at a frame, or with null follows the newest.
   * @param {bigint | null} at @param {string} [tile] */
  function goTo(at, tile) {
    isPlaying = false;
    wanted = at;
    change(tile === undefined ? { at } : { at, tile }, { replace: true });
  }

  /** @param {number} by */
  function neighbour(by) {
    const index = past.frames.findIndex((frame) => frame.ts === (wanted ?? shown?.at));
    return index < 0 ? undefined : past.frames[index + by]?.ts;
  }

  /** @param {number} by */
  function step(by) {
    if (shown) goTo(neighbour(by) ?? wanted ?? shown.at);
  }

  function toggle() {
    if (shown === null) return;
    if (isPlaying || shown.isLive) return goTo(shown.at);
    isPlaying = true;
    advance();
  }

  function advance() {
    if (!isPlaying) return;
    wanted = neighbour(1) ?? null;
    isPlaying = wanted !== null;
    change({ at: wanted }, { replace: true });
  }

  /** @param {Row[]} rows of `tiles` @param {import("./series.js").Stream[]} streams */
  const listed = (rows, streams) =>
    facts(
      rows.map((row) => {
        const described = streams.find(({ name }) => name === row.name);
        const text = el(
          row.text.includes("\n") ? "pre" : row.name === shown?.counter ? "b" : "span",
          {},
          row.text,
        );
        return [described ? shortName(described) : row.name, text];
      }),
    );

  /** The frames up to one a little after `at`.
   * @param {string} host @param {string} counter
   * @param {bigint | null} at @param {AbortSignal} signal */
  async function readFrames(host, counter, at, signal) {
    const ahead = at === null ? [] : await query(HISTORY, [host, counter, at, null, FRAMES_AHEAD], signal);
    const until = ahead.length > 0 ? ahead[ahead.length - 1].ts + 1n : null;
    const frames = await query(HISTORY, [host, counter, null, until, FRAMES], signal);
    const isRoomy = at !== null && frames.length < FRAMES && frames.length > 0;
    return isRoomy ? query(HISTORY, [host, counter, frames[0].ts, null, FRAMES], signal) : frames;
  }

  /** @param {string} host @param {import("./series.js").Stream} chosen @param {import("./series.js").Stream[]} streams
   * @param {Row} frame @param {string | null} tileName @param {AbortSignal} signal */
  async function showFrame(host, chosen, streams, frame, tileName, signal) {
    const rows = await query(
      "SELECT * FROM tiles(?1, ?2, ?3, ?4, ?5)",
      [host, chosen.name, frame.ts, frame.low, frame.high],
      signal,
    );
    /** @param {string} kind */
    const ofKind = (kind) => rows.filter((row) => row.kind === kind);
    const tiles = ofKind("tile");
    const selected = Math.max(
      tiles.findIndex((row) => row.tile === tileName),
      0,
    );
    const tile = tiles[selected]?.tile ?? "";
    const details = await query(
      "SELECT name, text FROM tiles(?1, ?2, ?3) WHERE kind = 'tile' AND position = ?4",
      [host, chosen.space, frame.ts, selected],
      signal,
    );
    Object.assign(map, { tiles, selected });
    map.surface.paint();
    refill(
      title,
      el("h2", {}, chosen.name),
      span("faint", time(frame.ts)),
      frame.event && span("chip", frame.event),
    );
    refill(about, [chosen.description, counted(tiles.length, "tile")].filter(Boolean).join(" · "));
    fill(legend, ...ofKind("legend").map(legendKey));
    refill(
      tileCard,
      el("h2", {}, tile ? `${chosen.tile_title} ${tile}` : chosen.space),
      listed(details, streams),
    );
    summaryCard.hidden =
      ofKind("summary").length === 0 || (tile === "" && tiles.length === 1 && !frame.event);
    refill(
      summaryCard,
      el("h2", {}, "Summary"),
      div("faint small", chosen.space_description),
      listed(ofKind("summary"), streams),
    );
  }

  async function rewind() {
    if (shown === null) return;
    const [first] = await query(HISTORY, [shown.host, shown.counter, 1n - 2n ** 63n, null, 1]);
    if (first) goTo(first.ts);
  }

  const transport = div(
    "row",
    button("|‹", rewind, named("First frame")),
    button("‹", () => step(-1), named("Previous frame")),
    play,
    button("›", () => step(1), named("Next frame")),
    speed,
    live,
  );
  play.style.width = "68px";

  return {
    element: div(
      "stack",
      div(
        "row wide",
        el("label", {}, "Host", field.element),
        el("label", {}, "Space", space),
        el("label", {}, "Stream", stream),
        span("grow"),
        transport,
      ),
      noFrames,
      body,
    ),
    close: () => clearTimeout(timer),
    async load(params, signal) {
      clearTimeout(timer);
      const began = performance.now();
      const names = await hostNames(signal);
      if (names.length === 0) return { instead: noHosts(), againMs: REFRESH_MS };
      const host = hostIn(params, names);
      if (!names.includes(host)) return { instead: unknownHost(host) };
      const all = await streamsOf([host], signal);
      const chosen =
        all.find(({ name }) => name === params.get("counter")) ??
        all.find(({ name }) => name === "cpu.user") ??
        all[0];
      if (chosen === undefined) {
        return {
          instead: notice(
            `${host} has sent no counters`,
            el("a", { href: "#/fleet" }, "Choose another host"),
          ),
        };
      }
      change({ host, counter: chosen.name }, { replace: true, quiet: true });
      const streams = all.filter((other) => other.space === chosen.space);
      const firsts = all.filter(({ leads }) => leads);
      field.show(names, host);
      offer(
        space,
        firsts.map((other) => ({ value: other.name, text: other.space })),
        (streams.find(({ leads }) => leads) ?? chosen).name,
      );
      offer(
        stream,
        streams.map((other) => ({ value: other.name, text: shortName(other) })),
        chosen.name,
      );

      const at = integerIn(params, "at");
      wanted = at;
      const frames = await readFrames(host, chosen.name, at, signal);
      const frame = frames.filter(({ ts }) => at === null || ts <= at).at(-1);
      live.ariaPressed = String(at === null);
      play.textContent = isPlaying || at === null ? "Pause" : "Play";
      body.hidden = frame === undefined;
      noFrames.hidden = !body.hidden;
      if (frame !== undefined) {
        shown = { host, counter: chosen.name, at: frame.ts, isLive: at === null };
        wanted = wanted === at && at !== null ? frame.ts : wanted;
        await showFrame(host, chosen, streams, frame, params.get("tile"), signal);
        Object.assign(past, {
          frames,
          names: JSON.parse(frames[0].tiles),
          colour: chosen.colour,
          at: frame.ts,
        });
        past.surface.paint();
      }
      if (isPlaying) timer = setTimeout(advance, 1000 / Number(speed.value) - (performance.now() - began));
      return { title: `${chosen.name} on ${host}`, againMs: at === null ? LIVE_MS : undefined };
    },
  };
}
