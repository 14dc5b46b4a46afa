// Counters as lines of points, read through the SQL function `series`.
import { floorTo, MINUTE } from "./format.js";
import { CallError, query } from "./rpc.js";

/** A row of `presentation`.
 * @typedef {{space: string, space_description: string, tile_title: string, name: string, description: string,
 *   unit: string, kind: string, colour: string | null, leads: bigint}} Stream */

/** @typedef {{ts: bigint, value: number}} Point */

/** `cadences` has, for each point, how soon after it the next was due.
 * @typedef {{name: string, points: Point[], step: bigint, cadences: bigint[]}} Line */

const NEAR = 3; // Distances on each side.

/** Telemark's own come last.
 * @param {string[] | null} hosts @param {AbortSignal} signal @returns {Promise<Stream[]>} */
export async function streamsOf(hosts, signal) {
  const rows = await query("SELECT * FROM presentation(?1)", [hosts && JSON.stringify(hosts)], signal);
  const streams = /** @type {Stream[]} */ (rows);
  /** @param {Stream} stream */
  const isOwn = (stream) => stream.space.startsWith("telemark_");
  return [...streams.filter((stream) => !isOwn(stream)), ...streams.filter(isOwn)];
}

/** The name within its space.
 * @param {Stream} stream */
export const shortName = (stream) => stream.name.slice(stream.space.length + 1) || stream.name;

/** A total is drawn as its rate.
 * @param {Stream} stream */
export const unitOf = (stream) => (stream.kind === "gauge" ? stream.unit : `${stream.unit}/s`);

/** @param {Stream[]} streams */
export const asChoices = (streams) => streams.map((stream) => ({ value: stream.name, group: stream.space }));

/** A counter that is read less often than the step leaves empty buckets, which are no gaps, and its
 * interval can be tuned. So a cadence is the usual distance between the points near by.
 * @param {string} name @param {Point[]} points in order @param {bigint} step @returns {Line} */
export function lineOf(name, points, step) {
  const distances = points.slice(1).map((point, i) => point.ts - points[i].ts);
  const cadences = points.map((_, i) => {
    if (distances[i] <= step) return step;
    const first = Math.max(0, Math.min(i - NEAR, distances.length - 2 * NEAR - 1));
    const near = distances.slice(first, first + 2 * NEAR + 1).sort((a, b) => Number(a - b));
    const usual = near[Math.floor((near.length - 1) / 2)] ?? step;
    return usual > step ? usual : step;
  });
  return { name, points, step, cadences };
}

/** Whether the next point follows with no gap.
 * @param {Line} line @param {number} index */
export function goesOn({ points, step, cadences }, index) {
  if (index < 0 || index + 1 >= points.length) return false;
  const cadence = cadences[index];
  const slack = cadence > step ? cadence / 2n + step / 2n : 0n;
  return points[index + 1].ts - points[index].ts <= cadence + slack;
}

/** With `most`, the lines with the highest peaks.
 * @typedef {{range: import("./range.js").Range, step: bigint, by: "host" | "tile", host?: string, most?: number}} Reading */

/** A line for each host, or for each tile of one host. Where only roll-ups are left, its step is of
 * whole minutes.
 * @param {Stream} stream @param {Reading} how @param {AbortSignal} signal */
export async function readLines(stream, how, signal) {
  try {
    return await readAtStep(stream, how, signal);
  } catch (error) {
    if (!(error instanceof CallError && error.code === "out_of_range")) throw error;
    return readAtStep(stream, { ...how, step: floorTo(how.step, MINUTE) + MINUTE }, signal);
  }
}

/** @param {Stream} stream @param {Reading} how @param {AbortSignal} signal */
async function readAtStep(stream, { range, step, by, host, most }, signal) {
  const since = floorTo(range.since, step);
  const rows = await query(
    `SELECT name, count(*) OVER () AS total, group_concat(((ts - ?3) / ?2) || ' ' || value, ' ') AS points
     FROM (SELECT iif(?5 = 'host', host, tile) AS name, ts, iif(?6, avg, rate) AS value
           FROM series(?1, ?2, ?3, ?4, ?5) WHERE ${host === undefined ? "?8 IS NULL" : "host = ?8"})
     WHERE value IS NOT NULL GROUP BY name ORDER BY max(value) DESC, name LIMIT ?7`,
    [stream.name, step, since, range.until, by, stream.kind === "gauge", most ?? -1, host],
    signal,
  );
  const lines = rows.map((row) => {
    const words = row.points.split(" ");
    const points = [];
    for (let i = 0; i < words.length; i += 2) {
      const value = Number(words[i + 1]);
      if (Number.isFinite(value)) points.push({ ts: since + BigInt(words[i]) * step, value });
    }
    points.sort((a, b) => (a.ts < b.ts ? -1 : 1));
    return lineOf(row.name, points, step);
  });
  return { lines, total: Number(rows[0]?.total ?? 0) };
}

/** The point that stands for a time, unless that is in a gap.
 * @param {Line} line @param {bigint} ts */
export function pointAt(line, ts) {
  let low = 0;
  for (let high = line.points.length; low < high; ) {
    const middle = (low + high) >> 1;
    if (line.points[middle].ts <= ts) low = middle + 1;
    else high = middle;
  }
  const point = line.points[low - 1];
  return point !== undefined && ts < endOf(line, low - 1) ? point : undefined;
}

/** When a point stops standing for its line.
 * @param {Line} line @param {number} index */
export function endOf(line, index) {
  return goesOn(line, index) ? line.points[index + 1].ts : line.points[index].ts + line.cadences[index];
}

/** The least and the greatest value, of the lines and of `also`.
 * @param {Line[]} lines @param {number[]} also */
export function boundsOf(lines, ...also) {
  const values = [...also, ...lines.flatMap((line) => line.points.map(({ value }) => value))];
  const first = values[0] ?? 0;
  return {
    low: values.reduce((a, b) => Math.min(a, b), first),
    high: values.reduce((a, b) => Math.max(a, b), first),
  };
}
