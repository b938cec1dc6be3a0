import { call, withQuery } from "../api.js";
import { bars } from "../chart.js";
import { fill, h, redraws } from "../dom.js";
import { filters, ranges, since } from "../filters.js";
import { compact, cost, count, duration, plural, share } from "../format.js";
import { live } from "../live.js";
import { badge, card, code, empty, heading, muted, select, table } from "../parts.js";
import { oversees } from "../rights.js";

/** @import { Child } from "../dom.js" */

const stepNames = new Map([["model", "Model"], ["decide", "Deciding"], ["wait", "Waiting for people"], ["tool", "Tool"], ["verify", "Checking"]]);

/** @param {string} name @param {string} figure @param {string} note */
const tile = (name, figure, note) => h("div.card.tile", {}, muted(name), h("strong", {}, figure), muted(note));

/** @param {any} stats */
function figures({ headline, totals, overhead }) {
  return h("div.tiles", {},
    h("section.card.tile.headline", { "aria-label": "Headline" },
      h("span", {}, "Verified, with no person stepping in"),
      h("strong", {}, share(headline.unaided, headline.ended)),
      h("span.meter", { "--part": headline.share ?? 0 }),
      muted(`${count(headline.unaided)} of ${plural(headline.ended, "task")} that ended`)),
    tile("Completed", share(totals.completed, totals.ended), `${count(totals.escalated)} escalated`),
    tile("Actions", compact(totals.actions), `${compact(totals.denied)} denied`),
    tile("Model cost", cost(totals.cost_usd), `${compact(totals.tokens)} tokens`),
    tile("Rein's overhead", duration(overhead.p50_ms), `median; p95 ${duration(overhead.p95_ms)}`));
}

/** @param {any[]} series */
const charts = (series) => [
  card("Tasks", bars("Tasks", series, [
    { name: "Unaided", tone: "good", of: (p) => p.unaided },
    { name: "With a person", tone: "busy", of: (p) => p.completed - p.unaided },
    { name: "Not completed", tone: "warn", of: (p) => p.ended - p.completed - p.escalated },
    { name: "Escalated", tone: "bad", of: (p) => p.escalated },
    { name: "Open", tone: "plain", of: (p) => p.tasks - p.ended },
  ], compact)),
  h("div.split.even", {},
    card("Actions", bars("Actions", series, [
      { name: "Ran", tone: "good", of: (p) => p.actions - p.denied - p.failed },
      { name: "Denied", tone: "warn", of: (p) => p.denied },
      { name: "Failed", tone: "bad", of: (p) => p.failed },
    ], compact)),
    card("Model cost", bars("Model cost", series, [{ name: "Cost", tone: "busy", of: (p) => p.cost_usd }], cost))),
];

/** @param {string} title @param {any[] | null} list @param {string[]} headings @param {(item: any) => Child[]} row */
const ranking = (title, list, headings, row) => card(title, list?.length ? table(headings, list.slice(0, 10).map(row)) : muted("None in this time."));

/** @param {{reason: string, tool: string, of: string}} failure */
const cause = ({ reason, tool, of }) => (reason === "answered" ? "Answered, with work undone" : [code(reason), muted(" ", tool ? code(tool) : of)]);

/** @param {any} stats @param {string} hours */
const rankings = (stats, hours) =>
  h("div.split.even", {},
    ranking("Reasons for failure", stats.failures, ["Reason", "Status", "#Times"], (f) => [cause(f), f.status && badge(f.status), count(f.count)]),
    ranking("Denials by rule", stats.denials, ["Rule", "Tool", "Agent", "#Times"], (d) => [code(d.rule), code(d.tool), d.agent, count(d.count)]),
    ranking("Busiest tools", stats.tools, ["Tool", "#Calls", "#Denied", "#Failed", "#Median", "#p95"],
      (t) => [code(t.tool), compact(t.calls), compact(t.denied), compact(t.failed), duration(t.p50_ms), duration(t.p95_ms)]),
    ranking("Time and cost by step", stats.steps, ["Step", "#Times", "#Median", "#p95", "#Cost"],
      (s) => [stepNames.get(s.step) ?? s.step, count(s.count), duration(s.p50_ms), duration(s.p95_ms), s.cost_usd ? cost(s.cost_usd) : "–"]),
    ranking("Agents", stats.agents, ["Agent", "#Tasks", "#Unaided", "#Completed", "#Cost"],
      (a) => [h("a", { href: withQuery("#/tasks", { agent: a.agent, hours }) }, a.agent), count(a.tasks), share(a.unaided, a.ended), share(a.completed, a.ended), cost(a.cost_usd)]),
    ranking("Models", stats.models, ["Model", "#Calls", "#Failed", "#Tokens", "#Median", "#Cost"],
      (m) => [code(m.model || m.provider), compact(m.calls), compact(m.failed), compact(m.input_tokens + m.output_tokens), duration(m.p50_ms), m.cost_unknown ? "no price" : cost(m.cost_usd)]));

/** @param {import("../types.js").Visit} visit */
export function dashboardPage({ me, query, signal }) {
  const [place, trouble] = [h("div.stack.roomy", {}, muted("Loading…")), h("div.trouble")];
  const draw = redraws(place);
  const agents = select({ name: "agent", "aria-label": "Agent" }, [["", "All agents"], ...(query.agent ? [[query.agent, query.agent]] : [])], query.agent);
  const form = filters(signal, [agents, select({ name: "hours", "aria-label": "Time range" }, ranges, query.hours ?? "24")], ({ agent, hours }, signal) => {
    fill(trouble, live(10_000, signal, async (signal) => {
      let stats;
      try {
        stats = await call(withQuery("/v1/stats", { agent, from: since(hours) }), { signal });
      } catch (error) {
        if (signal.aborted) return;
        const why = /** @type {Error} */ (error).message;
        return draw(why, () => empty("The figures cannot be read just now", why, h("br"), "They come from the audit trail in ClickHouse. Tasks, approvals and escalations work without it."));
      }
      for (const { agent } of stats.agents ?? []) {
        if (![...agents.options].some((option) => option.value === agent)) agents.append(h("option", { value: agent }, agent));
      }
      if (document.activeElement?.matches(".plot")) return; // someone is reading its bars
      draw([stats.totals, stats.series, agent], () => stats.totals.tasks + stats.totals.actions
        ? [figures(stats), charts(stats.series), rankings(stats, hours)]
        : empty("No task ran in this time", "Choose a longer range, or start a task with ", code("rein run"), "."));
    }));
  });
  const scope = me.admin ? "All tenants." : oversees(me) ? `All of ${me.tenant}.` : "Your own tasks.";
  return [heading("Dashboard", scope, form), trouble, place];
}
