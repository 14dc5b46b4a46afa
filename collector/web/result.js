// Shows the result of any query, as a table or a chart.
import { Chart, ChartGroup } from "./chart.js";
import { div, el, meter, span, table } from "./dom.js";
import { byName, counted, greatest, least, quantity, time } from "./format.js";
import { bounded } from "./range.js";
import { lineOf } from "./series.js";

/** @typedef {import("./rpc.js").Result} Result */
/** @typedef {import("./rpc.js").Value} Value */

const MOST_TABLE_ROWS = 1000;
const MOST_LINES = 8;
const MOST_BARS = 40;
const LONGEST_UNBROKEN = 40;

/** A column, or a function of it alone that keeps its unit.
 * @param {string} names */
const kept = (names) =>
  new RegExp(
    `^((\\w+\\.)?(${names})|(min|max|avg|sum|total|percentile)\\((\\w+\\.)?(${names})(,[\\d. ]+)?\\))$`,
    "i",
  );

/** For a column that does not come straight from a table, as on the command line.
 * @type {[RegExp, string][]} */
const GUESSES = [
  [kept("ts|\\w+_ts|\\w+_seen|bucket|now\\(\\)|(ago|bucket)\\([^()]*\\)"), "MEANING_TIMESTAMP"],
  [kept("dur|\\w+_dur|\\w+_ns"), "MEANING_DURATION"],
  [kept("bytes|\\w+_bytes"), "MEANING_BYTES"],
  [kept("rate"), "MEANING_RATE"],
  [kept("value|min|max|avg|last|delta"), "MEANING_QUANTITY"],
];

/** @param {Value} value */
const isNumber = (value) => typeof value === "number" || typeof value === "bigint";

/** What is known of each column.
 * @param {Result} result */
function describe({ columns, rows, units }) {
  const shared = new Set(units.values()).size === 1 ? [...units.values()][0] : undefined;
  const nameAt = columns.findIndex(({ name }) => name === "name");
  const unitAt = columns.findIndex(({ meaning }) => meaning === "MEANING_UNIT");
  return columns.map(({ name, meaning: told }, index) => {
    const meaning = told ?? GUESSES.find(([pattern]) => pattern.test(name))?.[1];
    const values = rows.map((row) => row[index]).filter((value) => value !== null);
    const isNumeric = values.length > 0 && values.every(isNumber);
    const isTime =
      meaning === "MEANING_TIMESTAMP" &&
      values.every((value) => typeof value === "bigint" && (told || value > 10n ** 18n));
    /** Undefined if it is not known.
     * @param {Value[]} row */
    const unitIn = (row) => {
      if (meaning === "MEANING_DURATION") return "ns";
      if (meaning === "MEANING_BYTES") return "bytes";
      if (meaning !== "MEANING_QUANTITY" && meaning !== "MEANING_RATE") return undefined;
      const unit = unitAt >= 0 ? row[unitAt] : (units.get(String(row[nameAt])) ?? shared);
      return typeof unit === "string" ? unit + (meaning === "MEANING_RATE" ? "/s" : "") : undefined;
    };
    return { name: name ?? "", index, isNumeric, isTime, unitIn };
  });
}

/** @typedef {ReturnType<typeof describe>[number]} Described */

/** @param {Described} column @param {Value[]} row */
function readable(column, row) {
  const value = row[column.index];
  const unit = column.unitIn(row);
  if (typeof value === "bigint" && column.isTime) return time(value);
  if (typeof value === "bigint" && !unit) return unit === "" ? counted(value) : String(value);
  if (isNumber(value) && unit !== undefined) return quantity(Number(value), unit);
  return typeof value === "number" && Math.abs(value) < 1e6
    ? String(Number(value.toPrecision(6)))
    : String(value);
}

