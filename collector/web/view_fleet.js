// The fleet: every host's health and gaps, and a heatmap of one counter.
import { button, div, el, offer, refill, select, span, table } from "./dom.js";
import { byName, counted, duration, greatest, MINUTE, quantity, SECOND } from "./format.js";
import { Heatmap } from "./heatmap.js";
import { labelsOf, noHosts, stateBadge } from "./hosts.js";
import { change, link, visit } from "./place.js";
import { extentOfSamples, REFRESH_MS, rangeIn, stepFor } from "./range.js";
import { query } from "./rpc.js";
import { asChoices, lineOf, readLines, streamsOf, unitOf } from "./series.js";

const PAGE_ROWS = 50;
const COLUMNS = 150;

const HOSTS = `
  WITH lost AS MATERIALIZED (
         SELECT host, count(*) AS gaps FROM gaps WHERE ts < ?2 AND ifnull(ts + dur, now()) >= ?1 GROUP BY host),
       unread AS MATERIALIZED (
         SELECT host, group_concat(source, ', ') AS unread FROM sources
         WHERE state NOT IN ('ok', 'off') GROUP BY host)
  SELECT host, state, now() - last_seen AS quiet, labels, ifnull(gaps, 0) AS gaps, unread
  FROM hosts LEFT JOIN lost USING (host) LEFT JOIN unread USING (host)`;

/** A row of HOSTS, with its line of the heatmap.
 * @typedef {{host: string, state: string, quiet: bigint | null, labels: string, gaps: bigint, unread: string | null,
 *   line: import("./series.js").Line, mean: number}} Host */

/** Greater comes first.
 * @type {Map<string, [string, (host: Host) => number]>} */
const ORDERS = new Map([
  ["health", ["Trouble first", (host) => (host.state === "silent" ? 2 : host.gaps > 0n ? 1 : 0)]],
  ["name", ["Name", () => 0]],
  ["high", ["Highest first", (host) => host.mean]],
  ["low", ["Lowest first", (host) => -host.mean]],
]);

/** @param {Host[]} hosts */
function totals(hosts) {
  /** @param {string} title @param {number} count @param {string} tone */
  const stat = (title, count, tone) =>
    div("card stat", el("b", { class: count > 0 ? tone : "faint" }, counted(count)), span("faint", title));
  /** @param {string} state */
  const inState = (state) => hosts.filter((host) => host.state === state).length;
  return [
    stat(hosts.length === 1 ? "host" : "hosts", hosts.length, ""),
    stat("live", inState("live"), "good"),
    stat("silent", inState("silent"), "bad"),
    stat("stopped", inState("stopped"), ""),
    stat("with gaps", hosts.filter((host) => host.gaps > 0n).length, "bad"),
  ];
}

/** @param {Host[]} hosts @param {import("./series.js").Stream | undefined} stream */
function hostTable(hosts, stream) {
  const columns = [
    { title: "Host" },
    { title: "State" },
    { title: "Last heard", class: "number" },
    { title: stream ? `Mean ${stream.name}` : "", class: "number" },
    { title: "Gaps", class: "number" },
    { title: "Not fully read", class: "apart" },
    { title: "Labels" },
  ];
  const rows = hosts.map((host) => [
    el("a", { class: "whole", href: link("host", { host: host.host }) }, host.host),
    stateBadge(host.state),
    host.quiet === null
      ? "–"
      : host.quiet < 2n * SECOND
        ? "just now"
        : `${duration(host.quiet).replace(/\.\d+/, "")} ago`,
    stream && !Number.isNaN(host.mean) ? quantity(host.mean, unitOf(stream)) : "–",
    span(host.gaps > 0n ? "bad" : "faint", counted(host.gaps)),
    span("faint", host.unread),
    div("row", ...labelsOf(host.labels).map((label) => span("chip", label))),
  ]);
  return table(columns, rows);
}

