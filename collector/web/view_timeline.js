// Several hosts' spans, flows, schedule and counters on one axis. The collector cuts them down to
// what the canvas can show, so the number of spans hardly matters here.
import { button, div, download, el, notice, offer, prose, refill, select, span } from "./dom.js";
import { byName, DAY, greatest, least, MINUTE, MS, SECOND } from "./format.js";
import { hostField, hostNames, noHosts } from "./hosts.js";
import { change, here, integerIn } from "./place.js";
import { bounded, pinned, REFRESH_MS, rangeIn, stepFor, zoomed } from "./range.js";
import { bytesOf, CallError, query, stream } from "./rpc.js";
import { asChoices, goesOn, lineOf, readLines, streamsOf, unitOf } from "./series.js";
import { SpanPanel } from "./span_panel.js";
import { TrackCanvas } from "./track_canvas.js";
import { layOut } from "./tracks.js";

/** @typedef {import("./range.js").Range} Range */

const USUAL_HOSTS = 4;
const MOST_HOSTS = 16;
const SETTLE_MS = 100;
const PIXELS_A_COLUMN = 2;

/** So much wider than the view is read, for a pan to show at once. */
const MARGIN = 1.4;

const TIMELINES = `SELECT host, first_ts, last_ts, spans, state = 'live' AS live, last_seen, now() AS now
                   FROM timelines(?1) JOIN hosts USING (host) ORDER BY spans DESC NULLS FIRST, host`;
const THREADS = `SELECT pid, ifnull(tid, 0) AS tid, host, name, max(ts) FROM threads
                 WHERE host IN (SELECT value FROM json_each(?1)) GROUP BY 1, 2, 3`;

/** The hosts with the most spans, of those that recorded in the range or, with none, at about the
 * same time as the first.
 * @param {URLSearchParams} params @param {AbortSignal} signal */
async function usualHosts(params, signal) {
  const all = await query(TIMELINES, [null], signal);
  /** @param {bigint} since @param {bigint} until */
  const during = (since, until) => all.filter((row) => row.first_ts <= until && row.last_ts >= since);
  const inRange = during(integerIn(params, "since") ?? 1n << 63n, integerIn(params, "until") ?? 0n);
  const alike =
    inRange.length > 0 || all.length === 0
      ? inRange
      : during(all[0].first_ts - MINUTE, all[0].last_ts + MINUTE);
  return alike
    .filter((row) => row.spans !== 0n || alike[0].spans === 0n)
    .slice(0, USUAL_HOSTS)
    .map((row) => row.host)
    .sort(byName);
}

/** An agent records without end, so for it that is the last seconds. An import is shown whole.
 * @param {URLSearchParams} params @param {string[]} hosts @param {AbortSignal} signal */
async function chooseRange(params, hosts, signal) {
  const unknown = { first: null, last: BigInt(Date.now()) * MS, isLive: false };
  const fixed = rangeIn(params, unknown, SECOND);
  if (fixed.isLive === undefined) return fixed;
  const rows = await query(TIMELINES, [JSON.stringify(hosts)], signal);
  if (rows.length === 0) return rangeIn(params, unknown, 10n * SECOND);
  const last = rows.map((row) => row.last_ts + 1n).reduce(greatest);
  const isLive = rows.some((row) => row.live) && rows[0].now - last < 10n * SECOND;
  const extent = {
    first: rows.map((row) => row.first_ts).reduce(least),
    last: isLive ? rows[0].now : last,
    isLive,
  };
  return rangeIn(params, extent, rows.some((row) => row.last_seen !== null) ? 10n * SECOND : 365n * DAY);
}

/** A rate is of the time before its sample.
 * @param {import("./series.js").Line} line */
function backdated(line) {
  return line.points.map(({ ts, value }, i) => {
    const length = goesOn(line, i - 1) ? ts - line.points[i - 1].ts : line.cadences[Math.max(0, i - 1)];
    return { ts: ts - length + line.step, value };
  });
}

/** A sample stands until the next, so it reads some seconds around the range, or else some minutes.
 * @param {import("./series.js").Stream} counter @param {string} host @param {Range} range @param {AbortSignal} signal */
