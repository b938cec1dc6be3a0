// Says which controls to offer. The gateway decides what a person may do.

/** @import { Caller } from "./types.js" */
/** @typedef {{tenant: string, user: string}} Owner */

/** @param {Caller} me @param {string} role */
export const has = (me, role) => !!me.admin || !!me.roles?.includes(role);

/** @param {Caller} me @param {Owner} of */
export const owns = (me, of) => me.tenant === of.tenant && me.user === of.user;

/** @param {Caller} me */
export const oversees = (me) => has(me, "approver") || has(me, "auditor");

/** @param {Caller} me @param {Owner} of */
export const mayOperate = (me, of) => !!me.admin || (has(me, "approver") && !owns(me, of));

/** @param {{status: string}} task */
export const isOpen = ({ status }) => status === "running" || status === "waiting";

/** @param {Caller} me @param {Owner & {status: string}} task */
export const mayCancel = (me, task) => (isOpen(task) || task.status === "escalated") && (has(me, "approver") || owns(me, task));
