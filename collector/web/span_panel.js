// Beside the timeline: a span's details, its critical path, and why it was slow.
import { button, div, el, facts, fill, meter, named, prose, span } from "./dom.js";
import { duration, percent, time } from "./format.js";
import { change, here, integerIn, link } from "./place.js";
import { pinned } from "./range.js";
import { CallError, query } from "./rpc.js";
import { framing } from "./track_canvas.js";

/** @typedef {import("./rpc.js").Row} Row */

const MOST_STEPS = 200;

const QUESTIONS = [
  ["path", "Critical path"],
  ["why", "Why was it slow?"],
];

/** The address that frames a span, with its host among those shown.
 * @param {Row} row with id, host, ts and dur */
function linkToSpan(row) {
  const host = [...new Set([...here().params.getAll("host"), row.host])];
  return link("timeline", {
    ...pinned(framing(row.ts, row.dur ?? 0n)),
    host,
    span: row.id,
    event: null,
    ask: null,
  });
}

/** @param {bigint} id @param {AbortSignal} signal @returns {Promise<Row | undefined>} */
const readSpan = async (id, signal) =>
  (await query("SELECT * FROM spans WHERE id = ?1 LIMIT 1", [id], signal))[0];

/** SQLite takes them apart, because JSON.parse would round their integers.
 * @param {string | null} json @param {AbortSignal} signal @returns {Promise<[string, string][]>} */
async function readArguments(json, signal) {
  const rows = await query(
    `SELECT ifnull(key, 'args') AS key, CASE WHEN type IN ('true', 'false', 'null') THEN type
       WHEN type = 'integer' AND typeof(value) = 'real' THEN ?1 -> fullkey ELSE value END AS value
     FROM json_each(iif(json_valid(?1), ?1, json_quote(?1))) WHERE ?1 IS NOT NULL LIMIT 200`,
    [json],
    signal,
  );
  return rows.map(({ key, value }) => [
    String(key),
    /_ns$/.test(key) && typeof value === "bigint" ? duration(value) : String(value),
  ]);
}

/** @param {Row} row @param {AbortSignal} signal */
async function details(row, signal) {
  const isSpan = "parent_id" in row;
  const [args, parent, [used]] = await Promise.all([
    readArguments(row.args, signal),
    isSpan && row.parent_id !== null ? readSpan(row.parent_id, signal) : undefined,
    isSpan ? query("SELECT * FROM span_time(?1)", [row.id], signal) : [],
  ]);
  const isKnown = used !== undefined && used.unknown_ns < row.dur;
  return [
    facts([
      [
        "Host",
        el(
          "a",
          {
            href: link("host", {
              host: row.host,
              ...pinned(framing(row.ts - 30_000_000_000n, (row.dur ?? 0n) + 60_000_000_000n)),
            }),
          },
          row.host,
        ),
      ],
      [isSpan ? "Category" : "Class", row.category ?? row.class],
      ["Start", time(row.ts, 9)],
      [
        "Duration",
        isSpan &&
          (row.dur === null ? "still open" : el("span", { title: `${row.dur} ns` }, duration(row.dur))),
      ],
      ["Running", isKnown && duration(used.running_ns)],
      ["Preempted", isKnown && duration(used.preempted_ns)],
      ["Blocked", isKnown && duration(used.blocked_ns)],
      ["Thread", row.pid !== null && `${row.tid ?? "–"} of process ${row.pid}`],
      ["Parent", parent && el("a", { href: linkToSpan(parent) }, parent.name)],
      ["Id", String(row.id)],
    ]),
    args.length > 0 && div("stack tight", el("h3", {}, "Arguments"), facts(args)),
  ];
}

/** @param {Row[]} steps of `critical_path` */
function waterfall(steps) {
  if (steps.length === 0) return [div("faint", "A span has a critical path once it has ended.")];
  /** @type {bigint} */
  const start = steps[0].ts;
  /** @type {bigint} */
  const end = steps[steps.length - 1].ts + steps[steps.length - 1].dur;
  const length = end - start;
  const host = [...new Set([...here().params.getAll("host"), ...steps.map((step) => step.host)])];
  const shortest = steps.map((step) => step.share).sort((a, b) => b - a)[MOST_STEPS - 1] ?? 0;
  const items = steps
    .filter((step) => step.share >= shortest)
    .slice(0, MOST_STEPS)
    .map((step) =>
      el(
        "li",
        {},
        div(
          "row",
          span(
            "grow clip",
            step.kind === "self" ? step.name : `${step.kind} to ${step.name}`,
            span("faint", ` ${step.host}`),
          ),
          span("", duration(step.dur)),
          span("faint", percent(step.share)),
        ),
        meter(Number(step.ts - start) / Number(length || 1n), step.share),
      ),
    );
  return [
    el("p", {}, steps[0].summary),
    el("a", { href: link("timeline", { ...pinned(framing(start, length)), host }) }, "Frame the whole path"),
    el("ol", { class: "steps small" }, ...items),
    steps.length > items.length &&
      div("faint small", `These are the longest ${items.length} of ${steps.length} steps.`),
  ];
}

