import { fill, h } from "../dom.js";
import { holdList } from "../hold.js";
import { live, pager } from "../live.js";
import { empty, heading } from "../parts.js";

/** @param {import("../types.js").Visit} visit */
export function approvalsPage({ me, signal }) {
  const place = h("div.stack.roomy");
  const show = holdList(place, me);
  const foot = h("div");
  const pages = pager();
  const trouble = live(2000, signal, async (signal) => {
    const page = await pages.read("/v1/approvals?limit=50", signal);
    fill(foot, !show(page).size && empty("Nothing is waiting for you", "An action that needs your confirmation or approval appears here as soon as it is held."));
  });
  return [heading("Approvals", "Held actions, soonest to expire first. A yes is for these exact arguments, once."), trouble, place, foot, pages.more];
}