/** @returns {import("./place.js").View} */
export function fleetView() {
  /** @type {{hosts: Host[], stream?: import("./series.js").Stream, range: import("./range.js").Range} | null} */
  let loaded = null;
  let shownRows = PAGE_ROWS;
  const stats = div("row");
  const counter = select((name) => change({ counter: name }));
  const about = span("faint small roomy");
  const order = select((sort) => refine({ sort }));
  const filter = el("input", {
    type: "search",
    placeholder: "Name, state or label",
    "aria-label": "Filter hosts",
  });
  const heatmap = new Heatmap((host) => visit(link("host", { host })));
  const list = div("scroll");
  const more = button("Show more", () => {
    shownRows += 4 * PAGE_ROWS;
    arrange();
  });
  const count = span("faint small");
  const mapCard = div(
    "card stack",
    div("row wide", el("label", {}, "Counter", counter), about),
    heatmap.surface.element,
    heatmap.legend,
  );
  filter.addEventListener("input", () => refine({ filter: filter.value || null }));

  /** Neither filtering nor sorting needs the collector.
   * @param {import("./place.js").Changes} changes */
  function refine(changes) {
    change(changes, { replace: true, quiet: true });
    arrange();
  }

  function arrange() {
    if (loaded === null) return;
    const words = filter.value.toLowerCase().split(/\s+/);
    const rank = ORDERS.get(order.value)?.[1] ?? (() => 0);
    /** @param {Host} host */
    const place = (host) => (Number.isNaN(rank(host)) ? -Number.MAX_VALUE : rank(host));
    const hosts = loaded.hosts
      .filter((host) => {
        const text = [host.host, host.state, ...labelsOf(host.labels)].join(" ").toLowerCase();
        return words.every((word) => text.includes(word));
      })
      .sort((a, b) => place(b) - place(a) || byName(a.host, b.host));
    mapCard.hidden = loaded.stream === undefined || hosts.length === 0;
    if (loaded.stream)
      heatmap.show(
        hosts.map((host) => host.line),
        loaded.range,
        unitOf(loaded.stream),
      );
    refill(
      list,
      hosts.length > 0 ? hostTable(hosts.slice(0, shownRows), loaded.stream) : "No host matches the filter.",
    );
    refill(count, `${counted(Math.min(shownRows, hosts.length))} of ${counted(loaded.hosts.length, "host")}`);
    more.hidden = hosts.length <= shownRows;
  }

  return {
    element: div(
      "stack",
      div("row wide", stats, span("grow"), filter, el("label", {}, "Sort", order)),
      mapCard,
      div("card stack", list, div("row", count, more)),
    ),
    async load(params, signal) {
      if (document.activeElement !== filter) filter.value = params.get("filter") ?? "";
      const sort = ORDERS.has(params.get("sort") ?? "") ? params.get("sort") : "health";
      offer(
        order,
        [...ORDERS].map(([value, [text]]) => ({ value, text })),
        sort ?? "",
      );
      const [extent, streams] = await Promise.all([extentOfSamples(signal), streamsOf(null, signal)]);
      const range = rangeIn(params, extent, 15n * MINUTE);
      /** @param {string | null} name */
      const find = (name) => streams.find((stream) => stream.name === name);
      const stream = find(params.get("counter")) ?? find("cpu.user") ?? streams[0];
      const step = greatest(stepFor(range, COLUMNS), range.until - range.since > 5n * SECOND ? SECOND : 1n);
      const [rows, read] = await Promise.all([
        query(HOSTS, [range.since, range.until], signal),
        stream && readLines(stream, { range, step, by: "host" }, signal),
      ]);
      if (rows.length === 0) return { instead: noHosts(), againMs: REFRESH_MS };
      const lines = new Map((read?.lines ?? []).map((line) => [line.name, line]));
      const hosts = rows.map((row) => {
        const line = lines.get(row.host) ?? lineOf(row.host, [], step);
        const mean = line.points.reduce((sum, point) => sum + point.value, 0) / line.points.length;
        return /** @type {Host} */ ({ ...row, line, mean });
      });
      loaded = { hosts, stream, range };
      refill(stats, ...totals(hosts));
      offer(counter, asChoices(streams), stream?.name ?? "");
      const joined =
        stream?.tile_title &&
        `${stream.kind === "gauge" ? "averaged" : "summed"} over every ${stream.tile_title}`;
      refill(about, [stream?.description, joined].filter(Boolean).join("; "));
      arrange();
      return { range, againMs: range.isLive === undefined ? undefined : REFRESH_MS };
    },
  };
}
