// The frame of the page: it shows the view that the address names, keeps it fresh, and deals with
// signing in and with a collector that does not answer.
import { button, byId, div, el, fill, hideTip, notice, prose, refill } from "./dom.js";
import { here, link } from "./place.js";
import { rangeControl } from "./range.js";
import { CallError, hasToken, setToken } from "./rpc.js";
import { setTheme } from "./surface.js";
import { fleetView } from "./view_fleet.js";
import { hostView } from "./view_host.js";
import { sqlView } from "./view_sql.js";
import { tilesView } from "./view_tiles.js";
import { timelineView } from "./view_timeline.js";

const RETRY_MS = 3000;
const THEME = "telemark-theme";

/** @type {Map<string, [string, () => import("./place.js").View]>} */
const VIEWS = new Map([
  ["fleet", ["Fleet", fleetView]],
  ["host", ["Host", hostView]],
  ["tiles", ["Tiles", tilesView]],
  ["timeline", ["Timeline", timelineView]],
  ["sql", ["SQL", sqlView]],
]);

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const nav = /** @type {HTMLElement} */ (document.querySelector("nav"));
const showRange = rangeControl(byId("range"));

/** @type {{name: string, view: import("./place.js").View} | null} */
let current = null;
let loading = new AbortController();
let timer = 0;

/** @param {HTMLElement} element */
function display(element) {
  if (main.firstChild !== element && !main.firstChild?.isEqualNode(element)) main.replaceChildren(element);
}

function leaveView() {
  current?.view.close?.();
  current = null;
  hideTip();
  main.replaceChildren();
  showRange(undefined, here().params);
}

/** @param {CallError} error */
function signIn(error) {
  const input = el("input", {
    type: "password",
    autocomplete: "off",
    class: "grow",
    "aria-label": "Token",
    placeholder: "tmk_…",
    required: true,
    pattern: "\\s*[!-~]+\\s*",
  });
  /** @param {SubmitEvent} event */
  const submit = (event) => {
    event.preventDefault();
    setToken(input.value.trim());
    load();
  };
  const refusal = hasToken() && div("error", prose(`That token was refused: ${error.message}.`));
  setToken(null);
  leaveView();
  display(
    notice(
      "Sign in",
      prose(
        "This collector needs a token with the role `read`. It is in `clients/reader.token` of the access folder, and `telemark token add NAME --role read` makes another.",
      ),
      el("form", { class: "row", submit }, input, el("button", { class: "primary" }, "Sign in")),
      ...(refusal ? [refusal] : []),
    ),
  );
  input.focus();
}

/** What is on the page stays, under a line that says that it is out of date.
 * @param {unknown} error */
function report(error) {
  if (
    error instanceof CallError &&
    /^unauthenticated$|^permission_denied$/.test(error.code) &&
    /token/.test(error.message)
  ) {
    return signIn(error);
  }
  const mayPass = error instanceof CallError && ["unavailable", "resource_exhausted"].includes(error.code);
  const message = error instanceof Error ? error.message : String(error);
  const advice = mayPass ? "Trying again every few seconds." : "A shorter range may help.";
  refill(
    byId("trouble"),
    div("grow", `Not up to date: ${message}. ${advice}`),
    !mayPass && el("a", { href: `#/${here().view}` }, "Reset this view"),
    button("Try now", () => load()),
  );
  byId("trouble").hidden = false;
  if (mayPass) timer = setTimeout(refresh, RETRY_MS);
  if (!(error instanceof CallError)) console.error(error);
}

function showFrame() {
  const { view } = here();
  refill(
    nav,
    ...[...VIEWS].map(([name, [title]]) =>
      el("a", { href: link(name), "aria-current": name === view && "page" }, title),
    ),
  );
  byId("sign-out").hidden = !hasToken();
}

/** @param {boolean} isRefresh */
async function load(isRefresh = false) {
  clearTimeout(timer);
  loading.abort();
  loading = new AbortController();
  const { signal } = loading;
  const { view: name, params } = here();
  const [title, create] = VIEWS.get(name) ?? [];
  if (current?.name !== name) leaveView();
  showFrame();
  if (create === undefined) {
    main.ariaBusy = "false";
    return display(notice("There is no such view", el("a", { href: "#/fleet" }, "Go to the fleet")));
  }
  current ??= { name, view: create() };
  const { view } = current;
  const began = performance.now();
  if (!isRefresh) main.ariaBusy = "true";
  if (name === "sql") display(view.element); // Its queries may be long, and it has the button that stops them.
  try {
    const shown = await view.load(params, signal);
    signal.throwIfAborted();
    display(shown.instead ?? view.element);
    for (const canvas of isRefresh ? [] : main.querySelectorAll("canvas"))
      canvas.dispatchEvent(new Event("repaint"));
    showRange(shown.range, here().params);
    document.title = `${shown.title ?? title} · Telemark`;
    byId("trouble").hidden = true;
    // A view that is slow to load is refreshed less often, so that no tab keeps a worker busy.
    if (shown.againMs) timer = setTimeout(refresh, Math.max(shown.againMs, 4 * (performance.now() - began)));
  } catch (error) {
    if (signal.aborted) return;
    loading.abort();
    report(error);
  }
  showFrame();
  main.ariaBusy = "false";
}

function refresh() {
  if (document.hidden) timer = setTimeout(refresh, 500);
  else load(true);
}

/** The theme is the system's until the user picks the other one. */
function setUpTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const systemTheme = () => (system.matches ? "dark" : "light");
  const apply = () => {
    const theme = localStorage.getItem(THEME) ?? systemTheme();
    setTheme(theme);
    fill(byId("theme"), theme === "dark" ? "Light" : "Dark");
  };
  byId("theme").addEventListener("click", () => {
    const other = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
    if (other === systemTheme()) localStorage.removeItem(THEME);
    else localStorage.setItem(THEME, other);
    apply();
  });
  system.addEventListener("change", apply);
  apply();
}

setUpTheme();
byId("sign-out").addEventListener("click", () => {
  setToken(null);
  leaveView();
  load();
});
addEventListener("popstate", () => load());
load();
