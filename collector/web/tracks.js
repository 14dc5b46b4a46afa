// Arranges the rows of the SQL table `sketch`, and some counters, as tracks from top to bottom.

/** @typedef {import("./rpc.js").Row} Row */

/** A row of `sketch`. `from` and `to` are nanoseconds after the layout's origin: Numbers are quick
 * to draw with, and so near to the origin they are exact.
 * @typedef {{row: Row, from: number, to: number, y: number, hue: number, track: Track}} Stroke */

/** @typedef {object} Track
 * @property {string} kind a `track` of the sketch, "host" for a heading, or "counter"
 * @property {string} host
 * @property {string} title
 * @property {string} note
 * @property {number} y
 * @property {number} height
 * @property {Stroke[]} strokes
 * @property {Counter} [counter]
 */

/** @typedef {{host: string, name: string, unit: string, line: import("./series.js").Line}} Counter */
/** @typedef {{tail: Stroke, head: Stroke, from: number, to: number}} Flow */
/** @typedef {{origin: bigint, tracks: Track[], flows: Flow[], byId: Map<bigint, Stroke>, height: number}} Layout */

export const LANE = 19;
const PADDING = 3;
const HEADING = 26;
const COUNTER = 40;

/** @param {string} name */
function hueOf(name) {
  let hash = 0;
  for (let i = 0; i < name.length; i++) hash = (hash * 37 + name.charCodeAt(i)) % 65521;
  return hash;
}

/** @param {Row} row @param {Map<string, string>} threads names, by "pid tid host" @returns {[string, string]} */
function titleOf(row, threads) {
  /** @param {bigint} tid */
  const nameOf = (tid) => threads.get(`${row.pid} ${tid} ${row.host}`);
  switch (row.track) {
    case "thread":
      return [nameOf(row.tid) ?? nameOf(0n) ?? "Thread", String(row.tid)];
    case "async":
      return [`${nameOf(0n) ?? nameOf(row.pid) ?? "Process"}, async`, String(row.pid)];
    case "cpu":
      return [`CPU ${row.cpu}`, ""];
    case "name":
      return [row.name, ""];
    default:
      return [row.track[0].toUpperCase() + row.track.slice(1), ""];
  }
}

/** @param {Row[]} rows @param {Map<string, string>} threads @param {bigint} origin */
function gather(rows, threads, origin) {
  /** @type {Map<string, Track>} */
  const tracks = new Map();
  for (const row of rows) {
    const key = [row.track, row.pid, row.tid, row.cpu, row.track === "name" && row.name, row.host].join("\n");
    let track = tracks.get(key);
    if (track === undefined) {
      const [title, note] = titleOf(row, threads);
      track = { kind: row.track, host: row.host, title, note, y: 0, height: 0, strokes: [] };
      tracks.set(key, track);
    }
    const y = PADDING + Number(row.depth) * LANE;
    track.height = Math.max(track.height, y + LANE + PADDING);
    track.strokes.push({
      row,
      from: Number(row.ts - origin),
      to: Number(row.ts + row.dur - origin),
      y,
      hue: hueOf(row.name ?? ""),
      track,
    });
  }
  return [...tracks.values()];
}

/** @param {{hosts: string[], rows: Row[], counters: Counter[], threads: Map<string, string>, origin: bigint}} from
 * @returns {Layout} */
export function layOut({ hosts, rows, counters, threads, origin }) {
  const gathered = gather(
    rows.filter((row) => row.track !== "flow"),
    threads,
    origin,
  );
  /** @type {Track[]} */
  const tracks = hosts.flatMap((host) => {
    const own = gathered.filter((track) => track.host === host);
    const blank = { host, note: "", y: 0, strokes: [] };
    return [
      {
        ...blank,
        kind: "host",
        title: host,
        note: own.length === 0 ? "No spans, events or schedule in this range" : "",
        height: HEADING,
      },
      ...own.filter((track) => track.kind !== "processes"),
      ...counters
        .filter((counter) => counter.host === host)
        .map((counter) => ({ ...blank, kind: "counter", title: counter.name, height: COUNTER, counter })),
      ...own.filter((track) => track.kind === "processes"),
    ];
  });
  /** @type {Map<bigint, Stroke>} */
  const byId = new Map();
  let height = 0;
  for (const track of tracks) {
    track.y = height;
    height += track.height;
    for (const stroke of track.strokes) {
      stroke.y += track.y;
      if (stroke.row.id !== null) byId.set(stroke.row.id, stroke);
    }
  }
  const flows = rows.flatMap((row) => {
    const [tail, head] = [byId.get(row.from_id), byId.get(row.id)];
    if (row.track !== "flow" || !tail || !head) return [];
    const from = row.ts === null ? Math.min(tail.to, head.from) : Number(row.ts - origin);
    return [
      {
        tail,
        head,
        from: Math.max(from, tail.from),
        to: row.ts === null ? head.from : from + Number(row.dur),
      },
    ];
  });
  return { origin, tracks, flows, byId, height };
}
