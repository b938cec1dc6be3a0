// Calls the gateway's HTTP API as the person who is signed in.
import { parse, stringify } from "./json.js";

/** The page's half of the session's secret is stored under this name. */
export const sessionKey = "rein.session";

/** @typedef {Record<string, string | number | undefined>} Query */
/** @typedef {{method?: string, body?: Record<string, unknown>, headers?: Record<string, string>, signal?: AbortSignal}} Options */

export class Problem extends Error {
  /** @param {number} status @param {string} detail */
  constructor(status, detail) {
    super(detail.replace(/^./, (c) => c.toUpperCase()).replace(/([^.])$/, "$1."));
    this.status = status;
  }
}

/** Adds to a path the parameters that have a value. @param {string} path @param {Query} query */
export function withQuery(path, query) {
  const text = new URLSearchParams(Object.entries(query).flatMap(([name, v]) => (v ? [[name, String(v)]] : []))).toString();
  return text ? `${path}?${text}` : path;
}

/** @param {{id: string, tenant?: string}} task @param {string} [rest] */
export const taskPath = ({ id, tenant }, rest = "") => withQuery(`/v1/tasks/${encodeURIComponent(id)}${rest}`, { tenant });

/** @param {string} path @param {Options} options */
async function send(path, { method, body, headers, signal }) {
  const key = localStorage.getItem(sessionKey);
  const request = {
    method: method ?? (body ? "POST" : "GET"),
    headers: { "Rein-Session": key ?? "none", "Content-Type": "application/json", ...headers },
    body: body && stringify(body),
    signal,
  };
  const response = await fetch(path, request).catch(() => Promise.reject(new Problem(0, "Rein cannot be reached")));
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  const problem = new Problem(response.status, detail ?? `the gateway answered ${response.status}`);
  if (response.status === 401 && path.startsWith("/v1/") && key === localStorage.getItem(sessionKey)) {
    dispatchEvent(new CustomEvent("signedout", { detail: problem.message }));
  }
  throw problem;
}

/** @param {string} path @param {Options} [options] @returns {Promise<any>} */
export const call = async (path, options = {}) => parse(await (await send(path, options)).text());

/**
 * Reads up to a number of pages of a list.
 * @param {string} path @param {number} pages @param {AbortSignal} signal
 * @returns {Promise<{items: any[], more: boolean}>}
 */
export async function list(path, pages, signal) {
  const response = await send(path, { signal });
  const items = parse(await response.text()) ?? [];
  const next = response.headers.get("Link")?.match(/^<(\/v1\/[^>]*)>/)?.[1];
  if (!next || pages <= 1) return { items, more: !!next };
  const rest = await list(next, pages - 1, signal);
  return { items: [...items, ...rest.items], more: rest.more };
}

/**
 * Yields a task's events in batches, until the stream ends.
 * @param {string} path @param {string} after the last event that has been read @param {AbortSignal} signal
 * @returns {AsyncGenerator<import("./types.js").Event[]>}
 */
export async function* events(path, after, signal) {
  const response = await send(path, { signal, headers: { Accept: "text/event-stream", "Last-Event-ID": after } });
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", chunk; (chunk = (await reader?.read())?.value) !== undefined; ) {
    const lines = (rest + chunk).split("\n");
    rest = lines.pop() ?? "";
    const batch = lines.filter((line) => line.startsWith("data: ")).map((line) => parse(line.slice(6)));
    if (batch.length) yield batch;
  }
}
