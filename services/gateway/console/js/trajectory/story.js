// Tells what happened to one action, event by event.
import { h } from "../dom.js";
import { cost, count, duration, moment, plural } from "../format.js";
import { badge, code, muted } from "../parts.js";
import { diff, gate, value } from "../value.js";
import { kindOf } from "./fold.js";

/** @import { Child } from "../dom.js" */
/** @import { Step } from "./fold.js" */

/** @param {Child[]} parts */
const line = (...parts) => h("p.row", {}, ...parts);

/** @param {string | undefined} text */
const said = (text) => text && h("p.said", { dir: "auto" }, text);

/** @param {{rule?: string, source?: string}} d */
export const origin = (d) => [d.rule && code(d.rule), d.source && h("span.source", {}, d.source)];

/** @param {any} turn */
export function turnSpend({ usage, duration_ms }) {
  const tokens = usage && `${count(usage.input_tokens + usage.cached_input_tokens)} in, ${count(usage.output_tokens)} out`;
  return [tokens, usage && (usage.cost_unknown ? "no price" : cost(usage.cost_usd)), duration_ms && duration(duration_ms)].filter(Boolean).join(" · ");
}

/** The salt of an event says why the trail no longer has all of it. */
const cuts = new Map([["erased", "Its text and values have been erased."], ["audit_level", "The agent's audit_level keeps no values."]]);

const errands = new Map([["fact", "Looked up"], ["preview", "Previewed"], ["reconcile", "Asked after"]]);

const proposers = new Map([["model", "the model"], ["harness", "Rein"], ["outside", "an outside agent"]]);

/** @type {Record<string, (data: any) => [string, ...Child[]]>} */
const tellers = {
  "action.proposed": (d) => ["Proposed", line(`by ${proposers.get(d.origin)}`, d.self_run && muted("which runs it itself")), d.final ? said(d.turn?.text) : value(d.args), said(d.flaw?.reason)],
  "action.decided": (d) => ["Decided",
    line(badge(d.decision), d.reason ?? (d.decision === "allow" && "No rule stands against it."), origin(d)), said(d.detail),
    d.effect && line(muted("At most once for"), code(d.effect)),
    d.args && [line(muted("With these arguments")), value(d.args)],
    d.preview && [line(muted("Preview")), value(d.preview)]],
  "approval.given": (d) => ["Answered",
    line(badge(d.decision === "approve" ? "approved" : "rejected"), h("span", {}, "by ", h("strong", {}, d.by)), d.comment && h("q", {}, d.comment)),
    d.args && [line(muted("They changed the arguments to")), value(d.args)]],
  "action.executed": (d) => ["Result",
    line(badge(d.status), d.reason, d.code && code(d.code), muted([d.duration_ms && duration(d.duration_ms), d.attempts > 1 && `${d.attempts} attempts`].filter(Boolean).join(", "))),
    value(d.result),
    d.stored && [line(muted(`The start of ${plural(d.stored.bytes, "byte")}, with SHA-256`), code(d.stored.sha256)), value(d.stored.preview)],
    said(d.notice), d.changes?.map(diff)],
  "action.reported": (d) => ["Reported", line(badge(d.status), d.reason), value(d.result)],
  "effect.resolved": (d) => ["Resolved", line(h("span", {}, `It ${d.happened ? "took" : "did not take"} effect, says `, h("strong", {}, d.by ?? "the backend")), d.note && h("q", {}, d.note))],
  "action.verified": (d) => ["Checked", d.gate ? gate(d.gate) : line(badge(d.verdict), d.reason, origin(d), d.checks && muted(plural(d.checks, "check"))), said(d.detail)],
};

/** @param {Step} step @param {(child: Step) => HTMLElement} nested draws one of Rein's own actions for this one */
export function story(step, nested) {
  const lookups = new Map(step.children.map((child) => [child.events[0], child]));
  const events = [...step.events, ...lookups.keys()].sort((a, b) => a.place - b.place);
  let [args, effect] = ["", ""];
  const rows = events.flatMap((event) => {
    const lookup = lookups.get(event);
    if (lookup) return [[h("dt", {}, errands.get(event.data.purpose)), h("dd", {}, h("ol.steps", {}, nested(lookup)))]];
    // A decision after a hold says only what is new.
    const { data } = event;
    const news = { ...data, args: data.args === args ? undefined : data.args, effect: data.effect === effect ? undefined : data.effect };
    [args, effect] = [data.args ?? args, data.effect ?? effect];
    const [name, ...body] = tellers[kindOf(event)]?.(news) ?? [];
    const cut = cuts.get(event.salt ?? "");
    return name ? [[h("dt", { title: moment(event.time) }, name), h("dd.stack", {}, ...body, cut && muted(cut))]] : [];
  });
  return h("dl.facts.story", {}, rows);
}

/** Tells an event that is about the task and no one action. @param {import("../types.js").Event} event @returns {Child[]} */
export function remark(event) {
  const d = event.data;
  switch (kindOf(event)) {
    case "task.finished": return ["Ended", d.report?.message];
    case "task.stopping": return ["Told to stop", [d.reason, d.by && ` By ${d.by}.`]];
    case "task.resumed": return ["Resumed", [`by ${d.by}. `, d.note]];
    case "model.failed": return ["The model failed", `${d.class}: ${d.reason}`];
    case "feedback.given": return ["Feedback", [`from ${d.by}: `, [d.rating && `${d.rating} of 5`, d.comment, d.correction].filter(Boolean).join(" · ")]];
    default: return [kindOf(event), d.reason];
  }
}
