// Times and quantities as people read them, in the forms that the command line prints.

export const MS = 1_000_000n;
export const SECOND = 1000n * MS;
export const MINUTE = 60n * SECOND;
export const HOUR = 60n * MINUTE;
export const DAY = 24n * HOUR;

/** An earlier time must count from a boot, or from the start of a trace. */
export const LEAST_DATED = 300_000_000_000_000_000n;

/** Rounds down, also below zero.
 * @param {bigint} value @param {bigint} step */
export const floorTo = (value, step) => value - (((value % step) + step) % step);

/** @param {bigint} a @param {bigint} b */
export const least = (a, b) => (a < b ? a : b);

/** @param {bigint} a @param {bigint} b */
export const greatest = (a, b) => (a > b ? a : b);

/** @param {bigint} ts */
export const dateOf = (ts) => new Date(Number(floorTo(ts, MS) / MS));

/** @param {number[]} parts @param {string} between */
const joined = (parts, between) => parts.map((part) => String(part).padStart(2, "0")).join(between);

/** @param {bigint} ts */
export function day(ts) {
  const date = dateOf(ts);
  return joined([date.getFullYear(), date.getMonth() + 1, date.getDate()], "-");
}

/** The local time of day, with so many decimals.
 * @param {bigint} ts @param {number} digits */
export function clock(ts, digits = 0) {
  /** @param {bigint} ns */
  const decimals = (ns) =>
    digits > 0
      ? `.${String(ns % SECOND)
          .padStart(9, "0")
          .slice(0, digits)}`
      : "";
  if (ts < LEAST_DATED) {
    const size = ts < 0n ? -ts : ts;
    return `@${ts < 0n ? "-" : ""}${size / SECOND}${decimals(size)}`;
  }
  const date = dateOf(ts);
  return joined([date.getHours(), date.getMinutes(), date.getSeconds()], ":") + decimals(ts);
}

/** @param {bigint} ts @param {number} digits */
export const time = (ts, digits = 3) =>
  ts < LEAST_DATED ? clock(ts, Math.max(digits, 6)) : `${day(ts)} ${clock(ts, digits)}`;

/** @param {number} value @param {number} base @param {string[]} suffixes */
function scaled(value, base, suffixes) {
  let index = 0;
  let shown = value;
  for (; Math.abs(shown) >= 999.5 && index + 1 < suffixes.length; index++) shown /= base;
  const size = Math.abs(shown);
  if (index === 0 || size >= 999.5) return Number(shown.toPrecision(3)) + suffixes[index];
  return shown.toFixed(size < 9.995 ? 2 : size < 99.95 ? 1 : 0) + suffixes[index];
}

/** @param {number | bigint} value in nanoseconds */
export function duration(value) {
  const ns = Number(value);
  const seconds = Math.abs(ns) / 1e9;
  if (seconds < 59.95) return scaled(ns, 1000, [" ns", " µs", " ms", " s"]);
  /** @type {[number, number, string, string]} */
  const [small, base, big, little] =
    seconds < 3599.5 ? [1, 60, "m", "s"] : seconds < 86370 ? [60, 60, "h", "m"] : [3600, 24, "d", "h"];
  const count = Math.round(seconds / small);
  return `${ns < 0 ? "-" : ""}${Math.floor(count / base)}${big} ${count % base}${little}`;
}

/** @param {number} ratio */
export function percent(ratio) {
  const value = 100 * ratio;
  const size = Math.abs(value);
  return `${size < 0.995 ? Number(value.toPrecision(2)) : value.toFixed(size < 99.95 ? 1 : 0)}%`;
}

/** `unit` is a stream's, perhaps with "/s" after it. Time per second is a share, as in top.
 * @param {number} value @param {string} unit @returns {string} */
export function quantity(value, unit) {
  if (!Number.isFinite(value)) return String(value);
  if (unit === "ns/s") return percent(value / 1e9);
  if (unit.endsWith("/s")) return `${quantity(value, unit.slice(0, -2))}/s`;
  if (unit === "ratio") return percent(value);
  if (unit === "ns") return duration(value);
  if (unit === "bytes") return scaled(value, 1024, [" B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB"]);
  if (unit === "timestamp" && value > 1e18 && value < 9e18) return time(BigInt(value), 0);
  return scaled(value, 1000, ["", "k", "M", "G", "T", "P", "E"]) + (unit && ` ${unit}`);
}

/** "1 host", "2,000 hosts".
 * @param {number | bigint} count @param {string} [noun] */
export const counted = (count, noun) =>
  count.toLocaleString("en-US") + (noun ? ` ${noun}${Number(count) === 1 ? "" : "s"}` : "");

/** Sorts "web-2" before "web-10". */
export const byName = new Intl.Collator("en", { numeric: true }).compare;
