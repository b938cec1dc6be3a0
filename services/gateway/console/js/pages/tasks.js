import { Problem, withQuery } from "../api.js";
import { fill, h, redraws } from "../dom.js";
import { filters, ranges, since, textFilter } from "../filters.js";
import { cost, duration } from "../format.js";
import { live, pager } from "../live.js";
import { badge, code, empty, heading, person, select, table, taskHref, when } from "../parts.js";
import { isOpen, oversees } from "../rights.js";

/** @import { Caller, Summary, Visit } from "../types.js" */
/** @typedef {Summary & {input?: string, cost_usd?: number, duration_ms?: number}} Hit */

const statuses = [["", "Any status"], ...["running", "waiting", "completed", "incomplete", "escalated", "rejected", "cancelled"].map((s) => [s])];

/** @param {Hit[]} tasks @param {Caller} me */
const listing = (tasks, me) =>
  h("div.card.listing", {}, table(["Request", "Status", "Agent", "Asked by", "#Cost", "#Took", "#Began"], tasks.map((t) => [
    h("a", { href: taskHref(t, me), "data-item": true }, t.input && h("span", {}, t.input), h(t.input ? "span.mono.muted" : "span.mono", {}, t.id)),
    badge(t.status), t.agent, person(t, me), t.cost_usd ? cost(t.cost_usd) : "–", t.duration_ms && !isOpen(t) ? duration(t.duration_ms) : "–", when(t.created),
  ])));

/** @param {Visit} visit */
export function tasksPage({ me, query, signal }) {
  const [place, trouble, notice] = [h("div"), h("div.trouble"), h("p.notice.warn.trouble", { role: "status" })];
  const draw = redraws(place);
  const pages = pager();
  const controls = [
    textFilter("q", "Search requests, ids, users and agents", query),
    select({ name: "status", "aria-label": "Status" }, statuses, query.status),
    textFilter("agent", "Agent", query),
    oversees(me) && textFilter("user", "User", query),
    select({ name: "hours", "aria-label": "Time range" }, [["", "Any time"], ...ranges], query.hours),
  ];
  const form = filters(signal, controls, ({ q, hours, ...exact }, signal) => {
    pages.reset();
    fill(trouble, live(4000, signal, async (signal) => {
      /** @type {Hit[]} */
      let tasks;
      try {
        tasks = await pages.read(withQuery("/v1/search", { ...exact, q, from: since(hours), limit: 50 }), signal);
        fill(notice);
      } catch (error) {
        if (!(error instanceof Problem) || error.status !== 503) throw error;
        fill(notice, "The audit trail is away, so these are only the open and recent tasks, and search looks only at their ids, users and agents.");
        const wanted = q.toLowerCase().split(/\s+/);
        tasks = await pages.read(withQuery("/v1/tasks", { ...exact, limit: q ? 1000 : 50 }), signal);
        tasks = tasks.filter((t) => t.created >= since(hours) && wanted.every((word) => `${t.id} ${t.user} ${t.agent}`.toLowerCase().includes(word)));
      }
      const filtered = !!(q || hours || Object.values(exact).some(Boolean));
      draw([tasks, filtered], () => {
        if (tasks.length) return listing(tasks, me);
        return filtered ? empty("No task matches", "Try fewer words, or a longer time.") : empty("No tasks yet", "Start one with ", code("rein run"), " or ", code("POST /v1/tasks"), ", and it appears here.");
      });
    }));
  });
  return [heading("Tasks", "Newest first."), form, trouble, notice, place, pages.more];
}
