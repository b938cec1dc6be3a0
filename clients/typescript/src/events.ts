import type { Json, JsonObject } from "./json.js";
import type { ActionStatus, End, Report, Usage } from "./types.js";

/** The payloads, as far as a client has use for them. The schema of each type describes the rest. */
export interface Payloads {
  "rein.task.admitted.v1": { input: string; roles?: string[] };
  "rein.task.waiting.v1": { approvals: string[] };
  "rein.task.stopping.v1": { status: End; code: string; reason: string; by?: string };
  "rein.task.escalated.v1": { id: string; input: string; report: Report; usage: Usage };
  "rein.task.finished.v1": { status: End; answer?: string; report: Report; usage: Usage; ticket?: string };
  "rein.task.restored.v1": JsonObject;
  "rein.task.resumed.v1": { by: string; note?: string };
  "rein.model.failed.v1": { turn: number; class: string; reason: string };
  "rein.action.proposed.v1": {
    origin: "model" | "harness" | "outside";
    tool: string;
    args?: JsonObject;
    final?: boolean;
    turn?: { number: number; text?: string };
  };
  "rein.action.decided.v1": {
    decision: "allow" | "deny" | "needs_confirmation" | "needs_approval";
    rule?: string;
    reason?: string;
    approval?: string;
  };
  "rein.action.started.v1": JsonObject;
  "rein.action.executed.v1": { status: ActionStatus; code?: string; reason?: string; result?: Json };
  "rein.action.reported.v1": { status: ActionStatus; reason?: string; result?: Json };
  "rein.action.verified.v1": { status: ActionStatus; verdict: "pass" | "fail" | "unchecked"; reason?: string };
  "rein.approval.given.v1": { id: string; decision: "approve" | "reject"; by: string; comment?: string };
  "rein.effect.resolved.v1": { happened: boolean; by?: string; note?: string };
  "rein.feedback.given.v1": { by: string; rating?: number; comment?: string; correction?: string };
}

export interface Envelope {
  id: string;
  source: string;
  time: string;
  /** The task's id. */
  subject: string;
  tenant: string;
  user: string;
  conversation?: string;
  agent: string;
  agentversion: string;
  actionid?: string;
}

/** One CloudEvent of a task. A test of `type` narrows `data`. */
export type TaskEvent = { [T in keyof Payloads]: Envelope & { type: T; data: Payloads[T] } }[keyof Payloads];
