import { call, taskPath } from "../api.js";
import { h, redraws } from "../dom.js";
import { live, pager } from "../live.js";
import { badge, empty, facts, heading, muted, person, taskHref, when } from "../parts.js";
import { steering } from "../steer.js";
import { bullets, items } from "../trajectory/report.js";

/** @import { Caller, Summary, Task, Visit } from "../types.js" */

/** @param {Task} task @param {Caller} me */
const ticket = (task, me) =>
  task.report &&
  h("article.card", { tabindex: -1, "data-item": true, "aria-label": task.id },
    h("header.row", {}, h("h2", {}, h("a.mono", { href: taskHref(task, me) }, task.id)), badge(task.report.stop_reason), h("span.muted.last", {}, when(task.updated))),
    facts([
      ["Needs", bullets(task.report.needs)],
      ["Asked by", [person(task, me), muted(" through "), task.agent]],
      ["They were told", task.report.message],
      ["Not done", items(task.report.not_done)],
      ["Done", items(task.report.done)],
    ]),
    h("div.row", {}, steering(task, me)));

/** @param {Visit} visit */
export function escalationsPage({ me, signal }) {
  const place = h("div.stack.roomy");
  const draw = redraws(place);
  /** @type {Map<string, Task>} */
  const known = new Map();
  const pages = pager();

  /** @param {Summary} summary @param {AbortSignal} signal */
  async function whole(summary, signal) {
    const key = taskPath(summary) + summary.updated;
    if (!known.has(key)) known.set(key, await call(taskPath(summary), { signal }));
    return /** @type {Task} */ (known.get(key));
  }

  const trouble = live(5000, signal, async (signal) => {
    const page = await pages.read("/v1/tasks?status=escalated&limit=20", signal);
    const tasks = await Promise.all(page.map((summary) => whole(summary, signal)));
    draw(tasks, () => tasks.length ? tasks.map((task) => ticket(task, me))
      : empty("No task needs a person", "A task comes here when its budget is spent, its failures repeat, or nobody knows whether a write took effect."));
  });
  return [heading("Escalations", "Tasks that stopped and were handed to a person, and writes whose outcome is unknown."), trouble, place, pages.more];
}
