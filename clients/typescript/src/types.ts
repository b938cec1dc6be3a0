// What Rein answers with, under the names that it has on the wire. Times are RFC 3339 text.
import type { Json, JsonObject } from "./json.js";

/** Where a task stands. Rein sets it, never the model. */
export type Status = "running" | "waiting" | End;
export type End = "completed" | "incomplete" | "escalated" | "rejected" | "cancelled";

/** What came of an action. An unknown write may have taken effect. */
export type ActionStatus = "ok" | "failed" | "unknown" | "denied" | "duplicate";

/** A task as a list shows it. */
export interface Summary {
  id: string;
  status: Status;
  tenant: string;
  user: string;
  agent: string;
  agent_version: string;
  conversation?: string;
  created: string;
  updated: string;
}

/** One request and its checked answer. */
export interface Task extends Summary {
  /** The model's words. Show `report.not_done` with them. */
  answer: string;
  /** It is null until the end. */
  report: Report | null;
  usage: Usage;
  approvals: Approval[];
  /** Names an escalation. */
  ticket?: string;
}

/** What happened, built from the log and not from the model's words. */
export interface Report {
  done: Item[];
  not_done: Item[];
  artifacts: string[];
  rolled_back?: string[];
  gates?: Gate[];
  risks?: string[];
  stop_reason: string;
  message: string;
  /** What a person must decide. */
  needs: string[];
  notes?: string[];
}

/** One action in a report. */
export interface Item {
  action: string;
  tool: string;
  effect?: string;
  status: ActionStatus;
  reason?: string;
}

/** The last run of a quality gate. */
export interface Gate {
  command: string;
  on_fail: "rollback" | "stop";
  passed: boolean;
  reason?: string;
  output?: string;
  duration_ms?: number;
}

/** What a task has consumed so far. */
export interface Usage {
  turns: number;
  tool_calls: number;
  input_tokens: number;
  cached_input_tokens: number;
  output_tokens: number;
  cost_usd: number;
  cost_unknown?: boolean;
}

/** A held action. A confirmation is for the task's own user, and an approval for another. */
export interface Approval {
  id: string;
  level: "confirmation" | "approval";
  tool: string;
  args: JsonObject;
  reason: string;
  preview?: Json;
  expires: string;
  task: string;
  tenant: string;
  user: string;
  agent: string;
}

/** What has come of a proposed action. */
export interface Outcome<Result = Json> {
  /** The handle that `collect` takes. */
  id: string;
  task: string;
  action: string;
  tool: string;
  status: ActionStatus | "waiting" | "running";
  result?: Result;
  reason?: string;
  rule?: string;
  retryable?: boolean;
  next_action?: string;
  /** The start of a result that is too large to be given. */
  result_preview?: string;
  /** What has happened to the workspace that the agent did not do. */
  notice?: string;
  arguments_changed_by_a_person?: JsonObject;
  /** The hold of an action that is waiting. */
  approval?: Approval;
}

export interface Submission {
  agent: string;
  input: string;
  /** The same id again is the same task, from any process. One is made up by default. */
  id?: string;
  conversation?: string;
}

/** One tool call of an agent that has its own loop. */
export interface Action {
  agent: string;
  tool: string;
  args?: object;
  /** The same id again is the same action, from any process. One is made up by default. */
  id?: string;
  /** Groups actions into one task, with one history and one budget. */
  conversation?: string;
  /** Makes a new action of a call that would otherwise collect a held one with the same arguments. */
  again?: boolean;
}

export interface Feedback {
  rating?: number;
  comment?: string;
  correction?: string;
}
