// One host: a chart of each space, and what is missing from them.
import { Chart, ChartGroup } from "./chart.js";
import { div, el, offer, refill, select, span, table } from "./dom.js";
import { byName, counted, duration, greatest, MINUTE, MS, time } from "./format.js";
import { hostField, hostIn, hostNames, labelsOf, noHosts, stateBadge, unknownHost } from "./hosts.js";
import { change, here, link } from "./place.js";
import { extentOfSamples, pinned, REFRESH_MS, rangeIn, stepFor } from "./range.js";
import { query } from "./rpc.js";
import { readLines, shortName, streamsOf, unitOf } from "./series.js";

/** @typedef {import("./series.js").Stream} Stream */
/** @typedef {import("./rpc.js").Row} Row */

const MOST_LINES = 8;
const POINTS = 400;
const LISTED_GAPS = 20;

// The gap of a host that is still away has no `dur`.
const GAPS = `SELECT ts, ifnull(dur, now() - ts) AS dur, source, count, reason FROM gaps
              WHERE host = ?1 AND ts < ?3 AND ifnull(ts + dur, now()) >= ?2 ORDER BY ts DESC LIMIT 500`;
const MARKS =
  "SELECT ts, name FROM events WHERE class = 'mark' AND ts >= ?1 AND ts < ?2 ORDER BY ts LIMIT 200";
const SOURCES = `SELECT source, state, reason FROM sources WHERE host = ?1 AND state NOT IN ('ok', 'off')
                 ORDER BY state = 'partial', source`;

/** Gaps under these sources may have taken any counter's samples. */
const WIDE_SOURCES = ["agent", "spool", "store"];

class Card {
  title = el("h2", { class: "clip" });
  about = div("faint small clip");
  tiles = el("a", { class: "small" }, "Tiles");
  picker = select((name) => {
    const others = here()
      .params.getAll("show")
      .filter((other) => other.split(".")[0] !== name.split(".")[0]);
    change({ show: [...others, name] }, { replace: true });
  });

  /** @param {ChartGroup} group */
  constructor(group) {
    this.chart = new Chart(group, 160);
    this.element = el(
      "section",
      { class: "card stack tight" },
      div("row", this.title, this.picker, span("grow"), this.tiles),
      this.about,
      this.chart.element,
    );
  }

  /** @param {string} host @param {Stream} stream @param {Stream[] | null} siblings to choose among */
  describe(host, stream, siblings) {
    refill(
      this.title,
      siblings
        ? el(
            "a",
            { href: link("host", { space: stream.space }), title: "Chart every stream of it" },
            stream.space,
          )
        : stream.name,
    );
    refill(this.about, stream.description || stream.space_description || "\u00a0");
    this.about.title = stream.description;
    this.picker.hidden = siblings === null;
    this.picker.ariaLabel = `Stream of ${stream.space}`;
    offer(
      this.picker,
      (siblings ?? []).map((other) => ({ value: other.name, text: shortName(other) })),
      stream.name,
    );
    this.tiles.href = link("tiles", { host, counter: stream.name });
  }
}

/** A host that is gone, or was imported, is shown where its samples are.
 * @param {Row} host @param {AbortSignal} signal @returns {Promise<import("./range.js").Extent>} */
async function extentOf(host, signal) {
  if (host.last_seen === null) {
    const [own] = await query(
      "SELECT min(ts) AS first, max(ts) AS last FROM samples WHERE host = ?1",
      [host.host],
      signal,
    );
    if (own.last !== null) return { first: own.first, last: own.last + 1n, isLive: false };
  }
  const all = await extentOfSamples(signal);
  const isLongGone = host.last_seen !== null && host.last_seen < all.last - 10n * MINUTE;
  return isLongGone ? { first: all.first, last: host.last_seen, isLive: false } : all;
}

/** @param {Row} host */
function heading(host) {
  const machine = [
    host.cpus && counted(host.cpus, "CPU"),
    host.cpu_model,
    host.kernel && `Linux ${host.kernel}`,
  ];
  return [
    el("h1", {}, host.host),
    stateBadge(host.state),
    host.state !== "live" && host.last_seen !== null && span("faint", `since ${time(host.last_seen, 0)}`),
    ...labelsOf(host.labels).map((label) => span("chip", label)),
    span("faint small", machine.filter(Boolean).join(" · ")),
  ];
}

/** @param {Row[]} sources @param {Row[]} gaps */
function missing(sources, gaps) {
  const unread = sources.map((row) => [
    row.source,
    span(row.state === "partial" ? "faint" : "bad", row.state),
    row.reason,
  ]);
  const lost = gaps
    .slice(0, LISTED_GAPS)
    .map((gap) => [
      time(gap.ts),
      duration(gap.dur),
      gap.source,
      gap.count === null ? "unknown" : counted(gap.count),
      gap.reason,
    ]);
  const gapColumns = [
    { title: "Gap from", class: "whole" },
    { title: "For", class: "number" },
    { title: "Source" },
    { title: "Lost", class: "number" },
    { title: "Why" },
  ];
  return [
    lost.length > 0 && table(gapColumns, lost),
    unread.length > 0 &&
      table([{ title: "Source" }, { title: "State" }, { title: "Why, and the mend" }], unread),
  ];
}

