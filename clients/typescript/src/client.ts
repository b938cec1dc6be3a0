import { randomBytes } from "node:crypto";

import { find } from "./connection.js";
import { ConfigError } from "./errors.js";
import type { TaskEvent } from "./events.js";
import { type Json, parse } from "./json.js";
import { call, events, FIRST_DELAY_MS, type Line, pause, type Request, sleep } from "./line.js";
import type { Action, Approval, Feedback, Outcome, Status, Submission, Summary, Task } from "./types.js";

const WAIT = "?wait=30s";

export interface ClientOptions {
  /** By default REIN_SERVER, or else the system that has the data folder. */
  url?: string;
  /** By default REIN_TOKEN, and for a data folder's system then the administrator's. */
  token?: string;
  /** A data folder. By default REIN_DATA, and then the command line's. */
  data?: string;
  /** How often a request that is safe to repeat is sent again. By default 6. */
  retries?: number;
  /** Replaces the global one, as for other TLS or proxy settings. */
  fetch?: typeof fetch;
}

export interface Abortable {
  /** Ends the call, which then throws the signal's reason. The task or the action goes on. */
  signal?: AbortSignal;
}

/** One credential at one server. A refusal is thrown as a Problem. */
export class Client {
  #line: Line;

  constructor(options: ClientOptions = {}) {
    const { address, token } = find({ ...options, address: options.url }, "REIN_SERVER", "http");
    if (!/^https?:\/\//.test(address)) throw new ConfigError("the server must be a URL, such as http://127.0.0.1:7420");
    if (!/^[!-~]+$/.test(token)) throw new ConfigError("the token cannot stand in a header"); // fetch would quote it
    this.#line = { url: address.replace(/\/$/, ""), token, retries: options.retries ?? 6, fetch: options.fetch ?? fetch };
  }

  /** Returns a client that acts for a user. It takes a service's token. */
  forUser(user: string): Client {
    // HTTP drops the spaces around a header's value, which would name another user.
    if (!user || /^ | $|\p{Cc}/u.test(user)) throw new TypeError(`${JSON.stringify(user)} cannot name a user`);
    const acting = new Client(this.#line);
    acting.#line.user = user;
    return acting;
  }

  /** Opens a task, and returns once it is on disk. */
  async submit(ask: Submission, { signal }: Abortable = {}): Promise<Task> {
    return this.#one({ path: "/v1/tasks", body: { ...ask, id: ask.id || newID("tsk_") }, signal });
  }

  /** Submits a task, and waits until it ends or a person must decide. */
  async run(ask: Submission, options: Abortable = {}): Promise<Task> {
    return this.wait((await this.submit(ask, options)).id, options);
  }

  /** Returns a task as it stands. */
  async task(id: string, { signal }: Abortable = {}): Promise<Task> {
    return this.#one({ path: path("tasks", id), signal });
  }

  /** Returns a task once it has ended or, unless `untilEnd`, once a person must decide. */
  async wait(id: string, { untilEnd, signal }: { untilEnd?: boolean } & Abortable = {}): Promise<Task> {
    const request = { path: path("tasks", id) + WAIT + (untilEnd ? "&until=end" : ""), signal };
    return this.#until<Task>(request, (task) => (untilEnd ? settled(task) : task.status !== "running"));
  }

  /** Lists the open and recent tasks that the caller may see, newest first. Pages are fetched as needed. */
  tasks(
    filter: { status?: Status; agent?: string; user?: string; conversation?: string; pageSize?: number } & Abortable = {},
  ): AsyncGenerator<Summary> {
    const { status, agent, user, conversation, pageSize: limit, signal } = filter;
    return this.#pages("/v1/tasks", { status, agent, user, conversation, limit }, signal);
  }

  /** Returns a task's events so far. */
  async events(id: string, { signal }: Abortable = {}): Promise<TaskEvent[]> {
    return this.#one({ path: `${path("tasks", id)}/events`, signal });
  }

  /**
   * Yields a task's events as they happen, until it ends: all, or those `after` the event with that id.
   * It goes on where a lost connection left off.
   */
  async *stream(id: string, { after = "", signal }: { after?: string } & Abortable = {}): AsyncGenerator<TaskEvent> {
    for (let failures = 0, ended = false; ; ) {
      let finished = false;
      try {
        const headers = { Accept: "text/event-stream", "Last-Event-ID": after };
        const stream = await events(this.#line, { path: `${path("tasks", id)}/events`, headers, signal });
        failures = 0;
        for await (const data of stream) {
          const event = parse(data) as TaskEvent;
          after = event.id;
          finished = event.type === "rein.task.finished.v1";
          yield event;
        }
      } catch (error) {
        await pause(this.#line, error, failures++, signal);
        continue;
      }
      if (finished || ended) return;
      // A server that stops closes its streams too. Only one that began after the end has surely said all.
      ended = settled(await this.task(id, { signal }));
      if (!ended) await sleep(FIRST_DELAY_MS, signal);
    }
  }

  /** Stops a task. A write that has been sent is waited for, so the task may not have ended yet. */
  async cancel(id: string, { reason, signal }: { reason?: string } & Abortable = {}): Promise<Task> {
    return this.#one({ path: `${path("tasks", id)}/cancel`, body: { reason }, signal });
  }

  /** Records how a task went, with a rating from 1 to 5. It is not retried, since a repeat would count twice. */
  async feedback(id: string, { signal, ...body }: Feedback & Abortable): Promise<Task> {
    return this.#one({ path: `${path("tasks", id)}/feedback`, body, once: true, signal });
  }

  /** Lists the holds that the caller may decide, soonest to expire first. */
  approvals({ task, pageSize, signal }: { task?: string; pageSize?: number } & Abortable = {}): AsyncGenerator<Approval> {
    return this.#pages("/v1/approvals", { task, limit: pageSize }, signal);
  }

  /** Confirms or approves a held action. `args` replace the proposed ones, and pass the rules again. */
  async approve(id: string, { comment, args, signal }: { comment?: string; args?: object } & Abortable = {}): Promise<Task> {
    return this.#one({ path: path("approvals", id), body: { decision: "approve", comment, args }, signal });
  }

  /** Denies a held action. */
  async reject(id: string, { comment, signal }: { comment?: string } & Abortable = {}): Promise<Task> {
    return this.#one({ path: path("approvals", id), body: { decision: "reject", comment }, signal });
  }

  /**
   * Has Rein decide a tool call and run it. It takes the role `agent`, and returns once the action has
   * an outcome or is waiting for a person. A denial is an outcome, not an error.
   */
  async propose<Result = Json>(action: Action, { signal }: Abortable = {}): Promise<Outcome<Result>> {
    const body = { ...action, id: action.id || newID("call_") };
    const first = await this.#one<Outcome<Result>>({ path: `/v1/actions${WAIT}`, body, signal });
    if (first.status !== "running") return first;
    // Rein would wait through a hold, so each wait is short.
    const request = { path: `${path("actions", first.id)}?wait=1s`, signal };
    return this.#until<Outcome<Result>>(request, (outcome) => outcome.status !== "running");
  }

  /** Returns the outcome with that `id` once it is final, however long people take. */
  async collect<Result = Json>(id: string, { signal }: Abortable = {}): Promise<Outcome<Result>> {
    return this.#until<Outcome<Result>>({ path: path("actions", id) + WAIT, signal }, settled);
  }

  async #one<T>(request: Request): Promise<T> {
    return (await call<T>(this.#line, request)).answer;
  }

  async *#pages<T>(first: string, filters: Record<string, string | number | undefined>, signal?: AbortSignal): AsyncGenerator<T> {
    const query = new URLSearchParams();
    for (const [name, value] of Object.entries(filters)) if (value !== undefined) query.set(name, String(value));
    for (let path: string | undefined = `${first}?${query.toString()}`; path; ) {
      const page: { answer: T[]; next?: string } = await call<T[]>(this.#line, { path, signal });
      yield* page.answer;
      path = page.next;
    }
  }

  /** Repeats a long poll until its answer is enough. */
  async #until<T>(request: Request, enough: (answer: T) => boolean): Promise<T> {
    for (;;) {
      const answer = await this.#one<T>(request);
      if (enough(answer)) return answer;
      await sleep(FIRST_DELAY_MS, request.signal); // a server that is stopping answers at once
    }
  }
}

function settled({ status }: { status: string }): boolean {
  return status !== "running" && status !== "waiting";
}

function newID(prefix: string): string {
  return prefix + randomBytes(13).toString("hex");
}

function path(kind: string, id: string): string {
  // A URL would lose it, and name something else.
  if (!id || id === "." || id === "..") throw new TypeError(`${JSON.stringify(id)} is no id`);
  return `/v1/${kind}/${encodeURIComponent(id)}`;
}
