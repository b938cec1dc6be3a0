// What the API answers, as far as the console reads it. schemas/openapi.yaml has the whole.

/** @typedef {import("./json.js").Raw} Raw */
/** @typedef {{tenant: string, user: string, roles?: string[], admin?: boolean}} Caller */

/**
 * What a page is given. Its signal ends when the person leaves it.
 * @typedef {{me: Caller, id: string, query: Record<string, string>, signal: AbortSignal}} Visit
 */

/** @typedef {{turns?: number, tool_calls?: number, input_tokens: number, cached_input_tokens: number, output_tokens: number, cost_usd: number, cost_unknown?: boolean}} Usage */
/** @typedef {{action: string, tool: string, status: string, effect?: string, file?: string, reason?: string}} Item */
/** @typedef {{command: string, passed: boolean, reason?: string, output?: string, duration_ms?: number}} Gate */
/** @typedef {{path: string, kind: string, diff?: string}} Change */

/**
 * @typedef {{done: Item[], not_done: Item[], artifacts: string[], rolled_back?: string[], gates?: Gate[], risks?: string[],
 *   stop_reason: string, message: string, needs: string[], notes?: string[]}} Report
 */

/**
 * @typedef {{id: string, level: string, tool: string, args: Raw, reason: string, preview?: Raw, expires: string,
 *   task: string, tenant: string, user: string, agent: string}} Hold
 */

/**
 * @typedef {{id: string, status: string, tenant: string, user: string, agent: string, agent_version: string,
 *   conversation?: string, created: string, updated: string}} Summary
 */

/** @typedef {Summary & {answer: string, report: Report | null, usage: Usage, approvals: Hold[] | null}} Task */
/** @typedef {{id: string, type: string, time: string, actionid?: string, salt?: string, data: any}} Event */

/**
 * @typedef {{id: string, wire: string, response: string, reason: string, time: string, active: boolean, evidence?: Raw, by?: string,
 *   tenant?: string, agent?: string, tool?: string, task?: string, version?: string, reset?: {by?: string, note?: string, time: string}}} Trip
 */

export {};
