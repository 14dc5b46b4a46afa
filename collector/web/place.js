// Where the user is. All of it is in the address, as #/view?name=value, so any view can be shared.

/** A value of null drops a name, and a list repeats it.
 * @typedef {Record<string, string | bigint | null | string[]>} Changes */

/** What one view hands on to the next. */
const SHARED = ["last", "since", "until"];

export function here() {
  const [, view, search] = /^#?\/?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  return { view: view || "fleet", params: new URLSearchParams(search) };
}

/** The address of a view. Within one view, what is not changed stays.
 * @param {string} view @param {Changes} changes */
export function link(view, changes = {}) {
  const from = here();
  const params = new URLSearchParams(
    [...from.params].filter(([name]) => view === from.view || SHARED.includes(name)),
  );
  for (const [name, value] of Object.entries(changes)) {
    params.delete(name);
    for (const item of value === null ? [] : [value].flat()) params.append(name, String(item));
  }
  return `#/${view}${String(params) && "?"}${params}`;
}

/** @param {string} address @param {{replace?: boolean, quiet?: boolean}} how
 * With `replace`, Back skips this step. With `quiet`, the view is not loaded again. */
export function visit(address, { replace = false, quiet = false } = {}) {
  if (replace || address === location.hash) history.replaceState(null, "", address);
  else history.pushState(null, "", address);
  if (!quiet) dispatchEvent(new PopStateEvent("popstate"));
}

/** @param {Changes} changes @param {{replace?: boolean, quiet?: boolean}} [how] */
export const change = (changes, how) => visit(link(here().view, changes), how);

/** Null unless it is there and is a 64-bit integer.
 * @param {URLSearchParams} params @param {string} name */
export function integerIn(params, name) {
  const text = params.get(name) ?? "";
  return /^-?\d{1,19}$/.test(text) && BigInt.asIntN(64, BigInt(text)) === BigInt(text) ? BigInt(text) : null;
}

/** What each of the page's views is.
 * @typedef {object} View
 * @property {HTMLElement} element
 * @property {(params: URLSearchParams, signal: AbortSignal) => Promise<Shown>} load
 * @property {() => void} [close]
 */

/** What a view says of what it has loaded.
 * @typedef {object} Shown
 * @property {import("./range.js").Range} [range] for the header's control
 * @property {number} [againMs] when to load it again
 * @property {string} [title]
 * @property {HTMLElement} [instead] to show in place of the view's element
 */
