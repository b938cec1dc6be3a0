// One credential at one server: requests, retries and streams.
import { setTimeout as delay } from "node:timers/promises";

import { refusal, TooManyRequests, Unavailable, Unreachable } from "./errors.js";
import { parse, stringify } from "./json.js";

export const FIRST_DELAY_MS = 250;
// A server that sends nothing for this long is taken for lost.
const SILENCE_MS = 60_000;

export interface Line {
  url: string;
  token: string;
  retries: number;
  fetch: typeof fetch;
  user?: string;
}

export interface Request {
  path: string;
  /** Makes it a POST. */
  body?: object;
  /** Marks a request that a repeat would do twice. */
  once?: boolean;
  headers?: Record<string, string>;
  signal?: AbortSignal;
}

/** Makes a request, and returns its answer and the path of the next page, if any. */
export async function call<T>(line: Line, request: Request): Promise<{ answer: T; next?: string }> {
  for (let failures = 0; ; failures++) {
    try {
      const { response, chunks } = await open(line, request);
      const text = await whole(chunks);
      // Only a path is followed, so that the token goes to no other host.
      const next = /<(\/[^>]*)>;\s*rel="next"/.exec(response.headers.get("Link") ?? "")?.[1];
      try {
        return { answer: parse(text) as T, next };
      } catch {
        throw refusal(new URL(line.url).host, response.status, "");
      }
    } catch (error) {
      if (request.once) throw error;
      await pause(line, error, failures, request.signal);
    }
  }
}

/** Opens a stream, which yields the data of each server-sent event that arrives whole. */
export async function events(line: Line, request: Request): Promise<AsyncGenerator<string>> {
  const { chunks } = await open(line, request);
  return (async function* () {
    let unfinished = "";
    let data: string[] = [];
    for await (const chunk of chunks) {
      const lines = chunk.split("\n");
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop() ?? "";
      for (const text of lines) {
        if (text.startsWith("data:")) {
          data.push(text.slice("data:".length));
        } else if (data.length > 0 && text.trim() === "") {
          yield data.join("\n");
          data = [];
        }
      }
    }
  })();
}

/** Waits before another try, or throws the error to give up with. */
export async function pause(line: Line, error: unknown, failures: number, signal?: AbortSignal): Promise<void> {
  const refused = error instanceof Unavailable || error instanceof TooManyRequests;
  if (failures >= line.retries || !(refused || error instanceof Unreachable)) throw error;
  const ms = Math.max(FIRST_DELAY_MS * 2 ** Math.min(failures, 4), refused ? 1000 : 0); // Rein's Retry-After
  await sleep(ms * (1 + Math.random() / 2), signal);
}

/** Like fetch, it throws an aborted signal's own reason. */
export async function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  await delay(ms, undefined, { signal }).catch(() => signal?.throwIfAborted());
}

async function open(line: Line, request: Request): Promise<{ response: Response; chunks: AsyncGenerator<string> }> {
  const host = new URL(line.url).host;
  const headers = new Headers({ ...request.headers, Authorization: `Bearer ${line.token}`, "Content-Type": "application/json" });
  // fetch sends each character of a header as one byte.
  if (line.user !== undefined) headers.set("Rein-User", Buffer.from(line.user).toString("latin1"));
  const body = request.body && stringify(request.body);
  const connection = new AbortController();
  const abort = () => connection.abort();

  // The alarm runs only while the network is awaited, so that a slow consumer is not taken for a silent server.
  async function watched<T>(step: () => Promise<T>): Promise<T> {
    const alarm = setTimeout(() => connection.abort(new Error(`nothing came for ${SILENCE_MS / 1000} s`)), SILENCE_MS);
    request.signal?.addEventListener("abort", abort);
    try {
      request.signal?.throwIfAborted();
      return await step();
    } catch (cause) {
      request.signal?.throwIfAborted();
      const why = cause instanceof Error ? (cause.cause instanceof Error ? cause.cause : cause).message : "";
      throw new Unreachable(`cannot reach Rein at ${host}: ${why}`, { cause });
    } finally {
      clearTimeout(alarm);
      request.signal?.removeEventListener("abort", abort);
    }
  }

  const send = line.fetch;
  const init: RequestInit = { method: body ? "POST" : "GET", headers, body, redirect: "manual", signal: connection.signal };
  const response = await watched(() => send(line.url + request.path, init));
  const chunks = (async function* () {
    const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
    try {
      while (reader) {
        const chunk = await watched(() => reader.read());
        if (chunk.done) return;
        yield chunk.value;
      }
    } finally {
      await reader?.cancel().catch(() => undefined); // it has failed already
    }
  })();
  if (!response.ok) throw refusal(host, response.status, await whole(chunks));
  return { response, chunks };
}

async function whole(chunks: AsyncGenerator<string>): Promise<string> {
  let text = "";
  for await (const chunk of chunks) text += chunk;
  return text;
}
