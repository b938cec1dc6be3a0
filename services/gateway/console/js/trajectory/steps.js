// The list of steps, with a timeline beside it. A step is drawn in full only once it is opened.
import { fill, h } from "../dom.js";
import { duration, plural } from "../format.js";
import { badge, button, code, muted } from "../parts.js";
import { gist } from "../value.js";
import { kindOf } from "./fold.js";
import { origin, remark, story, turnSpend } from "./story.js";

/** @import { Step, Trajectory } from "./fold.js" */

/** A longer list has its steps drawn this many at a time, as they come into view. */
const chunk = 100;

/** @param {Step} step */
function summary(step) {
  const [first, last] = [step.events[0], step.events[step.events.length - 1]];
  const ruling = step.events.findLast((e) => e.data.rule)?.data;
  const answer = step.events.findLast((e) => kindOf(e) === "approval.given")?.data;
  const bars = step.spans.filter((s) => s.to > s.from).map((s) => h(`i.${s.kind}`, { "--from": s.from, "--to": s.to }));
  return h("summary", { "data-item": true },
    h("span.what", {}, first.data.purpose === "fact" && muted(`${first.data.name} = `), h("strong.mono", {}, first.data.tool), " ", h("span.muted.mono", {}, gist(step.args))),
    badge(step.status),
    h("span.why.row", {}, ruling && origin(ruling), answer && muted(`${answer.decision === "approve" ? "approved" : "rejected"} by ${answer.by}`)),
    h("span.track", { "aria-hidden": "true" }, bars),
    h("span.took", {}, duration(Math.max(Date.parse(last.time) - Date.parse(first.time), 0))));
}

/** @param {Step} step @param {WeakSet<Step>} opened @returns {HTMLElement} */
function row(step, opened) {
  const [first] = step.events;
  if (kindOf(first) !== "action.proposed") {
    const [name, text] = remark(first);
    return h("li.remark", {}, h("strong", {}, name), muted(text), step.status && badge(step.status));
  }
  const { turn, final } = first.data;
  const details = h("details", { open: opened.has(step) }, summary(step));
  const tell = () => {
    opened[details.open ? "add" : "delete"](step);
    if (details.open && details.children.length === 1) details.append(story(step, (child) => row(child, opened)));
  };
  details.addEventListener("toggle", tell);
  tell();
  return h("li", {},
    turn && h("div.turn", {}, h("strong", {}, `Turn ${turn.number}`), code(turn.model ?? turn.provider), muted(turnSpend(turn)), !final && turn.text && h("p.said", { dir: "auto" }, turn.text)),
    details);
}

/** @param {Trajectory} trajectory */
export function stepList(trajectory) {
  /** @type {Map<Step, HTMLElement | undefined>} */
  const rows = new Map();
  /** @type {Step[]} */
  const undrawn = [];
  const opened = new WeakSet();
  const [list, total] = [h("ol.steps"), h("span.muted")];
  const more = button("Show all steps", () => draw(Infinity));
  let wanted = chunk;

  /** @param {number} upTo */
  function draw(upTo) {
    wanted = upTo;
    for (const step of undrawn.splice(0, wanted - list.childElementCount)) rows.set(step, list.appendChild(row(step, opened)));
    more.hidden = !undrawn.length;
  }
  new IntersectionObserver(([seen]) => seen.isIntersecting && draw(wanted + chunk), { rootMargin: "600px" }).observe(more);

  const toggle = button("Open all", () => {
    const open = toggle.textContent === "Open all";
    list.querySelectorAll(":scope > li > details").forEach((details) => details.toggleAttribute("open", open));
    fill(toggle, open ? "Close all" : "Open all");
  });
  const legend = [["model", "Model"], ["rein", "Rein"], ["tool", "Tool"], ["person", "Person (shortened)"]].map(([kind, name]) => h("span", {}, h(`i.${kind}`), name));
  const element = h("section.card.trajectory", { "aria-label": "Trajectory", hidden: true },
    h("header.row", {}, h("h2", {}, "Trajectory"), total, h("span.legend.last.wide-only", { "aria-hidden": "true" }, legend), toggle), list, more);

  /** @param {Set<Step>} changed */
  function update(changed) {
    for (const step of changed) {
      const old = rows.get(step);
      if (old) {
        const [focused, next] = [old.contains(document.activeElement), row(step, opened)];
        old.replaceWith(next);
        rows.set(step, next);
        if (focused) next.querySelector("summary")?.focus({ preventScroll: true });
      } else if (!rows.has(step)) {
        rows.set(step, undefined);
        undrawn.push(step);
      }
    }
    draw(wanted);
    list.style.setProperty("--total", String(trajectory.clock || 1));
    fill(total, plural(trajectory.actions.size, "action"));
    element.hidden = false;
  }
  return { element, update };
}
