// The time range that the views share, and its control in the header.
import { button, el, named, offer, select } from "./dom.js";
import {
  clock,
  DAY,
  day,
  duration,
  greatest,
  HOUR,
  LEAST_DATED,
  least,
  MINUTE,
  MS,
  SECOND,
  time,
} from "./format.js";
import { change, integerIn } from "./place.js";
import { query } from "./rpc.js";

/** Half-open.
 * @typedef {{since: bigint, until: bigint, isLive?: boolean}} Range */

/** Where the data is.
 * @typedef {{first: bigint | null, last: bigint, isLive: boolean}} Extent */

export const REFRESH_MS = 2000;

/** The widest that any range may be, so that sums of times stay within 64 bits. */
const WIDEST = 3650n * DAY;
const LATEST = 2n ** 63n - 1n - 2n * WIDEST;

/** @type {Map<string, [bigint, string]>} */
const PRESETS = new Map([
  ["10s", [10n * SECOND, "10 seconds"]],
  ["1m", [MINUTE, "minute"]],
  ["5m", [5n * MINUTE, "5 minutes"]],
  ["15m", [15n * MINUTE, "15 minutes"]],
  ["1h", [HOUR, "hour"]],
  ["6h", [6n * HOUR, "6 hours"]],
  ["24h", [DAY, "day"]],
  ["7d", [7n * DAY, "week"]],
  ["30d", [30n * DAY, "30 days"]],
]);

/** @param {AbortSignal} signal @returns {Promise<Extent>} */
export async function extentOfSamples(signal) {
  const [store] = await query(
    `SELECT now() AS now, first_ts, last_ts, EXISTS (SELECT 1 FROM hosts WHERE state = 'live') AS live FROM store`,
    [],
    signal,
  );
  const isLive = store.live === 1n;
  return { first: store.first_ts, last: isLive ? store.now : (store.last_ts ?? store.now) + 1n, isLive };
}

/** @param {bigint} since @param {bigint} width @returns {Range} */
export function bounded(since, width) {
  const start = greatest(least(since, LATEST), -LATEST);
  return { since: start, until: start + greatest(least(width, WIDEST), 1n) };
}

/** With no range in the address it takes the last `usual` of the data, or as much as there is.
 * @param {URLSearchParams} params @param {Extent} extent @param {bigint} usual @returns {Range} */
export function rangeIn(params, extent, usual) {
  const since = integerIn(params, "since");
  const until = integerIn(params, "until");
  if (since !== null && until !== null && since < until) return bounded(since, until - since);
  const stored = greatest(extent.last - (extent.first ?? extent.last), extent.isLive ? 10n * SECOND : 1n);
  const width =
    PRESETS.get(params.get("last") ?? "")?.[0] ?? least(usual, extent.first === null ? usual : stored);
  return { ...bounded(extent.last - width, width), isLive: extent.isLive };
}

/** The changes to the address that pin a range.
 * @param {Range} range */
export const pinned = ({ since, until }) => ({ since, until, last: null });

/** @param {bigint} width @param {number} factor */
const times = (width, factor) => BigInt(Math.round(Number(width) * factor));

/** @param {Range} range @param {number} fraction of the way through it */
export const timeAt = (range, fraction) => range.since + times(range.until - range.since, fraction);

/** @param {Range} range @param {bigint} ts */
export const fractionAt = (range, ts) => Number(ts - range.since) / Number(range.until - range.since);

/** @param {Range} range @param {number} factor for its width @param {number} pivot the fraction that stays put */
export function zoomed(range, factor, pivot = 0.5) {
  const before = range.until - range.since;
  const width = least(greatest(times(before, factor), factor > 1 ? before + 1n : 10n), WIDEST);
  return bounded(timeAt(range, pivot) - times(width, pivot), width);
}

/** @param {Range} range @param {number} fraction of its width */
export const panned = (range, fraction) => bounded(timeAt(range, fraction), range.until - range.since);

const STEPS = [
  ...[0, 1, 2, 3, 4, 5, 6, 7, 8].flatMap((power) =>
    [1n, 2n, 5n].map((digit) => digit * 10n ** BigInt(power)),
  ),
  ...[SECOND, MINUTE].flatMap((unit) => [1n, 2n, 5n, 10n, 15n, 30n].map((count) => count * unit)),
  ...[1n, 2n, 3n, 6n, 12n].map((count) => count * HOUR),
  ...[1n, 2n, 7n, 14n, 30n, 90n, 365n].map((count) => count * DAY),
];

/** A round length that cuts the range into at most so many parts.
 * @param {Range} range @param {number} parts */
export function stepFor(range, parts) {
  const wanted = (range.until - range.since) / BigInt(Math.max(Math.floor(parts), 1));
  return STEPS.find((step) => step >= wanted) ?? wanted;
}

/** @param {Range} range */
function describe({ since, until }) {
  const start =
    since >= LEAST_DATED && day(since) === day(BigInt(Date.now()) * MS) ? clock(since) : time(since, 0);
  return `${duration(until - since)} from ${start}`;
}

/** Gives the function that shows a range in it, or hides it.
 * @param {HTMLElement} parent */
export function rangeControl(parent) {
  /** @type {Range} */
  let shown = { since: 0n, until: 1n };
  const presets = select((last) => change({ last: last || null, since: null, until: null }), {
    "aria-label": "Time range",
  });
  const live = el("span", { class: "state good small" }, "live");
  parent.append(
    live,
    presets,
    button("‹", () => change(pinned(panned(shown, -0.5))), named("Earlier")),
    button("›", () => change(pinned(panned(shown, 0.5))), named("Later")),
    button("−", () => change(pinned(zoomed(shown, 2))), named("Zoom out")),
    button("+", () => change(pinned(zoomed(shown, 0.5))), named("Zoom in")),
  );
  /** @param {Range | undefined} range @param {URLSearchParams} params */
  return (range, params) => {
    parent.hidden = range === undefined;
    if (range === undefined) return;
    shown = range;
    live.hidden = !range.isLive;
    const isPinned = range.isLive === undefined;
    const choices = [
      ...(isPinned ? [{ value: "pinned", text: describe(range) }] : []),
      { value: "", text: "Latest data" },
      ...[...PRESETS].map(([value, [, words]]) => ({ value, text: `Last ${words}` })),
    ];
    const last = params.get("last") ?? "";
    offer(presets, choices, isPinned ? "pinned" : PRESETS.has(last) ? last : "");
  };
}
