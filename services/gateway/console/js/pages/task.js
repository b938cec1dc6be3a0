// One task, live: who asked, what came of it, and every step between.
import { call, events, taskPath } from "../api.js";
import { fill, h, redraws } from "../dom.js";
import { cost, count, duration, moment } from "../format.js";
import { holdList } from "../hold.js";
import { live, paced } from "../live.js";
import { badge, card, code, facts, muted, person } from "../parts.js";
import { isOpen } from "../rights.js";
import { steering } from "../steer.js";
import { Trajectory } from "../trajectory/fold.js";
import { report } from "../trajectory/report.js";
import { stepList } from "../trajectory/steps.js";

/** @import { Task, Visit } from "../types.js" */

/** @param {string} name @param {number} used @param {number | undefined} limit @param {(n: number) => string} say */
const budget = (name, used, limit, say = count) =>
  h("div.budget", {}, h("span.muted", {}, name), h("span", {}, h("strong", {}, say(used)), !!limit && muted(` of ${say(limit)}`)),
    h("span.meter", { "--part": limit ? Math.min(used / limit, 1) : 0 }));

/** @param {Task} task @param {Record<string, number>} limits */
const spend = ({ usage, created, updated }, limits) =>
  card("Spend",
    h("div.pairs", {},
      budget("Turns", usage.turns ?? 0, limits.max_turns),
      budget("Tool calls", usage.tool_calls ?? 0, limits.max_tool_calls),
      budget("Tokens", usage.input_tokens + usage.output_tokens, limits.max_task_tokens),
      budget("Cost", usage.cost_usd, limits.max_cost_usd, cost)),
    h("p.muted", {}, `${duration(Date.parse(updated) - Date.parse(created))} from first to last event.`,
      usage.cached_input_tokens > 0 && ` ${count(usage.cached_input_tokens)} more tokens were read from a cache.`,
      usage.cost_unknown && " The cost leaves out a model that has no price."));

/** @param {Visit} visit */
export function taskPage({ me, id, query, signal }) {
  const key = { id, tenant: query.tenant };
  const trajectory = new Trajectory();
  const steps = stepList(trajectory);
  const [status, controls, about, outcome, holds] = [h("span"), h("div.row"), h("div.split"), h("div.trouble"), h("div.stack.trouble")];
  const [drawControls, drawAbout, drawOutcome, showHolds] = [redraws(controls), redraws(about), redraws(outcome), holdList(holds, me)];
  /** @type {Task | undefined} */
  let task;

  function draw() {
    const [t, { admitted }] = [task, trajectory];
    if (!t) return;
    fill(status, badge(t.status));
    drawControls([t.status, t.report], () => steering(t, me));
    drawAbout([t.updated, t.usage, trajectory.limits], () => [
      card("Request", admitted && h("p.said", { dir: "auto" }, admitted.input || muted(admitted.outside ? "An outside agent proposes this task's actions." : "No text.")), facts([
        ["Asked by", [person(t, me), !!admitted?.roles?.length && muted(` (${admitted.roles.join(", ")})`), muted(`, ${moment(t.created)}`)]],
        ["Agent", [t.agent, " ", muted(code(t.agent_version))]],
        ["Conversation", t.conversation && code(t.conversation)],
        ["Workspace", admitted?.workspace && code(admitted.workspace.root)],
      ])),
      spend(t, trajectory.limits),
    ]);
    drawOutcome([t.answer, t.report], () => t.report && report(t.answer, t.report));
    const cards = showHolds(t.approvals ?? []);
    if (!t.approvals?.length) cards.forEach((card) => card.element.remove());
  }

  /** @type {Set<import("../trajectory/fold.js").Step>} */
  const changed = new Set();
  function drawSteps() {
    steps.update(changed);
    changed.clear();
    draw();
  }

  const trouble = live(1500, signal, async (signal) => {
    const refresh = async () => (task = /** @type {Task} */ (await call(taskPath(key), { signal })));
    const before = await refresh();
    fill(trouble);
    draw();
    // Drawing takes its own pace, since a long task comes in hundreds of pieces.
    const catchUp = paced(300, async () => {
      drawSteps();
      if (isOpen(before)) await refresh().then(draw, () => {});
    });
    for await (const batch of events(taskPath(key, "/events"), trajectory.last, signal)) {
      for (const step of trajectory.add(batch)) changed.add(step);
      catchUp();
    }
    if (isOpen(before)) await refresh();
    drawSteps();
    steps.element.setAttribute("aria-busy", "false");
    // An escalated task can be resumed, and a stream can be cut short.
    return isOpen(before) || before.status === "escalated";
  });

  const title = h("div", {}, h("a.muted", { href: "#/tasks" }, "Tasks"), h("div.row", {}, h("h1.mono", { tabindex: -1 }, id), status));
  status.setAttribute("role", "status");
  return [h("header.heading", {}, title, controls), trouble, holds, about, outcome, steps.element];
}
