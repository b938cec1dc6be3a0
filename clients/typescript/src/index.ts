/** Rein's client: submit tasks, decide holds, propose actions and serve tools. It holds no policy. */
export { Client } from "./client.js";
export type { Abortable, ClientOptions } from "./client.js";
export {
  ConfigError,
  Conflict,
  Forbidden,
  InvalidRequest,
  NotFound,
  Problem,
  ReinError,
  StorageFull,
  TooLarge,
  TooManyRequests,
  Unauthorized,
  Unavailable,
  Unreachable,
} from "./errors.js";
export type * from "./events.js";
export { Decimal, stringify } from "./json.js";
export type { Json, JsonObject } from "./json.js";
export { Refusal } from "./tools.js";
export type { Call, Principal, Tool } from "./tools.js";
export type * from "./types.js";
export { ALL_TENANTS, serve } from "./worker.js";
export type { Worker, WorkerOptions } from "./worker.js";
