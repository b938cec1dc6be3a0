// Folds a task's events into its steps. It touches no page.

/** @import { Event, Raw } from "../types.js" */

/**
 * A stretch of the timeline, in milliseconds from the start.
 * @typedef {{kind: "model" | "rein" | "person" | "tool", from: number, to: number}} Span
 */

/**
 * An action with its events, or one event about the task.
 * @typedef {{events: (Event & {place: number})[], spans: Span[], status: string, args?: Raw, parent?: Step, children: Step[]}} Step
 */

/** Returns "action.decided" for rein.action.decided.v1. @param {Event} event */
export const kindOf = (event) => event.type.split(".").slice(1, -1).join(".");

/** These are told in other parts of the page, or say nothing to a person. */
const untold = ["task.admitted", "task.waiting", "task.escalated", "task.restored"];

export class Trajectory {
  /** @type {Map<string, Step>} */
  actions = new Map();
  /** @type {any} */
  admitted;
  /** @type {Record<string, number>} */
  limits = {};
  /** The id of the latest event. */
  last = "";
  /** Where the timeline stands. */
  clock = 0;

  #seen = new Set();
  #time = 0;
  #resting = false;

  /** Returns the steps that the events open or change, in order. @param {Event[]} events */
  add(events) {
    /** @type {Set<Step>} */
    const changed = new Set();
    for (const event of events) {
      if (this.#seen.has(event.id)) continue;
      this.#seen.add((this.last = event.id));
      this.#tick(event);
      let step = this.#apply(event);
      while (step?.parent) step = step.parent;
      if (step) changed.add(step);
    }
    return changed;
  }

  /** A wait for a person is shortened, or hours of it would leave no room for the work. @param {Event} event */
  #tick(event) {
    const time = Date.parse(event.time) + Number(`0.${event.time.match(/\.\d{3}(\d+)/)?.[1] ?? 0}`);
    const gap = this.#time ? Math.max(time - this.#time, 0) : 0;
    this.clock += this.#resting ? Math.min(gap, this.clock / 3) : gap;
    this.#time = Math.max(time, this.#time);
    this.#resting = ["task.waiting", "task.finished", "task.restored", "feedback.given"].includes(kindOf(event));
  }

  /** @param {Event} event */
  #apply(event) {
    const [kind, data, now] = [kindOf(event), event.data ?? {}, this.clock];
    if (kind === "task.admitted") this.admitted = data;
    this.limits = data.limits ?? this.limits;
    if (untold.includes(kind)) return undefined;
    const known = this.actions.get(event.actionid ?? "");
    /** @type {Step} */
    const step = known ?? { events: [], spans: [], status: data.status ?? "", children: [] };
    step.events.push({ ...event, data, place: this.#seen.size });
    if (kind === "action.proposed") {
      this.actions.set(event.actionid ?? "", step);
      step.parent = this.actions.get(data.parent);
      step.parent?.children.push(step);
      step.spans.push({ kind: "model", from: Math.max(now - (data.turn?.duration_ms ?? 0), 0), to: now });
      step.status = "running";
    } else if (known) {
      const by = step.status === "waiting" ? "person" : kind === "action.executed" || data.gate ? "tool" : "rein";
      step.spans.push({ kind: by, from: step.spans[step.spans.length - 1].to, to: now });
      step.status = statusAfter(kind, data) ?? step.status;
    }
    step.args = data.args ?? step.args;
    return step;
  }
}

/** @param {string} kind @param {any} data @returns {string | undefined} */
function statusAfter(kind, data) {
  if (kind === "action.decided") return data.decision === "deny" ? "denied" : data.decision === "allow" ? "running" : "waiting";
  if (kind === "approval.given") return "running";
  if (kind === "action.verified" && data.gate) return data.gate.passed ? "passed" : "failed";
  if (kind === "action.verified" && data.verdict === "fail") return "withheld";
  return data.status;
}