/** @param {Row[]} rows of `why` @param {AbortSignal} signal */
async function verdict(rows, signal) {
  /** @param {Row} row */
  const cause = async (row) => {
    const worst = row.example_id === null ? undefined : await readSpan(row.example_id, signal);
    const evidence = (row.evidence ?? "").split("\n").filter(Boolean);
    return div(
      "stack tight",
      el("h3", {}, `${row.rank}. ${row.summary}`),
      meter(0, row.share),
      el(
        "ul",
        { class: "evidence small" },
        ...evidence.map((/** @type {string} */ line) => el("li", {}, line)),
      ),
      worst && el("a", { class: "small", href: linkToSpan(worst) }, "See the worst"),
    );
  };
  const overall = rows.find((row) => row.kind === "verdict");
  const caveats = await query(
    "SELECT summary FROM caveats(?1, ?1 + ?2 + 1, ?3) WHERE summary IS NOT NULL AND ?1 IS NOT NULL",
    [overall?.ts, overall?.dur, overall?.path_hosts],
    signal,
  );
  return [
    el("p", {}, el("b", {}, overall?.summary)),
    ...(await Promise.all(rows.filter((row) => row.kind === "cause").map(cause))),
    ...[...rows.filter((row) => row.kind === "note"), ...caveats].map((row) =>
      div("faint small", prose(row.summary)),
    ),
  ];
}

export class SpanPanel {
  element = el("aside", { class: "card stack detail", hidden: true, "aria-label": "Details" });
  /** What it shows, which needs no loading again. */
  key = "";
  /** @type {Row | undefined} */
  row = undefined;
  /** @type {Row[]} */
  path = [];

  /** @param {URLSearchParams} params @param {AbortSignal} signal */
  async load(params, signal) {
    const [spanId, eventId, ask] = [integerIn(params, "span"), integerIn(params, "event"), params.get("ask")];
    const key = [spanId, eventId, ask, ...params.getAll("host")].join("\n");
    if (key === this.key) return;
    const row =
      spanId !== null
        ? await readSpan(spanId, signal)
        : eventId !== null
          ? (await query("SELECT * FROM events WHERE id = ?1 LIMIT 1", [eventId], signal))[0]
          : undefined;
    this.row = row;
    this.path = [];
    const answer = div("stack", ask !== null && div("faint", "Working it out…"));
    if (row) this.showRow(row, ask, answer, await details(row, signal));
    else fill(this.element, div("faint", "That span is not in the store. Retention may have deleted it."));
    this.element.hidden = spanId === null && eventId === null;
    if (row && spanId !== null && ask !== null) fill(answer, ...(await this.answer(row, ask, signal)));
    this.key = key;
  }

  /** @param {Row} row @param {string | null} ask @param {HTMLElement} answer @param {import("./dom.js").Child[]} parts */
  showRow(row, ask, answer, parts) {
    const focused = this.element.contains(document.activeElement)
      ? document.activeElement?.textContent
      : null;
    const asked = ask === "why-all" ? "why" : ask;
    const questions = QUESTIONS.map(([name, text]) =>
      button(text, () => change({ ask: asked === name ? null : name }), {
        class: "small",
        "aria-pressed": String(asked === name),
      }),
    );
    this.key = "";
    fill(
      this.element,
      div(
        "row",
        el("h2", { class: "grow" }, row.name),
        button("✕", () => change({ span: null, event: null, ask: null }), {
          class: "quiet",
          ...named("Close"),
        }),
      ),
      "parent_id" in row && div("row", ...questions),
      ask !== null && answer,
      ...parts,
    );
    questions.find((question) => question.textContent === focused)?.focus();
  }

  /** @param {Row} row @param {string} ask @param {AbortSignal} signal */
  async answer(row, ask, signal) {
    try {
      if (ask === "path") {
        this.path = await query("SELECT * FROM critical_path(?1)", [row.id], signal);
        return waterfall(this.path);
      }
      const subject = ask === "why" ? row.id : row.name;
      const all = el("a", { href: link("timeline", { ask: "why-all" }) }, "Ask it of all spans of this name");
      const parts = await verdict(await query("SELECT * FROM why(?1)", [subject], signal), signal);
      return [...parts, ask === "why" && all];
    } catch (error) {
      if (error instanceof CallError && !["unavailable", "unauthenticated"].includes(error.code)) {
        return [div("error", error.message)];
      }
      throw error;
    }
  }
}
