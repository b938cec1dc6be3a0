// The navigation, and the page that the address names.
import { list } from "./api.js";
import { fill, h, svg } from "./dom.js";
import { ago } from "./format.js";
import { help, listen } from "./keys.js";
import { live } from "./live.js";
import { approvalsPage } from "./pages/approvals.js";
import { dashboardPage } from "./pages/dashboard.js";
import { escalationsPage } from "./pages/escalations.js";
import { taskPage } from "./pages/task.js";
import { tasksPage } from "./pages/tasks.js";
import { activeTrips, tripwiresPage } from "./pages/tripwires.js";
import { button, empty, toast } from "./parts.js";
import { oversees } from "./rights.js";
import { themePicker } from "./theme.js";

/** @import { Caller } from "./types.js" */

/** @param {string} path @returns {(signal: AbortSignal) => Promise<number>} */
const length = (path) => async (signal) => (await list(path, 1, signal)).items.length;

const places = [
  { path: "", title: "Dashboard", key: "d", page: dashboardPage, icon: "M4 16v-5M10 16V4M16 16V8" },
  { path: "tasks", title: "Tasks", key: "t", page: tasksPage, icon: "M3 5h14M3 10h14M3 15h9" },
  { path: "approvals", title: "Approvals", key: "a", page: approvalsPage, icon: "m4 10.5 4 4 8-9", due: length("/v1/approvals") },
  { path: "escalations", title: "Escalations", key: "e", page: escalationsPage, icon: "M5 17V4h10l-2.5 3.5L15 11H5", due: length("/v1/tasks?status=escalated") },
  { path: "tripwires", title: "Trip wires", key: "w", page: tripwiresPage, icon: "M11 2 4 11h5l-1 7 8-10h-5z", due: activeTrips, overseers: true },
];

/** @param {string} part */
function decoded(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part; // a stray % stands for itself
  }
}

/** @param {HTMLElement} app @param {Caller} me @param {() => Promise<void>} signOut @param {AbortSignal} session */
export function shell(app, me, signOut, session) {
  const mine = places.filter((place) => !place.overseers || oversees(me));
  const links = mine.map(({ path, title, icon, due }) => {
    const number = h("span.due");
    if (due) live(path === "escalations" ? 30_000 : 10_000, session, (signal) => due(signal).then((n) => fill(number, n > 99 ? "99+" : n > 0 && n)));
    return h("a", { href: `#/${path}` }, svg("svg", { viewBox: "0 0 20 20", "aria-hidden": "true" }, svg("path", { d: icon })), h("span", {}, title), number);
  });
  const main = h("main");
  const toHeading = () => main.querySelector("h1")?.focus({ preventScroll: true });
  fill(app,
    button("Skip to the page", toHeading, "skip"),
    h("header.side", {},
      h("a.brand", { href: "#/" }, h("img", { src: "icon.svg", alt: "" }), "Rein"),
      h("nav", { "aria-label": "Pages" }, links),
      h("div.account", {},
        h("p", {}, h("strong", {}, me.user), h("span.muted", {}, me.admin ? "administrator, all tenants" : [me.tenant, ...(me.roles ?? [])].join(" · "))),
        themePicker(),
        button("Shortcuts", () => help(mine), "plain.wide-only"),
        button("Sign out", () => signOut().catch((error) => toast(`You are still signed in. ${error.message}`))))),
    main);

  let visit = new AbortController();
  function show() {
    const [, path = "", id = "", search] = location.hash.match(/^#\/([^/?]*)\/?([^?]*)\??(.*)/) ?? [];
    if (path === "link") return;
    visit.abort();
    visit = new AbortController();
    document.querySelector("dialog")?.close();
    const place = mine.find((p) => p.path === path);
    const page = path === "tasks" && id ? taskPage : place?.page;
    const query = Object.fromEntries(new URLSearchParams(search));
    document.title = `${decoded(id) || place?.title || "Not found"} · Rein`;
    links.forEach((link, i) => link.setAttribute("aria-current", mine[i] === place ? "page" : "false"));
    fill(main, page?.({ me, id: decoded(id), query, signal: AbortSignal.any([session, visit.signal]) }) ?? empty("There is no such page"));
    scrollTo(0, 0);
    if (query.q === "") main.querySelector("input")?.focus();
    else toHeading();
  }
  addEventListener("hashchange", show, { signal: session });
  listen(mine, session);
  live(20_000, session, async () => main.querySelectorAll("time").forEach((time) => fill(time, ago(time.dateTime))));
  show();
}
