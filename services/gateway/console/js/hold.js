// One held action, with all that a person needs to decide it.
import { call } from "./api.js";
import { fill, h } from "./dom.js";
import { indented } from "./json.js";
import { alarm, badge, button, code, facts, field, muted, person, taskHref, toast, when } from "./parts.js";
import { has, owns } from "./rights.js";
import { value } from "./value.js";

/** @import { Caller, Hold } from "./types.js" */

/** The administrator is also the user of `rein run`. @param {Hold} hold @param {Caller} me */
const standsIn = (hold, me) => !!me.admin && hold.level === "confirmation" && hold.tenant === "local" && hold.user === "local";

/** @param {Hold} hold @param {Caller} me */
function barrier(hold, me) {
  if (me.roles?.includes("agent")) return "An agent's token never confirms or approves.";
  if (hold.level === "confirmation") return !owns(me, hold) && !standsIn(hold, me) && `Only ${hold.user} may confirm this.`;
  return (owns(me, hold) || !has(me, "approver")) && "An approver other than the task's own user must decide this.";
}

/** Once decided, a hold keeps its place and its size, so that no other slides under the pointer. @param {Hold} hold @param {Caller} me */
export function holdCard(hold, me) {
  const yes = hold.level === "confirmation" ? "Confirm" : "Approve";
  const comment = h("input", { type: "text", autocomplete: "off", placeholder: "Optional" });
  const editor = h("textarea.mono", { rows: 7, spellcheck: "false" });
  const editing = field("Arguments to use instead. They pass the schema and the rules again.", editor);
  const trouble = h("div.trouble");
  const state = h("span", {}, badge(hold.level));
  const original = (editor.value = indented(hold.args).join(""));
  editing.hidden = true;

  let settled = false;
  /** @param {string} status */
  function settle(status) {
    settled = controls.disabled = true;
    element.classList.add("settled");
    fill(state, badge(status));
  }

  /** @param {"approve" | "reject"} decision */
  async function decide(decision) {
    const args = decision === "approve" && !editing.hidden && editor.value !== original ? editor.value : undefined;
    const headers = standsIn(hold, me) ? { "Rein-User": hold.user } : undefined;
    element.focus({ preventScroll: true });
    controls.disabled = true;
    try {
      await call(`/v1/approvals/${encodeURIComponent(hold.id)}`, { body: { decision, comment: comment.value, args }, headers });
      fill(trouble);
      settle(decision === "approve" ? "approved" : "rejected");
      toast(`${decision === "approve" ? "Approved" : "Rejected"} ${hold.tool}${args ? ", with your arguments" : ""}.`);
    } catch (error) {
      fill(trouble, alarm(error));
      controls.disabled = settled;
    }
  }

  const edit = button("Edit arguments", () => {
    editing.hidden = !editing.hidden;
    fill(edit, editing.hidden ? "Edit arguments" : "Discard the edit");
    editor.focus();
  });
  const controls = h("fieldset.stack", {}, editing, field("Comment", comment), trouble,
    h("div.row", {}, button(yes, () => decide("approve"), "primary"), button("Reject", () => decide("reject"), "danger"), edit));
  const barred = barrier(hold, me);
  const element = h("article.card.hold", { tabindex: -1, "data-item": true, "aria-label": `${hold.tool} for ${hold.user}` },
    h("header.row", {}, h("h2", {}, code(hold.tool)), state, h("span.muted.last", {}, "expires ", when(hold.expires))),
    facts([
      ["Why", hold.reason],
      ["Asked by", [person(hold, me), muted(" through "), hold.agent, muted(" in "), h("a.mono", { href: taskHref({ id: hold.task, tenant: hold.tenant }, me) }, hold.task)]],
      ["Arguments", value(hold.args)],
      ["Preview", value(hold.preview)],
    ]),
    barred ? h("p.notice", {}, barred) : controls);
  return { element, gone: () => settled || settle("no_longer_open") };
}

/** Returns a function that shows the holds that are open now. New ones go last. @param {HTMLElement} place @param {Caller} me */
export function holdList(place, me) {
  /** @type {Map<string, ReturnType<typeof holdCard>>} */
  const cards = new Map();
  return (/** @type {Hold[]} */ holds) => {
    for (const [id, card] of cards) if (!holds.some((hold) => hold.id === id)) card.gone();
    for (const hold of holds.filter(({ id }) => !cards.has(id))) {
      const card = holdCard(hold, me);
      cards.set(hold.id, card);
      place.append(card.element);
    }
    return cards;
  };
}
