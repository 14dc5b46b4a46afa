// Builds elements. Text only ever becomes text nodes, so nothing from the store can be markup.

/** @typedef {Node | string | null | undefined | false} Child */

// biome-ignore lint/suspicious/noControlCharactersInRegex: it is there to find them.
const UNSEEN = /[\u0000-\u0008\u000b-\u001f\u007f-\u009f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/g;

/** Spells out the characters that would be invisible, or would turn the text around.
 * @param {string} text */
export function visible(text) {
  return text.replace(UNSEEN, (character) => {
    const code = character.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u${code.padStart(4, "0")}` : `\\x${code.padStart(2, "0")}`;
  });
}

/** @param {Element} parent @param {Child[]} children */
export function fill(parent, ...children) {
  parent.replaceChildren();
  for (const child of children) {
    if (child) parent.append(typeof child === "string" ? visible(child) : child);
  }
}

/** A function among the attributes listens for the event of that name.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | boolean | undefined | ((event: any) => void)>} attributes
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]} */
export function el(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  fill(element, ...children);
  return element;
}

/** @param {string} classes @param {Child[]} children */
export const div = (classes, ...children) => el("div", { class: classes }, ...children);

/** @param {string} classes @param {Child[]} children */
export const span = (classes, ...children) => el("span", { class: classes }, ...children);

/** @param {string} text @param {() => void} click @param {Record<string, string | boolean>} attributes */
export const button = (text, click, attributes = {}) =>
  el("button", { type: "button", click, ...attributes }, text);

/** For a button whose text is a sign.
 * @param {string} name */
export const named = (name) => ({ title: name, "aria-label": name });

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** Replaces the children only if they differ, so that a refresh keeps the focus and the selection.
 * The children must have no listeners that close over what changes.
 * @param {Element} parent @param {Child[]} children */
export function refill(parent, ...children) {
  const next = /** @type {Element} */ (parent.cloneNode());
  fill(next, ...children);
  if (next.isEqualNode(parent)) return;
  const focusable = () => [...parent.querySelectorAll("a, button")];
  const focused = focusable().indexOf(/** @type {Element} */ (document.activeElement));
  parent.replaceChildren(...next.childNodes);
  /** @type {HTMLElement | undefined} */ (focusable()[focused])?.focus({ preventScroll: true });
}

/** @typedef {{value: string, text?: string, group?: string}} Choice */

/** @param {HTMLSelectElement} select @param {Choice[]} choices @param {string} chosen */
export function offer(select, choices, chosen) {
  /** @type {HTMLElement[]} */
  const items = [];
  for (const { value, text, group } of choices) {
    if (group !== undefined && items.at(-1)?.getAttribute("label") !== visible(group)) {
      items.push(el("optgroup", { label: visible(group) }));
    }
    const option = el("option", { value }, text ?? value);
    if (group === undefined) items.push(option);
    else items.at(-1)?.append(option);
  }
  refill(select, ...items);
  if (select.value !== chosen) select.value = chosen;
}

/** @param {(value: string) => void} choose @param {Record<string, string>} attributes */
export function select(choose, attributes = {}) {
  const element = el("select", attributes);
  element.addEventListener("change", () => choose(element.value));
  return element;
}

/** @param {{title: string, class?: string}[]} columns @param {Child[][]} rows */
export function table(columns, rows) {
  const head = el("tr", {}, ...columns.map((column) => el("th", { class: column.class }, column.title)));
  const body = rows.map((row) =>
    el("tr", {}, ...row.map((cell, i) => el("td", { class: columns[i].class }, cell))),
  );
  return el("table", {}, el("thead", {}, head), el("tbody", {}, ...body));
}

/** Pairs with no value are left out.
 * @param {[string, Child][]} pairs */
export function facts(pairs) {
  const items = pairs.flatMap(([name, value]) => (value ? [el("dt", {}, name), el("dd", {}, value)] : []));
  return el("dl", { class: "facts" }, ...items);
}

/** What fills a view that has nothing to draw.
 * @param {string} title @param {Child[]} advice */
export const notice = (title, ...advice) =>
  div("card notice stack", el("h1", {}, title), ...advice.map((part) => el("div", {}, part)));

/** Text in which `backticks` mark code.
 * @param {string} text */
export const prose = (text) =>
  span("", ...text.split("`").map((part, i) => (i % 2 ? el("code", {}, part) : part)));

/** @param {string} colour */
export function swatch(colour) {
  const element = span("swatch");
  element.style.background = colour;
  return element;
}

/** A bar over part of a track.
 * @param {number} start @param {number} share Both from 0 to 1. */
export function meter(start, share) {
  const bar = span("");
  bar.style.left = `${100 * start}%`;
  bar.style.width = `${100 * share}%`;
  return div("meter", bar);
}

/** Shows lines beside a point of the window.
 * @param {number} x @param {number} y @param {Child[]} lines */
export function showTip(x, y, ...lines) {
  const tip = byId("tip");
  fill(tip, ...lines.map((line) => line && div("", line)));
  tip.hidden = false;
  tip.style.left = "0";
  const { width, height } = tip.getBoundingClientRect();
  tip.style.left = `${Math.max(x + 14 + width < innerWidth - 16 ? x + 14 : x - 14 - width, 0)}px`;
  tip.style.top = `${Math.max(y + 14 + height < innerHeight ? y + 14 : y - 14 - height, 0)}px`;
}

export function hideTip() {
  byId("tip").hidden = true;
}

/** @param {Blob} blob @param {string} name */
export function download(blob, name) {
  const url = URL.createObjectURL(blob);
  el("a", { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}
