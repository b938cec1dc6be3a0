// From a call's CloudEvent, through a plain function, to its answer's.
import { type JsonObject, parse, stringify } from "./json.js";

const MAX_ANSWER_BYTES = 1_000_000;
const MAX_REASON = 1024;

/** Who asked. It comes from their credential, never from the model. */
export interface Principal {
  tenant: string;
  user: string;
  roles: string[];
}

/** What Rein says of a call. */
export interface Call {
  tool: string;
  principal: Principal;
  agent: string;
  task: string;
  action: string;
  /** Pass it on to whatever the function writes to. It is empty for a read. */
  idempotencyKey: string;
  readOnly: boolean;
  /** After this nobody waits for the answer, and `signal` is aborted. */
  deadline: Date;
  signal: AbortSignal;
}

/** A function, sync or async. Annotate `args` as the tool's schema has them: Rein has checked them against it. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any -- each function declares its own
export type Tool = (args: any, call: Call) => unknown;

/**
 * Throw it where a function has surely done nothing. The action is `failed`, and the model gets the
 * reason. Anything else that is thrown leaves a write `unknown`.
 */
export class Refusal extends Error {
  override name = "Refusal";
  /** The same call may pass later. */
  readonly retryable: boolean;

  constructor(reason: string, { retryable = false } = {}) {
    super(reason);
    this.retryable = retryable;
  }
}

interface Called extends Pick<Call, "tool" | "principal" | "agent" | "task" | "action"> {
  args: JsonObject;
  idempotency_key: string;
  read_only: boolean;
  deadline: string;
}

export type Log = (message: string, error?: unknown) => void;

/** Runs the function that a call names, and returns the answer to publish. */
export async function answer(tools: Map<string, Tool>, source: string, message: string, log: Log): Promise<string> {
  let id = "unread";
  const reply = (data: object) => stringify({ specversion: "1.0", id, source, type: "rein.tool.answered.v1", data });
  let called: Called;
  try {
    const event = parse(message) as { id: string; data: Called };
    [id, called] = [event.id, { ...event.data }];
  } catch {
    return reply({ status: "failed", reason: "The worker cannot read the call." });
  }
  try {
    const encoded = reply({ status: "ok", result: (await run(tools, called)) ?? null });
    return Buffer.byteLength(encoded) <= MAX_ANSWER_BYTES ? encoded : reply({ status: "too_large" });
  } catch (error) {
    if (error instanceof Refusal) {
      return reply({ status: "failed", reason: error.message.slice(0, MAX_REASON), retryable: error.retryable });
    }
    // Its text may hold secrets, so it stays in this process's log.
    log(`${called.tool} failed, in action ${called.action} of task ${called.task}`, error);
    return reply({ status: "unknown", reason: `The function threw ${error instanceof Error ? error.name : typeof error}.` });
  }
}

async function run(tools: Map<string, Tool>, called: Called): Promise<unknown> {
  const { tool, args, principal, agent, task, action, idempotency_key: idempotencyKey, read_only: readOnly } = called;
  const serve = tools.get(tool);
  if (!serve) throw new Refusal(`The worker has no function for ${tool}.`);
  const deadline = new Date(called.deadline);
  const left = deadline.getTime() - Date.now();
  if (!(left > 0)) {
    throw new Refusal("The call was past its deadline, by the worker's clock, before it began.", { retryable: true });
  }
  const signal = AbortSignal.timeout(Math.min(left, 2 ** 31 - 1)); // no timer runs longer
  return await serve(args, { tool, principal, agent, task, action, idempotencyKey, readOnly, deadline, signal });
}
