import { call, list } from "../api.js";
import { ask } from "../dialog.js";
import { h, redraws } from "../dom.js";
import { words } from "../format.js";
import { live, pager } from "../live.js";
import { badge, button, code, empty, facts, heading, muted, taskHref, textField, when } from "../parts.js";
import { has } from "../rights.js";
import { value } from "../value.js";

/** @import { Caller, Trip, Visit } from "../types.js" */

const responses = new Map([
  ["freeze", "Tasks in flight are stopped, and new ones rejected."],
  ["freeze_tool", "The tool is denied."],
  ["freeze_writes", "Writes are denied."],
  ["open_breaker", "The tool is denied, but for a probe now and then. A probe that is answered closes the breaker."],
  ["pause", "The task is paused."],
  ["time_out", "The task is timed out."],
  ["roll_back", "New tasks run on the agent's previous version."],
  ["alert", "People are told."],
]);

/** @param {AbortSignal} signal */
export const activeTrips = async (signal) => (await list("/v1/tripwires?active=true", 1, signal)).items.length;

/** @param {Trip} trip */
function reset(trip) {
  ask({ title: `Reset ${trip.wire}?`, verb: "Reset" }, [h("p", {}, trip.reason), h("p.muted", {}, "The trail records that you lifted it."), textField("Note", "note")], async (body) => {
    await call(`/v1/tripwires/${encodeURIComponent(trip.id)}/reset`, { body });
    return "The trip is lifted.";
  });
}

/** @param {Caller} me */
function freeze(me) {
  const reach = "It stops all that matches what you name, at once, tasks in flight included. With a tool, only that tool is denied.";
  ask({ title: "Freeze", verb: "Freeze now", kind: "danger" }, [
    h("p.muted", {}, reach, me.admin ? " With no tenant, it holds in all." : ` To freeze all of ${me.tenant}, name it as the tenant.`),
    h("div.pairs", {}, textField("Agent", "agent"), textField("Tool", "tool")),
    textField("Tenant", "tenant"),
    textField("Reason", "reason"),
  ], async (body) => {
    await call("/v1/freezes", { body });
    return "Frozen, until someone resets it.";
  });
}

/** @param {Trip} trip @param {Caller} me */
function tripCard(trip, me) {
  const { tenant = "", agent, tool, task, version } = trip;
  const target = Object.entries({ tenant: tenant || "all", agent, tool, version }).map(([part, name]) => name && h("span", {}, muted(part, " "), code(name)));
  return h(trip.active ? "article.card.trip" : "article.card", { tabindex: -1, "data-item": true, "aria-label": trip.wire },
    h("header.row", {}, h("h2", {}, code(trip.wire)), badge(trip.active ? "active" : "reset"), h("span.muted.last", {}, when(trip.time))),
    facts([
      ["Why", trip.reason],
      ["By", trip.by],
      ["Applies to", h("div.row", {}, target, task && h("a.mono", { href: taskHref({ id: task, tenant }, me) }, task))],
      ["Response", responses.get(trip.response) ?? words(trip.response)],
      ["Evidence", value(trip.evidence)],
      ["Reset", trip.reset && ["by ", trip.reset.by ?? "a probe that was answered", ", ", when(trip.reset.time), " ", trip.reset.note && h("q", {}, trip.reset.note)]],
    ]),
    h("div.row", {}, trip.active && has(me, "approver") && (!!tenant || me.admin) && button("Reset…", () => reset(trip), "primary")));
}

/** @param {Visit} visit */
export function tripwiresPage({ me, signal }) {
  const place = h("div.stack.roomy");
  const draw = redraws(place);
  const pages = pager();
  const trouble = live(2000, signal, async (signal) => {
    /** @type {Trip[]} */
    const trips = await pages.read("/v1/tripwires?limit=30", signal);
    draw(trips, () => trips.length ? trips.map((trip) => tripCard(trip, me))
      : empty("No wire has tripped", "When behaviour drifts, Rein stops itself, and shows the evidence here. A manifest's ", code("trip_wires"), " turns more wires on."));
  });
  const control = has(me, "approver") && button("Freeze…", () => freeze(me), "danger");
  return [heading("Trip wires", "Active trips and freezes, and then the recent ones.", control), trouble, place, pages.more];
}
