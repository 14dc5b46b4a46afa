// What several views say of hosts, and the way to choose one.
import { el, notice, prose, refill, span } from "./dom.js";
import { byName } from "./format.js";
import { query } from "./rpc.js";

const REMEMBERED = "telemark-host";

/** @param {AbortSignal} signal @returns {Promise<string[]>} */
export async function hostNames(signal) {
  return (await query("SELECT host FROM hosts", [], signal)).map((row) => row.host).sort(byName);
}

/** The host in the address, or else the last that was looked at, or the first.
 * @param {URLSearchParams} params @param {string[]} names */
export function hostIn(params, names) {
  const remembered = sessionStorage.getItem(REMEMBERED) ?? "";
  const host = params.get("host") ?? (names.includes(remembered) ? remembered : names[0]);
  sessionStorage.setItem(REMEMBERED, host);
  return host;
}

export const noHosts = () =>
  notice(
    "No host has reported yet",
    prose(
      "Start `telemark-agent --collector URL` on a host, or bring in a trace with `telemark import FILE`.",
    ),
    span("faint", "This page looks again every few seconds."),
  );

/** @param {string} host */
export const unknownHost = (host) =>
  notice(`There is no host named “${host}”`, el("a", { href: "#/fleet" }, "See the hosts that there are"));

/** @param {string} state a column of `hosts` */
export const stateBadge = (state) =>
  span(`state ${state === "live" ? "good" : state === "silent" ? "bad" : ""}`, state);

/** @param {string} json the column `labels` @returns {string[]} */
export const labelsOf = (json) => Object.entries(JSON.parse(json)).map(([key, value]) => `${key}=${value}`);

/** A field that completes hosts' names. A list could not be searched among thousands.
 * @param {string} label @param {(host: string) => void} choose */
export function hostField(label, choose) {
  /** @type {string[]} */
  let names = [];
  let chosen = "";
  const list = el("datalist", { id: "host-names" });
  const input = el("input", {
    list: list.id,
    "aria-label": label,
    placeholder: label,
    autocomplete: "off",
    size: "16",
  });
  input.addEventListener("focus", () => {
    input.placeholder = chosen || label;
    input.value = "";
  });
  input.addEventListener("blur", () => {
    input.value = chosen;
  });
  input.addEventListener("change", () => {
    const typed = input.value.trim().toLowerCase();
    const host = names.includes(input.value)
      ? input.value
      : names.find((name) => name.toLowerCase().includes(typed));
    if (typed === "" || host === undefined) return;
    input.value = "";
    choose(host);
  });
  return {
    element: span("", input, list),
    /** @param {string[]} all @param {string} current */
    show(all, current) {
      names = all;
      refill(list, ...all.map((value) => el("option", { value })));
      if (document.activeElement !== input || chosen !== current) input.value = current;
      chosen = current;
    },
  };
}