/** @returns {import("./place.js").View} */
export function hostView() {
  const group = new ChartGroup((range) => change(pinned(range)));
  /** By space or, within one space, by counter.
   * @type {Map<string, Card>} */
  let cards = new Map();
  const field = hostField("Go to host", (host) => change({ host }));
  const head = div("row roomy");
  const links = div("row wide");
  const missingTitle = el("summary");
  const missingBody = div("stack scroll small");
  const missingCard = el("details", { class: "card" }, missingTitle, missingBody);
  const grid = div("charts");
  const noCounters = div("card faint", "This host has sent no counters. Its spans are on the timeline.");

  /** @param {string} host @param {Stream[]} streams @param {URLSearchParams} params @returns {[Card, Stream][]} */
  function arrange(host, streams, params) {
    const within = streams.filter((stream) => stream.space === params.get("space"));
    const before = cards;
    cards = new Map();
    /** @type {[Card, Stream][]} */
    const shown = [];
    for (const first of within.length > 0 ? within : streams) {
      const key = within.length > 0 ? `${first.name} ` : first.space;
      if (cards.has(key)) continue;
      const siblings = within.length > 0 ? null : streams.filter((stream) => stream.space === first.space);
      const stream =
        siblings?.find(({ name }) => params.getAll("show").includes(name)) ??
        siblings?.find(({ leads }) => leads) ??
        first;
      const card = before.get(key) ?? new Card(group);
      card.describe(host, stream, siblings);
      cards.set(key, card);
      shown.push([card, stream]);
    }
    group.charts = new Set(shown.map(([card]) => card.chart));
    if (shown.length !== before.size || shown.some(([card], i) => grid.children[i] !== card.element)) {
      grid.replaceChildren(...shown.map(([card]) => card.element));
    }
    refill(
      links,
      within.length > 0 && el("a", { href: link("host", { space: null }) }, "All spaces"),
      el("a", { href: link("timeline", { host }) }, "Timeline"),
    );
    return shown;
  }

  /** @param {Row[]} sources @param {Row[]} gaps */
  function showMissing(sources, gaps) {
    missingCard.hidden = sources.length + gaps.length === 0;
    refill(
      missingTitle,
      gaps.length > 0 && el("b", { class: "bad" }, `${counted(gaps.length, "gap")} in this range. `),
      sources.length > 0 && el("b", {}, "What could not be read: "),
      span("faint", sources.map((row) => row.source).join(", ")),
    );
    refill(missingBody, ...missing(sources, gaps));
  }

  return {
    element: div("stack", div("row wide", head, links, field.element), missingCard, noCounters, grid),
    async load(params, signal) {
      const names = await hostNames(signal);
      if (names.length === 0) return { instead: noHosts(), againMs: REFRESH_MS };
      const name = hostIn(params, names);
      const [host] = await query("SELECT * FROM hosts WHERE host = ?1", [name], signal);
      if (host === undefined) return { instead: unknownHost(name) };
      change({ host: name }, { replace: true, quiet: true });
      const range = rangeIn(params, await extentOf(host, signal), 15n * MINUTE);
      const [streams, sources, gaps, marks] = await Promise.all([
        streamsOf([name], signal),
        query(SOURCES, [name], signal),
        query(GAPS, [name, range.since, range.until], signal),
        query(MARKS, [range.since, range.until], signal),
      ]);
      field.show(names, "");
      refill(head, ...heading(host));
      showMissing(sources, gaps);
      noCounters.hidden = streams.length > 0;
      const step = greatest(stepFor(range, POINTS), host.last_seen === null ? 1n : MS);
      const drawn = arrange(name, streams, params).map(async ([card, stream]) => {
        const { lines, total } = await readLines(
          stream,
          { range, step, by: "tile", host: name, most: MOST_LINES },
          signal,
        );
        card.chart.show({
          range,
          lines: lines.sort((a, b) => byName(a.name, b.name)),
          unit: unitOf(stream),
          marks: /** @type {import("./chart.js").Mark[]} */ (marks),
          gaps: gaps
            .filter((gap) => gap.source === stream.space || WIDE_SOURCES.includes(gap.source))
            .map(({ ts, dur, reason }) => ({ ts, dur, text: `Gap: ${reason}` })),
          note: total > lines.length ? `the highest ${lines.length} of ${counted(total)}` : undefined,
        });
      });
      await Promise.all(drawn);
      return { range, title: name, againMs: range.isLive ? REFRESH_MS : undefined };
    },
  };
}
