// The small pieces that pages are made of.
import { withQuery } from "./api.js";
import { fill, h } from "./dom.js";
import { ago, moment, words } from "./format.js";

/** @import { Child, Props } from "./dom.js" */

const tones = {
  good: "completed ok pass passed allow approved added reset",
  warn: "waiting incomplete unknown needs_approval needs_confirmation approval confirmation unchecked",
  bad: "escalated rejected denied deny failed fail withheld deleted active",
  busy: "running modified",
};
const toneByStatus = new Map(Object.entries(tones).flatMap(([tone, all]) => all.split(" ").map((status) => [status, tone])));

/** @param {string} status */
export const tone = (status) => toneByStatus.get(status) ?? "plain";

/** @param {string} status */
export const badge = (status) => h(`span.badge.${tone(status)}`, {}, words(status));

/** @param {Child} text */
export const code = (text) => h("code", {}, text);

/** @param {Child[]} text */
export const muted = (...text) => h("span.muted", {}, ...text);

/** @param {string} time */
export const when = (time) => h("time", { datetime: time, title: moment(time) }, ago(time));

/** @param {{id: string, tenant: string}} task @param {import("./types.js").Caller} me */
export const taskHref = ({ id, tenant }, me) => withQuery(`#/tasks/${encodeURIComponent(id)}`, { tenant: me.admin ? tenant : "" });

/** @param {{tenant: string, user: string}} of @param {import("./types.js").Caller} me */
export const person = (of, me) => [h("bdi", {}, of.user), me.admin && muted(" · ", h("bdi", {}, of.tenant))];

/** @param {string} title @param {Child} about @param {Child[]} controls */
export const heading = (title, about, ...controls) =>
  h("header.heading", {}, h("div", {}, h("h1", { tabindex: -1 }, title), h("p.muted", {}, about)), h("div.row", {}, ...controls));

/** @param {string} title @param {Child[]} children */
export const card = (title, ...children) => h("section.card", { "aria-label": title }, h("h2", {}, title), ...children);

/** @param {string} title @param {Child[]} hint */
export const empty = (title, ...hint) => h("div.empty", {}, h("h2", {}, title), h("p.muted", {}, ...hint));

/** @param {unknown} error */
export const alarm = (error) => h("p.notice.bad", { role: "alert" }, error instanceof Error ? error.message : String(error));

/** @param {string} label @param {HTMLElement} control */
export const field = (label, control) => h("label.field", {}, h("span", {}, label), control);

/** @param {string} label @param {string} name */
export const textField = (label, name) => field(label, h("input", { name, type: "text", autocomplete: "off" }));

/** @param {string} label @param {(event: Event) => unknown} onclick @param {string} [kind] */
export const button = (label, onclick, kind = "plain") => h(`button.${kind}`, { type: "button", onclick }, label);

/** @param {Props} props @param {string[][]} options values and their labels @param {string} [chosen] */
export const select = (props, options, chosen) =>
  h("select", props, options.map(([value, label]) => h("option", { value, selected: value === chosen }, label ?? words(value))));

/** Lists the pairs that have a value. @param {[string, Child][]} pairs */
export const facts = (pairs) => h("dl.facts", {}, pairs.map(([name, value]) => !!value && [h("dt", {}, name), h("dd", {}, value)]));

/** A heading that starts with # is that of a column of numbers. @param {string[]} headings @param {Child[][]} rows */
export function table(headings, rows) {
  const kinds = headings.map((text) => (text.startsWith("#") ? "number" : "text"));
  const head = h("tr", {}, headings.map((text, i) => h(`th.${kinds[i]}`, { scope: "col" }, text.replace("#", ""))));
  const body = rows.map((row) => h("tr", {}, row.map((cell, i) => h(`td.${kinds[i]}`, {}, cell))));
  return h("div.scrolls", {}, h("table", {}, h("thead", {}, head), h("tbody", {}, body)));
}

let hiding = 0;

/** Says that something was done, and has the page look again. @param {string} text */
export function toast(text) {
  const place = /** @type {HTMLElement} */ (document.getElementById("toast"));
  fill(place, h("p", {}, text));
  clearTimeout(hiding);
  hiding = setTimeout(() => fill(place), 4000);
  dispatchEvent(new Event("changed"));
}
