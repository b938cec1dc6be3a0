/** What every error of this package is. */
export class ReinError extends Error {
  override name = this.constructor.name;
}

/** There is no server, or no token for it. */
export class ConfigError extends ReinError {}

/** A request got no answer. It may have arrived all the same. */
export class Unreachable extends ReinError {}

/** Rein's refusal. `code` is stable, `message` names the cause, and `field` the part of the request at fault. */
export class Problem extends ReinError {
  constructor(
    readonly status: number,
    readonly code: string,
    detail: string,
    readonly field?: string,
  ) {
    super(detail);
  }
}

/** A field is missing, unknown or wrong. */
export class InvalidRequest extends Problem {}
/** The token is unknown or revoked. */
export class Unauthorized extends Problem {}
/** The caller is not the one to do this. */
export class Forbidden extends Problem {}
/** There is no such agent, or no such task or hold that the caller may see. */
export class NotFound extends Problem {}
/** The id is taken, the hold is decided, or the task's state rules this out. */
export class Conflict extends Problem {}
/** The request is over a limit. */
export class TooLarge extends Problem {}
/** A rate or a queue is full. */
export class TooManyRequests extends Problem {}
/** Rein cannot do this just now. */
export class Unavailable extends Problem {}
/** No new task is taken until there is room. */
export class StorageFull extends Problem {}

const byCode = new Map([
  ["invalid_request", InvalidRequest],
  ["unauthorized", Unauthorized],
  ["forbidden", Forbidden],
  ["not_found", NotFound],
  ["conflict", Conflict],
  ["too_large", TooLarge],
  ["too_many_requests", TooManyRequests],
  ["unavailable", Unavailable],
  ["storage_full", StorageFull],
]);

/** Returns the error that an answer other than 2xx stands for. */
export function refusal(host: string, status: number, body: string): ReinError {
  try {
    const { code, detail, field } = JSON.parse(body) as { code?: string; detail?: string; field?: string };
    if (code && detail) return new (byCode.get(code) ?? Problem)(status, code, detail, field);
  } catch {
    // It is no problem document.
  }
  return status >= 502 && status <= 504
    ? new Unreachable(`cannot reach Rein at ${host}: a proxy answered ${status}`)
    : new ReinError(`${host} answered ${status}, and not as Rein does`);
}