/** @param {Result} result @param {boolean} isExact */
export function asTable(result, isExact) {
  const columns = describe(result);
  const rows = result.rows.slice(0, MOST_TABLE_ROWS).map((row) =>
    columns.map((column) => {
      const value = row[column.index];
      if (value === null) return span("faint", "–");
      if (typeof value === "string") return value.length > 2000 ? `${value.slice(0, 2000)}…` : value;
      return el("span", { title: String(value) }, isExact ? String(value) : readable(column, row));
    }),
  );
  /** @param {number} index */
  const isShort = (index) =>
    result.rows.slice(0, MOST_TABLE_ROWS).every((row) => String(row[index]).length <= LONGEST_UNBROKEN);
  const heads = columns.map(({ name, index, isNumeric, isTime }) => ({
    title: name,
    class: isNumeric && !isTime ? "number" : isShort(index) ? "whole" : undefined,
  }));
  const note =
    result.rows.length > rows.length &&
    div("faint small", `The first ${counted(rows.length, "row")} are shown.`);
  return div("card scroll results", table(heads, rows), note);
}

/** A line for each number column and each combination of the text columns. Lines in another unit than
 * the first are left out.
 * @param {Result} result @param {Described} when @param {Described[]} numbers @param {Described[]} texts */
function overTime({ rows }, when, numbers, texts) {
  const timed = rows.filter((row) => row[when.index] !== null);
  const unit = numbers[0].unitIn(timed[0]);
  /** @type {Map<string, import("./series.js").Point[]>} */
  const byLine = new Map();
  for (const row of timed) {
    for (const column of numbers.filter((each) => each.unitIn(row) === unit)) {
      const value = Number(row[column.index] ?? Number.NaN);
      const words = [
        ...texts.map(({ index }) => row[index]),
        (numbers.length > 1 || texts.length === 0) && column.name,
      ];
      const name = words.filter(Boolean).join(" ");
      if (!byLine.has(name)) byLine.set(name, []);
      if (Number.isFinite(value))
        byLine.get(name)?.push({ ts: /** @type {bigint} */ (row[when.index]), value });
    }
  }
  const lines = [...byLine]
    .sort(([a], [b]) => byName(a, b))
    .slice(0, MOST_LINES)
    .map(([name, points]) =>
      lineOf(
        name,
        points.sort((a, b) => Number(a.ts - b.ts)),
        1n,
      ),
    );
  const times = timed.map((row) => /** @type {bigint} */ (row[when.index]));
  const since = times.reduce(least);
  const note =
    byLine.size > lines.length ? `the first ${lines.length} of ${counted(byLine.size, "line")}` : undefined;
  /** @param {import("./range.js").Range} range */
  const show = (range) => chart.show({ range, lines, unit: unit ?? "", gaps: [], marks: [], note });
  const chart = new Chart(new ChartGroup(show), 340);
  show(bounded(since, times.reduce(greatest) - since));
  return div("card", chart.element);
}

/** @param {Result} result @param {Described} number @param {Described[]} texts */
function asBars({ rows }, number, texts) {
  const shown = rows.slice(0, MOST_BARS);
  const values = shown
    .map((row) => Number(row[number.index]))
    .map((value) => (Number.isFinite(value) ? value : 0));
  const low = Math.min(0, ...values);
  const whole = Math.max(0, ...values) - low || 1;
  const cells = shown.flatMap((row, i) => [
    span(
      "clip",
      texts
        .map(({ index }) => row[index])
        .filter(Boolean)
        .join(" ") || String(i + 1),
    ),
    meter((Math.min(values[i], 0) - low) / whole, Math.abs(values[i]) / whole),
    span("number", row[number.index] === null ? "–" : readable(number, row)),
  ]);
  const note =
    rows.length > shown.length &&
    span("faint small", `, the first ${shown.length} of ${counted(rows.length)}`);
  return div("card stack", el("h3", {}, number.name, note), div("bars", ...cells));
}

/** Over time if a column is a time, and else as bars.
 * @param {Result} result */
export function asChart(result) {
  const columns = describe(result);
  const when = columns.find((column) => column.isTime && column.isNumeric);
  const numbers = columns.filter(
    (column) => column.isNumeric && !column.isTime && !/(^|_)[pt]?id$/.test(column.name),
  );
  const texts = columns.filter((column) => !column.isNumeric);
  if (numbers.length === 0)
    return div("card faint", "A chart needs a column of numbers, and a time or a name beside it.");
  return when ? overTime(result, when, numbers, texts) : asBars(result, numbers[0], texts);
}
