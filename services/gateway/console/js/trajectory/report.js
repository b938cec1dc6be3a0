// What came of a task. The model's answer is never shown without what was left undone.
import { h } from "../dom.js";
import { count } from "../format.js";
import { badge, card, code, facts, muted } from "../parts.js";
import { gate } from "../value.js";

/** @import { Child } from "../dom.js" */
/** @import { Item, Report } from "../types.js" */

/** @param {Child[] | undefined} lines */
export const bullets = (lines) => !!lines?.length && h("ul.items", {}, lines.map((line) => h("li", {}, line)));

/** A long list is folded after its first few. @param {Item[]} all */
export function items(all) {
  const few = 5;
  const lines = (/** @type {Item[]} */ some) =>
    bullets(some.map((item) => [badge(item.status), " ", code(item.tool), " ", muted(item.effect ?? item.file), " ", item.reason]));
  if (all.length <= few) return lines(all);
  const rest = h("details", {}, h("summary", {}, `${count(all.length - few)} more`));
  rest.addEventListener("toggle", () => rest.append(lines(all.slice(few)) || ""), { once: true });
  return h("div.stack", {}, lines(all.slice(0, few)), rest);
}

/** @param {string} answer @param {Report} r */
export const report = (answer, r) =>
  card("Report",
    h("div.split.even", {},
      h("div.stack", {}, h("h3", {}, "The model's answer"), answer ? h("p.said", { dir: "auto" }, answer) : muted("There is none.")),
      h(r.not_done.length ? "div.stack.notice.warn" : "div.stack", {}, h("h3", {}, "Not done"), items(r.not_done) || muted("No action is left undone."))),
    facts([
      ["Done", items(r.done)],
      ["Ended because", r.stop_reason !== "answered" && [code(r.stop_reason), " ", r.message]],
      ["Needs", bullets(r.needs)],
      ["Files changed", bullets(r.artifacts.map(code))],
      ["Rolled back", bullets(r.rolled_back?.map(code))],
      ["Gates", bullets(r.gates?.map(gate))],
      ["Risks", bullets(r.risks)],
      ["Notes", bullets(r.notes)],
    ]));