async function readCounter(counter, host, range, signal) {
  /** @param {bigint} margin */
  async function readAround(margin) {
    const around = bounded(range.since - margin, range.until - range.since + 2n * margin);
    const step = greatest(stepFor(range, 400), 10n * MS);
    const { lines } = await readLines(counter, { range: around, step, by: "host", host }, signal);
    return lines[0] ?? lineOf(host, [], step);
  }
  let read = await readAround(15n * SECOND);
  if (read.points.length < 2) read = await readAround(5n * MINUTE);
  const line = counter.kind === "gauge" ? read : lineOf(host, backdated(read), read.step);
  return { host, name: counter.name, unit: unitOf(counter), line };
}

/** @param {string[]} hosts @param {Range} range */
async function fetchTrace(hosts, range) {
  const request = { since: String(range.since), until: String(range.until), hostNames: hosts, counters: "*" };
  const parts = [];
  for await (const part of stream("telemark.v1.Query/Export", request)) parts.push(bytesOf(part.data ?? ""));
  return new Blob(parts);
}

/** @param {string} name a parameter that repeats @param {string[]} values */
function chips(name, values) {
  const remove = (/** @type {string} */ value) => {
    const rest = here()
      .params.getAll(name)
      .filter((other) => other !== value);
    change({ [name]: rest.length > 0 ? rest : [""] });
  };
  return values.map((value) =>
    button(`${value}  ✕`, () => remove(value), { class: "chip clip", "aria-label": `Remove ${value}` }),
  );
}

/** @param {string} name a parameter that repeats @param {string} value */
function add(name, value) {
  change({ [name]: [...new Set([...here().params.getAll(name).filter(Boolean), value])] });
}

