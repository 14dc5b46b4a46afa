// An editor for SQL, with the schema and the cookbook's queries beside it.
import { button, div, download, el, fill, span } from "./dom.js";
import { counted, duration } from "./format.js";
import { change } from "./place.js";
import { asChart, asTable } from "./result.js";
import { CallError, post, query, run } from "./rpc.js";

const MOST_ROWS = 50_000;
const FIRST_QUERY = "SELECT host, state, last_seen, cpus, kernel\nFROM hosts\nORDER BY host";

/** Each heading of docs/cookbook.md, with the query under it.
 * @param {AbortSignal} signal */
async function readCookbook(signal) {
  const text = await (await fetch("cookbook.md", { signal })).text();
  return text.split(/^## /m).flatMap((section) => {
    const sql = /^```sql\n(.*?)\n```/ms.exec(section)?.[1];
    return sql ? [{ title: section.split("\n")[0].replaceAll("`", ""), sql }] : [];
  });
}

/** @returns {import("./place.js").View} */
export function sqlView() {
  /** @type {{sql: string, result: import("./rpc.js").Result} | null} */
  let answered = null;
  /** Another site's link may fill the editor, but only the user may run that. */
  let mayRun = !("foreign" in document.documentElement.dataset);
  let stopper = new AbortController();

  const editor = el("textarea", {
    "aria-label": "SQL",
    spellcheck: "false",
    autocapitalize: "off",
    rows: "8",
  });
  const reference = el("aside", { class: "card stack reference" });
  const status = el("span", { class: "faint small grow", role: "status" });
  const output = div("stack");
  const stop = button("Stop", () => stopper.abort(), { hidden: true });
  const asTableButton = button("Table", () => change({ as: null }, { replace: true }));
  const asChartButton = button("Chart", () => change({ as: "chart" }, { replace: true }));
  /** @type {HTMLInputElement} */
  const exact = el("input", {
    type: "checkbox",
    change: () => change({ exact: exact.checked ? "1" : null }, { replace: true }),
  });

  /** @param {string} sql */
  function start(sql) {
    mayRun = true;
    answered = null;
    change({ q: sql });
  }

  async function saveCsv() {
    try {
      download(await (await post("query", { Accept: "text/csv" }, editor.value)).blob(), "telemark.csv");
    } catch (error) {
      fill(
        status,
        span(
          "error",
          `No file was saved: ${error instanceof CallError ? error.message : "the result was cut short"}.`,
        ),
      );
    }
  }

  /** @param {string} word */
  const inserter = (word) =>
    button(
      word,
      () => {
        editor.setRangeText(word, editor.selectionStart, editor.selectionEnd, "end");
        editor.focus();
      },
      { class: "pick" },
    );

  /** @param {AbortSignal} signal */
  async function showReference(signal) {
    const rows = await query("SELECT kind, name, column FROM schema", [], signal);
    const recipes = await readCookbook(signal);
    const tables = [...new Set(rows.filter((row) => row.kind === "table").map((row) => row.name))].sort();
    /** @param {string} title @param {string[]} words */
    const folded = (title, words) =>
      el(
        "details",
        { class: "small" },
        el("summary", {}, el("code", {}, title)),
        div("columns", ...words.map(inserter)),
      );
    /** @param {string} title @param {HTMLElement[]} items */
    const section = (title, items) =>
      el("details", { open: true }, el("summary", {}, el("b", {}, title)), ...items);
    fill(
      reference,
      section(
        "Cookbook",
        recipes.map(({ title, sql }) => button(title, () => start(sql), { class: "pick" })),
      ),
      section("Schema", [
        ...tables.map((name) =>
          folded(
            name,
            rows.filter((row) => row.kind === "table" && row.name === name).map((row) => row.column),
          ),
        ),
        folded("functions", [
          ...new Set(rows.filter((row) => row.kind === "function").map((row) => `${row.name}()`)),
        ]),
      ]),
    );
  }

  /** @param {string} sql @param {AbortSignal} signal */
  async function answer(sql, signal) {
    const own = new AbortController();
    const began = performance.now();
    stopper = own;
    signal.addEventListener("abort", () => own.abort());
    stop.hidden = false;
    fill(status, "Running…");
    try {
      const result = await run(sql, [], own.signal, MOST_ROWS);
      answered = { sql, result };
      const rows = `${result.isCut ? "Stopped after " : ""}${counted(result.rows.length, "row")}`;
      fill(
        status,
        `${rows} in ${duration((performance.now() - began) * 1e6)}${result.isCut ? ". CSV has them all." : ""}`,
      );
    } catch (error) {
      signal.throwIfAborted();
      fill(status, own.signal.aborted && "Stopped.");
      const isOwn = error instanceof CallError && !["unauthenticated", "unavailable"].includes(error.code);
      fill(output, isOwn && el("div", { class: "card error", role: "alert" }, error.message));
      if (!isOwn && !own.signal.aborted) throw error;
    } finally {
      if (stopper === own) stop.hidden = true;
    }
  }

  editor.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) start(editor.value);
  });
  const controls = div(
    "row",
    button("Run", () => start(editor.value), { class: "primary", title: "Ctrl-Enter" }),
    stop,
    status,
    el("label", {}, exact, "Exact values"),
    asTableButton,
    asChartButton,
    button("CSV", saveCsv, { title: "Download every row" }),
  );

  return {
    element: div("beside", reference, div("stack grow", editor, controls, output)),
    async load(params, signal) {
      if (reference.childElementCount === 0) await showReference(signal);
      const sql = params.get("q") ?? FIRST_QUERY;
      const isChart = params.get("as") === "chart";
      exact.checked = params.has("exact");
      asTableButton.ariaPressed = String(!isChart);
      asChartButton.ariaPressed = String(isChart);
      if (answered?.sql !== sql) {
        answered = null;
        editor.value = sql;
        if (mayRun || sql === FIRST_QUERY) await answer(sql, signal);
        else fill(status, "This query came from a link on another site. Read it, and then press Run.");
      }
      const result = /** @type {{result: import("./rpc.js").Result} | null} */ (answered)?.result;
      if (result) {
        const warnings = result.warnings.map((warning) => div("card bad", warning));
        const empty =
          result.rows.length === 0 &&
          div("card faint", "No rows. Check the names and the time range in the query.");
        fill(output, ...warnings, empty || (isChart ? asChart(result) : asTable(result, exact.checked)));
      }
      return {};
    },
  };
}