/** @returns {import("./place.js").View} */
export function timelineView() {
  let timer = 0;
  let isMoving = false;
  /** What depends on the hosts alone, and when it was read.
   * @type {{key: string, when: number, names: string[], streams: import("./series.js").Stream[], threads: Map<string, string>} | null} */
  let known = null;
  /** What the tracks were read for. */
  let drawn = "";

  const panel = new SpanPanel();
  const canvas = new TrackCanvas(
    (range) => {
      clearTimeout(timer);
      isMoving = true;
      timer = setTimeout(() => {
        isMoving = false;
        change(pinned(range), { replace: here().params.has("since") });
      }, SETTLE_MS);
    },
    (stroke) => {
      const id = stroke?.row.id ?? null;
      const isEvent = stroke?.row.track === "events";
      canvas.selected = id;
      change({
        ...(id === null ? { ask: null } : pinned(canvas.range)),
        span: isEvent ? null : id,
        event: isEvent ? id : null,
      });
    },
  );
  const hostChips = div("row");
  const counterChips = div("row");
  const field = hostField("Add a host", (host) => add("host", host));
  const counterPicker = select((name) => add("counter", name), { "aria-label": "Add a counter" });
  /** @type {HTMLInputElement} */
  const processes = el("input", {
    type: "checkbox",
    change: () => change({ processes: processes.checked ? "1" : "0" }, { replace: true }),
  });
  const hint = span("faint small grow");
  const save = button("Download for Perfetto", async () => {
    save.disabled = true;
    try {
      download(await fetchTrace(here().params.getAll("host"), canvas.range), "telemark.pftrace");
      refill(hint, "Open the file at ui.perfetto.dev.");
    } catch (error) {
      if (!(error instanceof CallError)) throw error;
      refill(hint, span("error", `No trace was saved: ${error.message}.`));
    } finally {
      save.disabled = false;
    }
  });

  /** @param {string[]} hosts @param {AbortSignal} signal */
  async function learn(hosts, signal) {
    const key = JSON.stringify(hosts);
    if (known?.key === key && performance.now() - known.when < 5000) return known;
    const [names, streams, rows] = await Promise.all([
      hostNames(signal),
      streamsOf(hosts, signal),
      query(THREADS, [key], signal),
    ]);
    const threads = new Map(rows.map((row) => [`${row.pid} ${row.tid} ${row.host}`, row.name]));
    known = { key, when: performance.now(), names, streams, threads };
    return known;
  }

  /** @param {string[]} hosts @param {import("./series.js").Stream[]} counters @param {Range} range
   * @param {Map<string, string>} threads @param {AbortSignal} signal */
  async function drawTracks(hosts, counters, range, threads, signal) {
    const choice = here().params.get("processes");
    const key = JSON.stringify([
      hosts,
      counters.map(({ name }) => name),
      String(range.since),
      String(range.until),
      choice,
    ]);
    if (key === drawn) return;
    const wide = zoomed(range, MARGIN);
    const columns = Math.min(Math.round((Math.max(innerWidth - 240, 200) * MARGIN) / PIXELS_A_COLUMN), 4096);
    const [rows, ...lines] = await Promise.all([
      hosts.length > 0
        ? query(
            "SELECT * FROM sketch(?1, ?2, ?3, ?4)",
            [wide.since, wide.until, JSON.stringify(hosts), columns],
            signal,
          )
        : [],
      ...hosts.flatMap((host) => counters.map((counter) => readCounter(counter, host, wide, signal))),
    ]);
    if (!isMoving) canvas.range = range;
    // Processes take many rows, so unasked they show only where no program has spans of its own.
    processes.checked =
      choice === null ? !rows.some((row) => ["thread", "async", "name"].includes(row.track)) : choice === "1";
    const shown = rows.filter((row) => processes.checked || row.track !== "processes");
    canvas.show(layOut({ hosts, rows: shown, counters: lines, threads, origin: wide.since }));
    drawn = key;
    const isCrowded = rows.some((row) => row.track === "name");
    refill(
      hint,
      isCrowded
        ? "There are too many spans here to draw by thread, so they are by name. Zoom in for threads and flows."
        : "Drag or A, D to pan. Ctrl-wheel or W, S to zoom. Click or N, P, J, K to choose a span, and F to frame it.",
    );
  }

  return {
    element: div(
      "stack",
      div(
        "row",
        hostChips,
        field.element,
        counterChips,
        counterPicker,
        el("label", {}, processes, "Processes"),
        span("grow"),
        save,
      ),
      div("beside", canvas.element, panel.element),
      hint,
    ),
    close: () => clearTimeout(timer),
    async load(params, signal) {
      const given = params.getAll("host").filter(Boolean);
      const hosts = (params.has("host") ? given : await usualHosts(params, signal)).slice(-MOST_HOSTS);
      const { names, streams, threads } = await learn(hosts, signal);
      if (names.length === 0) return { instead: noHosts(), againMs: REFRESH_MS };
      if (!params.has("host") && hosts.length === 0) {
        const advice =
          "Trace a program with `libtelemark`, wrap a command in `telemark run`, or bring in a trace with `telemark import FILE`.";
        return { instead: notice("No host has sent a span yet", prose(advice)), againMs: REFRESH_MS };
      }
      const wanted = params.has("counter") ? params.getAll("counter") : ["cpu.user"];
      const counters = streams.filter(({ name }) => wanted.includes(name));
      const counterNames = counters.map(({ name }) => name);
      change(
        { host: hosts.length > 0 ? hosts : [""], counter: params.has("counter") ? wanted : counterNames },
        { replace: true, quiet: true },
      );
      field.show(names, "");
      refill(hostChips, ...chips("host", hosts));
      refill(counterChips, ...chips("counter", counterNames));
      counterPicker.hidden = streams.length === 0;
      offer(counterPicker, [{ value: "", text: "Add a counter" }, ...asChoices(streams)], "");
      const range = await chooseRange(params, hosts, signal);
      const before = panel.row?.id;
      await Promise.all([
        drawTracks(hosts, counters, range, threads, signal),
        panel.load(here().params, signal),
      ]);
      Object.assign(canvas, { selected: panel.row?.id ?? null, path: panel.path });
      if (canvas.selectedStroke && before !== panel.row?.id) canvas.reveal(canvas.selectedStroke);
      canvas.surface.paint();
      return { range, againMs: range.isLive === undefined ? undefined : REFRESH_MS };
    },
  };
}
